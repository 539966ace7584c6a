"""What ties photographs together: one patient, or copies of one photograph."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from drjax.data.crops import Crops
from drjax.data.examples import TRAIN, Example
from drjax.data.known_sets import KNOWN_SETS
from drjax.data.table_headers import folded
from drjax.fundus.fingerprint import near_identical_groups

SAME_PATIENT = "same patient in training"
IDENTICAL_COPY = "identical file in training"
NEAR_COPY = "near copy in training"

Groups = Sequence[Sequence[int]]


class Copies(NamedTuple):
    """Groups of indices that show one photograph."""

    identical: Groups = ()  # the same bytes
    near: Groups = ()  # at least two different files, with all their identical ones


def find_copies(crops: Crops) -> Copies:
    files = _indices_by_key(crops.digests)
    alike = near_identical_groups(crops.select(indices[0] for indices in files).signatures)
    near = [sorted(index for file in group for index in files[file]) for group in alike]
    return Copies([indices for indices in files if len(indices) > 1], sorted(near))


def patient_groups(examples: Sequence[Example]) -> list[list[int]]:
    """The indices of each known patient.

    A public set's IDs are its own. The user's sets share theirs, since one clinic's training and
    test tables are two sets.
    """

    def key(example: Example) -> tuple[str, str]:
        owner = example.dataset if example.dataset in KNOWN_SETS else ""
        # A spreadsheet may have dropped the leading zeros in one table only.
        return owner, folded(example.patient).lstrip("0") or example.patient

    groups = _indices_by_key(map(key, examples))
    return [group for group in groups if examples[group[0]].patient]


def find_leaks(examples: Sequence[Example], splits: Sequence[str], copies: Copies) -> list[str]:
    """For each held-out example the first reason why it leaks; "" if none, and for training."""
    leaks = [""] * len(examples)
    for reason, groups in (
        (SAME_PATIENT, patient_groups(examples)),
        (IDENTICAL_COPY, copies.identical),
        (NEAR_COPY, copies.near),
    ):
        for group in groups:
            if any(splits[index] == TRAIN for index in group):
                for index in group:
                    if splits[index] != TRAIN:
                        leaks[index] = leaks[index] or reason
    return leaks


def _indices_by_key(keys: Iterable[Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return list(groups.values())
