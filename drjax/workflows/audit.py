"""What a labelled set holds, and what is wrong with it, before hours are spent on it."""

from collections.abc import Sequence
from typing import Any

from drjax.data.cache.store import prepare_readable
from drjax.data.examples import NO_GRADE, SPLITS, Example, LabelledSet
from drjax.data.leaks import Groups, find_copies, patient_groups
from drjax.fundus.quality import OK
from drjax.grades import NUM_GRADES

CROP_SIZE = 300  # the full model's, so that training finds the crops ready


def audit(labelled: LabelledSet) -> dict[str, Any]:
    """Counts of the usable photographs, and lists of all the others, ready for JSON."""
    crops, failures = prepare_readable(labelled.examples, CROP_SIZE)
    failed = {labelled.examples[index].image: failure for index, failure in failures.items()}
    readable = [example for example in labelled.examples if example.image not in failed]
    statuses = zip(readable, crops.statuses, strict=True)
    refused = {example.image: status for example, status in statuses if status != OK}
    usable = [example for example in readable if example.image not in refused]
    unreadable = {image: str(why) for image, why in failed.items() if why.status != "missing"}
    ungradable = dict.fromkeys(labelled.ungraded, "no grade in the labels") | refused

    copies = find_copies(crops)
    in_near_group = {index for group in copies.near for index in group}
    duplicates = sorted(
        [*copies.near, *(group for group in copies.identical if group[0] not in in_near_group)],
        key=min,
    )
    patients = patient_groups(readable)

    def images(groups: Groups) -> list[list[str]]:
        return [[readable[index].image for index in group] for group in groups]

    def across_splits(groups: Groups) -> Groups:
        return [group for group in groups if len({readable[i].split for i in group} - {""}) > 1]

    return {
        "name": labelled.name,
        "images": len(usable),
        "grades": _grade_counts(usable),
        "referable": sum(bool(example.diseased) for example in usable),
        "patients": len(patient_groups(usable)),
        "without_patient": sum(not example.patient for example in usable),
        "splits": {
            split: _grade_counts(members)
            for split in SPLITS
            if (members := [example for example in usable if example.split == split])
        },
        "missing": [image for image in failed if image not in unreadable],
        "unreadable": list(unreadable),
        "ungradable": list(ungradable),
        "reasons": unreadable | ungradable,
        "unlabelled": list(labelled.unlabelled),
        "repeated_rows": list(labelled.repeated),
        "duplicates": images(duplicates),
        "identical": images(copies.identical),
        "near_identical": images(copies.near),
        "conflicting_grades": [
            {readable[index].image: _reference(readable[index]) for index in group}
            for group in duplicates
            if len({_reference(readable[index]) for index in group}) > 1
        ],
        "patients_across_splits": {
            readable[group[0]].patient: [readable[index].image for index in group]
            for group in across_splits(patients)
        },
        "copies_across_splits": images(across_splits(duplicates)),
    }


def _reference(example: Example) -> int | str:
    if example.label != NO_GRADE:
        return example.label
    return "referable" if example.diseased else "not referable"


def _grade_counts(examples: Sequence[Example]) -> list[int]:
    return [sum(example.label == grade for example in examples) for grade in range(NUM_GRADES)]
