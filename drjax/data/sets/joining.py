"""Joins a set's rows to the files in a folder."""

import dataclasses
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from drjax.data.examples import NO_GRADE, Example, LabelledSet
from drjax.data.image_names import ImageNames
from drjax.data.tables.faults import refuse_all
from drjax.errors import UserError
from drjax.files import list_folder
from drjax.fundus.decode import is_photograph

_MUST_AGREE = {"label": "grades", "referable_label": "references"} | {
    field: f"{field}s" for field in ("patient", "split", "eye", "visit", "site")
}


def table_row(place: str, image_id: str, grade: int | None, **fields: Any) -> Example:
    """An example whose `image` is still the table's ID. `join_rows` gives it its set and file."""
    return Example(
        "", image_id, Path(), NO_GRADE if grade is None else grade, place=place, **fields
    )


def photographs_below(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`."""
    listing = list_folder(folder)
    for unlisted in listing.unlisted:  # its photographs would vanish from the set
        raise UserError(
            f"drjax could not list the folder {folder / unlisted}, which may hold photographs. "
            "Check its permissions, or name the photographs' own folder with `images=FOLDER`."
        )
    return [file for file in listing.files if is_photograph(folder / file)]


def join_rows(
    name: str,
    rows: Iterable[Example],
    folder: Path,
    patient_source: str = "",
    tasks: Collection[str] = (),
) -> LabelledSet:
    """Finds each row's file below `folder`, and refuses rows that are ambiguous.

    A set needs a grade, or else a label of one of the `tasks`.
    """
    files = photographs_below(folder)
    names = ImageNames(files)
    first_rows: dict[str, Example] = {}
    examples, missing, unreferenced, repeated, faults = [], [], [], [], []
    for row in rows:
        fits = _named_file(folder, row.image, files, names)
        image = fits[0] if fits else row.image
        if len(fits) > 1:
            faults.append(
                f"{row.place}: the ID {row.image!r} fits {len(fits)} files in {folder}, such as "
                f"{fits[0]} and {fits[1]}. Write it with its folder and extension."
            )
        elif image in first_rows:
            faults += filter(None, [_disagreement(image, first_rows[image], row)])
            repeated.append(image)
        else:
            first_rows[image] = row
            example = dataclasses.replace(row, dataset=name, image=image, path=folder / image)
            if example.diseased is None:
                unreferenced.append(example)
            else:
                examples.append(example)
                missing += [] if fits else [example]

    refuse_all(faults)
    if not examples and not any(task in row.task_labels for row in unreferenced for task in tasks):
        raise UserError(f"No row of {name} has a grade. Check the column that holds the grades.")
    if missing and len(missing) == len(examples):
        raise UserError(
            f"{missing[0].place}: {missing[0].image!r} is not in {folder}, and none of the table's "
            f"{len(missing):,} graded images is. Put them there, or name their folder with "
            "`images=FOLDER`."
        )
    patient_source = patient_source if any(example.patient for example in examples) else ""
    unlabelled = tuple(file for file in files if file not in first_rows)
    return LabelledSet(
        name, tuple(examples), tuple(unreferenced), unlabelled, tuple(repeated), patient_source
    )


def _named_file(folder: Path, image_id: str, files: list[str], names: ImageNames) -> list[str]:
    """The files that fit an ID. A path that exists counts, even if hidden or outside the folder."""
    fits = [files[index] for index in names.find(image_id)]
    written = image_id.replace("\\", "/").removeprefix("./")
    if written in fits or not os.path.isfile(folder / written):  # noqa: PTH113 (never raises)
        return fits
    if not written.startswith(("/", ".")):
        return fits or [written]
    relative = Path(os.path.relpath(folder / written, folder)).as_posix()
    return [relative if relative in [files[i] for i in names.find(relative)] else written]


def _disagreement(image: str, first: Example, again: Example) -> str:
    """Why two rows of one image cannot count as one, or "" if they can."""
    first_row = first.place.rpartition(", ")[2]
    for field, plural in _MUST_AGREE.items():
        here, there = (
            "none" if getattr(row, field) in (None, "", NO_GRADE) else getattr(row, field)
            for row in (again, first)
        )
        if here != there:
            return (
                f"{again.place}: {image} has two {plural}, {here} here and {there} in {first_row}. "
                "Keep one row for each image."
            )
    if again.task_labels != first.task_labels:
        return (
            f"{again.place}: {image} has different labels for a further task in {first_row}. Keep "
            "one row for each image."
        )
    if again.image.casefold() != first.image.casefold():  # one's own file may be missing
        return (
            f"{again.place}: the ID {again.image!r} fits {image}, and so does {first.image!r} in "
            f"{first_row}. If they are two photographs, one file is missing, so restore it. If "
            "they are the same, keep one row."
        )
    return ""
