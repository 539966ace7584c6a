"""Reads a label table's rows and joins them to the files in a folder."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from drjax.data.examples import NO_GRADE, TEST, TRAIN, VALIDATION, Example, LabelledSet
from drjax.data.sets.image_ids import ImageFolder
from drjax.data.tables import MISSING, Table, read_table
from drjax.data.tables.headers import heads_referrals, plain
from drjax.data.tables.references import read_references
from drjax.errors import UserError
from drjax.fundus.decode import is_photograph

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev", "tune", "tuning"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


class LabelRow(NamedTuple):
    table: Path
    number: int
    image_id: str
    label: int | None  # None where the photograph has none of the five grades
    patient: str = ""
    split: str = ""
    eye: str = ""
    visit: str = ""
    referable_label: bool | None = None
    ungradable: bool = False
    other: tuple[tuple[str, str], ...] = ()

    @property
    def place(self) -> str:
        return f"{self.table}, row {self.number}"

    def example(self, dataset: str, image: str, folder: Path) -> Example:
        return Example(
            dataset,
            image,
            folder / image,
            NO_GRADE if self.label is None else self.label,
            self.patient,
            self.split,
            self.eye,
            self.visit,
            self.referable_label,
            self.ungradable,
            self.other,
        )


def read_label_rows(path: Path, columns: Mapping[str, str] | None = None) -> Iterator[LabelRow]:
    table = _read_label_table(path, columns or {})
    gradable = table.yes_no("gradable") if "gradable" in table else [None] * len(table)
    grades, answers, marked = read_references(table)
    patients, splits, visits = map(table.known_text, ("patient", "split", "visit"))
    eyes, others = table.eyes(), table.others()
    if set(grades) - {None} == {0, 1} and "label" not in (columns or {}):
        for header in filter(heads_referrals, others):
            raise UserError(
                f"{path} has no grade but 0 and 1, so nobody would be referable, and it has the "
                f"column {header!r} too. Name the grades with --label_column=HEADER, or use that "
                "column with --label_column= --referable_label_column=HEADER."
            )
    for index, image_id in enumerate(table.text("image")):
        grade, answer, split = grades[index], answers[index], plain(splits[index])
        if grade is None and answer is None and not plain(image_id):
            continue  # a rule, or a note in the margin
        if not image_id:
            role = "referable_label" if grade is None else "label"
            raise table.error(index, role, "is the grade of no image. Fill in the image's ID.")
        if split and split not in SPLIT_WORDS:
            raise table.error(index, "split", "is no split. Use train, validation or test.")
        ungradable = marked[index] or gradable[index] is False
        yield LabelRow(
            path,
            table.rows[index],
            image_id,
            None if ungradable else grade,
            patients[index],
            SPLIT_WORDS.get(split, ""),
            eyes[index],
            visits[index],
            answer if grade is None and not ungradable else None,
            ungradable,
            tuple((header, cells[index]) for header, cells in others.items()),
        )


def _read_label_table(path: Path, columns: Mapping[str, str]) -> Table:
    """Splits go by many headers, such as `Set` or `Fold`, so they are known by their cells too."""
    roles = ("image", "label"), ("patient", "split", "gradable", "referable_label", "eye", "visit")
    table = read_table(path, *roles, columns)
    if "split" in table or "split" in columns:
        return table
    found = [header for header, cells in table.others().items() if _mostly_splits(cells)]
    if len(found) > 1:
        raise UserError(
            f"{path}: {' and '.join(map(repr, found))} could each be the split column. "
            "Choose with --split_column=HEADER."
        )
    return read_table(path, *roles, {**columns, "split": found[0]}) if found else table


def _mostly_splits(cells: Iterable[str]) -> bool:
    """Not all, so that a mistyped cell is refused and does not hide its column."""
    counts = Counter(cell for cell in cells if cell.casefold() not in MISSING)
    return 2 * sum(n for cell, n in counts.items() if plain(cell) in SPLIT_WORDS) > counts.total()


def join_rows(name: str, rows: Iterable[LabelRow], folder: Path) -> LabelledSet:
    """Finds each row's file below `folder`, and refuses rows that are ambiguous."""
    images = ImageFolder(folder)
    first_rows: dict[str, LabelRow] = {}
    examples, missing, unreferenced, repeated = [], [], [], []
    for row in rows:
        fits = images.find(row.image_id)
        if len(fits) > 1:
            raise UserError(
                f"{row.place}: the ID {row.image_id!r} fits {len(fits)} files in {folder}, such as "
                f"{fits[0]} and {fits[1]}. Write it with its folder and extension."
            )
        image = fits[0] if fits else row.image_id
        if image in first_rows:
            _check_agreement(image, first_rows[image], row)
            repeated.append(image)
            continue
        first_rows[image] = row
        example = row.example(name, image, folder)
        if example.diseased is None:
            unreferenced.append(example)
            continue
        if not fits:
            missing.append(image)
        examples.append(example)

    if not examples:
        raise UserError(f"No row of {name} has a grade. Check the column that holds the grades.")
    if len(missing) == len(examples):
        raise UserError(
            f"{first_rows[missing[0]].place}: {missing[0]!r} is not in {folder}, and nor is any "
            f"other of the {len(missing):,} graded images. Put them there, or name their folder "
            "(--images)."
        )
    unlabelled = [
        file for file in images.files if file not in first_rows and is_photograph(folder / file)
    ]
    return LabelledSet(
        name, tuple(examples), tuple(unreferenced), tuple(unlabelled), tuple(repeated)
    )


def _check_agreement(image: str, first: LabelRow, again: LabelRow) -> None:
    plurals = {"label": "grades", "referable_label": "references"}
    for field in (*plurals, "patient", "split", "eye", "visit"):
        plural = plurals.get(field, f"{field}s")
        here, there = (
            "none" if getattr(row, field) in (None, "") else getattr(row, field)
            for row in (again, first)
        )
        if here != there:
            raise UserError(
                f"{again.place}: {image} has two {plural}, {here} here and {there} in row "
                f"{first.number}. Keep one row for each image."
            )
    if again.image_id.casefold() != first.image_id.casefold():  # one's own file may be missing
        raise UserError(
            f"{again.place}: the ID {again.image_id!r} fits {image}, and so does "
            f"{first.image_id!r} in row {first.number}. Restore the missing file, or keep one row."
        )
