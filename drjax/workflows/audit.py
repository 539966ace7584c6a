"""What a set of photographs holds, and what is wrong with it, before hours are spent on it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from drjax.data.cache.crops import Crops
from drjax.data.cache.store import prepare_readable
from drjax.data.dicom_tags import with_tags
from drjax.data.examples import NO_GRADE, SPLITS, Example, LabelledSet
from drjax.data.leaks import Groups, find_copies_at_one_size, patient_groups, tied_groups
from drjax.data.sets.joining import photographs_below
from drjax.data.tables.identity import identity_in_names
from drjax.errors import UserError
from drjax.files import check_output, write_output
from drjax.fundus.decode import frame_size
from drjax.fundus.dirt import FEWEST_EYES, Dirt, dirt_picture, find_dirt, spot_map
from drjax.fundus.field import resize_crop
from drjax.grades import NUM_GRADES
from drjax.scoring.findings import DirtyGroup, Findings, Names, Shortcut
from drjax.scoring.shortcuts import check_shortcut, frame_cues, outline_and_colour
from drjax.status import Status

CROP_SIZE = 448  # the screening recipe's, so that training finds the crops ready
_PICTURED_EYES, _PICTURED_SIZE = 50, 320


def audit(labelled: LabelledSet, output: Path | None = None) -> Findings:
    """Reads every photograph, and finds bad files, copies, leaks, camera dirt and shortcuts.

    Args:
        labelled: From `open_set`, or from `unlabelled_folder`.
        output: A PNG file for a picture of the dirt. It is written if the camera could be checked.

    Returns:
        Counts of the usable photographs, and lists of all the others.

    Example:
        >>> audit(unlabelled_folder(Path("photographs")), output=Path("dirt.png")).dirt
    """
    if output is not None:
        if output.suffix.lower() != ".png":
            raise UserError(
                f"`output` is written as a PNG picture, so its name must end in .png, and {output} "
                "does not."
            )
        check_output(output)
    crops, failures = prepare_readable(labelled.examples, CROP_SIZE)
    failed = {labelled.examples[index].image: failure for index, failure in failures.items()}
    readable = [example for example in labelled.examples if example.image not in failed]
    statuses = zip(readable, crops.statuses, strict=True)
    refused = {example.image: status for example, status in statuses if status != Status.OK}
    rows = [row for row, example in enumerate(readable) if example.image not in refused]
    usable = [readable[row] for row in rows]
    unreadable = {image: str(why) for image, why in failed.items() if why.status != Status.MISSING}
    ungradable = dict.fromkeys(labelled.ungraded, "no grade in the labels") | refused
    has_labels = any(example.diseased is not None for example in labelled.examples)

    copies = find_copies_at_one_size(readable, crops)
    in_near_group = {index for group in copies.near for index in group}
    duplicates = sorted(
        [*copies.near, *(group for group in copies.identical if group[0] not in in_near_group)],
        key=min,
    )

    def images(groups: Groups) -> tuple[Names, ...]:
        return tuple(tuple(readable[index].image for index in group) for group in groups)

    def across_splits(groups: Groups) -> Groups:
        return [group for group in groups if len({readable[i].split for i in group} - {""}) > 1]

    ties = tied_groups(readable, copies)
    return Findings(
        name=labelled.name,
        labelled=has_labels,
        images=len(usable),
        grades=_grade_counts(usable),
        referable=sum(bool(example.diseased) for example in usable),
        patients=len(patient_groups(usable)),
        without_patient=sum(not example.patient for example in usable),
        patient_source=labelled.patient_source,
        splits={
            split: _grade_counts(members)
            for split in SPLITS
            if (members := [example for example in usable if example.split == split])
        },
        missing=tuple(image for image in failed if image not in unreadable),
        unreadable=tuple(unreadable),
        ungradable=tuple(ungradable),
        reasons=unreadable | ungradable,
        unlabelled=labelled.unlabelled,
        repeated_rows=labelled.repeated,
        duplicates=images(duplicates),
        identical=images(copies.identical),
        near_identical=images(copies.near),
        conflicting_grades=tuple(
            {readable[index].image: _reference(readable[index]) for index in group}
            for group in duplicates
            if len({_reference(readable[index]) for index in group}) > 1
        ),
        patients_across_splits={
            readable[group[0]].patient: images([group])[0]
            for group in across_splits(patient_groups(readable))
        },
        copies_across_splits=images(across_splits(duplicates)),
        dirt=_dirt(usable, crops.select(rows), output),
        shortcut=_shortcut(readable, crops, ties, rows) if has_labels else None,
    )


def unlabelled_folder(folder: Path) -> LabelledSet:
    """Every photograph below a folder, with the patient where the file's name tells it."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the folder that holds the photographs.")
    if not (files := photographs_below(folder)):
        raise UserError(f"There is no photograph in {folder}. Name a folder that holds some.")
    name, identity = folder.resolve().name, identity_in_names(files)
    patients = identity.columns.get("patient", [""] * len(files))
    examples = tuple(
        Example(name, file, folder / file, NO_GRADE, patient)
        for file, patient in zip(files, patients, strict=True)
    )
    return with_tags(LabelledSet(name, examples, patient_source=identity.patient_source))


def _dirt(
    examples: Sequence[Example], crops: Crops, output: Path | None
) -> tuple[DirtyGroup, ...] | None:
    if len(examples) < FEWEST_EYES:
        return None
    # Names that sort together tend to come from one camera at one time.
    order = sorted(range(len(examples)), key=lambda row: examples[row].image)
    crops = crops.select(order)
    groups = find_dirt(crops.measured(spot_map))
    if output is not None:
        _draw(output, crops, groups or [Dirt(np.arange(len(crops)), np.empty((0, 2)))])
    return tuple(
        DirtyGroup(
            images=tuple(examples[order[row]].image for row in dirt.photographs),
            spots=tuple(map(tuple, dirt.spots.round(3).tolist())),
        )
        for dirt in groups
    )


def _draw(output: Path, crops: Crops, groups: Sequence[Dirt]) -> None:
    panels = []
    for members, spots in groups:
        shown = np.random.default_rng(0).permutation(members)[:_PICTURED_EYES]
        panels.append(dirt_picture([resize_crop(crops[i], _PICTURED_SIZE) for i in shown], spots))
    with write_output(output) as draft:
        Image.fromarray(np.hstack(panels)).save(draft, "PNG")


def _shortcut(
    examples: Sequence[Example], crops: Crops, ties: Groups, rows: Sequence[int]
) -> Shortcut | None:
    """Of the usable `rows`. Two of them may be tied through one that is not usable."""
    if not rows:
        return None
    group_of = {row: number for number, group in enumerate(ties) for row in group}
    usable = [examples[row] for row in rows]
    sizes = [frame_size(example.path) for example in usable]
    labels = np.array([example.label for example in usable])
    return check_shortcut(
        frame_cues(crops.select(rows).measured(outline_and_colour), sizes),
        None if NO_GRADE in labels else labels,
        np.array([example.diseased for example in usable], bool),
        np.array([group_of[row] for row in rows]),
    )


def _reference(example: Example) -> int | str:
    if example.label != NO_GRADE:
        return example.label
    return "referable" if example.diseased else "not referable"


def _grade_counts(examples: Sequence[Example]) -> tuple[int, ...]:
    return tuple(sum(example.label == grade for example in examples) for grade in range(NUM_GRADES))
