"""What ties photographs together: one patient, or copies of one photograph."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from drjax.data.cache.crops import Crops
from drjax.data.cache.store import prepare_readable
from drjax.data.examples import TEST, TRAIN, VALIDATION, Example
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.tables.headers import patient_key
from drjax.fundus.fingerprint import SIGNATURE_BYTES, Signatures, near_identical_groups

COPY_SIZE = 128  # of the crops on which a split by patient finds near copies

# Whatever shaped the model, with the later splits that it can leak into.
_SEEN = (("training", TRAIN, (VALIDATION, TEST)), ("validation", VALIDATION, (TEST,)))

Groups = Sequence[Sequence[int]]


class Copies(NamedTuple):
    """Groups of indices that show one photograph."""

    identical: Groups = ()  # the same bytes
    near: Groups = ()  # at least two different files, with all their identical ones


def find_copies(crops: Crops, signatures: Signatures | None = None) -> Copies:
    """Near copies are found from the crops' own signatures, unless others are given."""
    files = _indices_by_key(crops.digests)
    signatures = crops.signatures if signatures is None else signatures
    alike = near_identical_groups([signatures[indices[0]] for indices in files])
    near = [sorted(index for file in group for index in files[file]) for group in alike]
    return Copies([indices for indices in files if len(indices) > 1], sorted(near))


def find_copies_at_one_size(examples: Sequence[Example], crops: Crops) -> Copies:
    """The same copies whatever the crops' size. A borderline pair would differ between sizes."""
    fixed, failures = prepare_readable(examples, COPY_SIZE)
    too_small = np.isin(np.arange(len(crops)), list(failures))
    signatures = np.empty((len(crops), SIGNATURE_BYTES), np.uint8)
    signatures[~too_small], signatures[too_small] = (
        fixed.signatures,
        crops.select(failures).signatures,
    )
    return find_copies(crops, signatures)


def patient_of(example: Example) -> tuple[str, str]:
    """A public set's IDs are its own. The user's sets share theirs, as one clinic's tables do."""
    return example.dataset if example.dataset in KNOWN_SETS else "", patient_key(example.patient)


def patient_groups(examples: Sequence[Example]) -> list[list[int]]:
    """The indices of each known patient."""
    groups = _indices_by_key(map(patient_of, examples))
    return [group for group in groups if examples[group[0]].patient]


def tied_groups(examples: Sequence[Example], copies: Copies) -> list[list[int]]:
    """Every index, grouped with all that a patient or a copy ties it to, however indirectly."""
    ties, count = [*patient_groups(examples), *copies.identical, *copies.near], len(examples)
    edges = np.array([(tie[0], index) for tie in ties for index in tie], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(count, count))
    return _indices_by_key(connected_components(graph, directed=False)[1])


def find_leaks(examples: Sequence[Example], splits: Sequence[str], copies: Copies) -> list[str]:
    """For each held-out example the first reason why it leaks; "" if none, and for training."""
    leaks = [""] * len(examples)
    ties = {
        "same patient": patient_groups(examples),
        "identical file": copies.identical,
        "near copy": copies.near,
    }
    for (place, seen, later), (tie, groups) in itertools.product(_SEEN, ties.items()):
        for group in groups:
            if any(splits[index] == seen for index in group):
                for index in group:
                    if splits[index] in later:
                        leaks[index] = leaks[index] or f"{tie} in {place}"
    return leaks


def _indices_by_key(keys: Iterable[Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return list(groups.values())
