"""What an audit finds. Each field is a key of the JSON, which docs/audit.md describes."""

import dataclasses
from collections.abc import Mapping

from drjax.scoring.records import Record
from drjax.stats.intervals import Interval

Names = tuple[str, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shortcut(Record):
    """How well the labels are predicted, on held-out patients, from what is not retina."""

    flagged: bool
    images: int
    qwk: Interval | None  # needs five grades
    auc: Interval | None  # needs both referable images and others
    auc_from: Mapping[str, Interval]  # each cue alone


@dataclasses.dataclass(frozen=True, kw_only=True)
class DirtyGroup(Record):
    images: Names
    spots: tuple[tuple[float, ...], ...]  # x and y, as shares of the field's width


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings(Record):
    """The counts are of the usable photographs: readable, fit to grade and, if any is, labelled."""

    name: str
    labelled: bool
    images: int
    grades: tuple[int, ...]
    referable: int
    patients: int
    without_patient: int
    patient_source: str  # in words; "" where no patient is known
    splits: Mapping[str, tuple[int, ...]]
    missing: Names
    unreadable: Names
    ungradable: Names
    reasons: Mapping[str, str]
    unlabelled: Names
    repeated_rows: Names
    duplicates: tuple[Names, ...]
    identical: tuple[Names, ...]
    near_identical: tuple[Names, ...]
    conflicting_grades: tuple[Mapping[str, int | str], ...]
    patients_across_splits: Mapping[str, Names]
    copies_across_splits: tuple[Names, ...]
    dirt: tuple[DirtyGroup, ...] | None  # None where there are too few photographs to tell
    shortcut: Shortcut | None  # likewise, or without labels
