"""What an audit finds. Each field is a key of the JSON, and its docstring goes into the manual."""

import dataclasses
from collections.abc import Mapping

from drjax.scoring.records import Record
from drjax.stats.intervals import Interval

Names = tuple[str, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shortcut(Record):
    """How well the labels of held-out patients can be guessed without looking at the retina."""

    flagged: bool
    """Whether the guesses are good enough to warn of a shortcut."""
    images: int
    """The number of photographs that the check used."""
    qwk: Interval | None
    """The quadratic kappa of the guesses. It needs labels on five grades."""
    auc: Interval | None
    """The AUC of the guesses for referable disease. It needs both referable images and others."""
    auc_from: Mapping[str, Interval]
    """The AUC from each cue alone: the field's outline, the file's size and the mean colour."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DirtyGroup(Record):
    """Photographs that have dark spots in the same places, as dirt on one camera causes."""

    images: Names
    """The names of the photographs."""
    spots: tuple[tuple[float, ...], ...]
    """Each spot's x and y, from 0 to 1 across the field."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings(Record):
    """Everything that an audit found.

    A photograph is usable if it is readable, fit to grade and, in a set that has labels, labelled.
    """

    name: str
    """The name of the set."""
    labelled: bool
    """Whether the set has labels."""
    images: int
    """The number of usable photographs."""
    grades: tuple[int, ...]
    """The number of usable photographs with each grade from 0 to 4."""
    referable: int
    """The number of usable photographs that are referable, by their grade or by a yes."""
    patients: int
    """The number of patients."""
    without_patient: int
    """The number of usable photographs whose patient is unknown."""
    patient_source: str
    """How the patients were known, in words. It is empty if they were not known."""
    splits: Mapping[str, tuple[int, ...]]
    """For each split that the set names, the number of usable photographs with each grade."""
    missing: Names
    """The rows whose file does not exist."""
    unreadable: Names
    """The files that cannot be decoded, or that are only thumbnails."""
    ungradable: Names
    """The rows without a grade, and the photographs that fail the quality check."""
    reasons: Mapping[str, str]
    """For each unreadable or ungradable image, the reason."""
    unlabelled: Names
    """The photographs that have no row in the table."""
    repeated_rows: Names
    """The images that the table lists twice. Each counts once."""
    duplicates: tuple[Names, ...]
    """The groups of copies, whether identical or near-identical."""
    identical: tuple[Names, ...]
    """The groups of files that have the same bytes."""
    near_identical: tuple[Names, ...]
    """The groups of different files that show the same photograph."""
    conflicting_grades: tuple[Mapping[str, int | str], ...]
    """The groups of copies whose labels differ, with each copy's label."""
    patients_across_splits: Mapping[str, Names]
    """The patients whom the set's own split puts on more than one side, with their images. For
    photographs without a patient, this cannot be known."""
    copies_across_splits: tuple[Names, ...]
    """The groups of copies that the set's own split puts on more than one side."""
    dirt: tuple[DirtyGroup, ...] | None
    """The groups of photographs that share dirt. It is `null` if there are fewer than 8 usable
    photographs."""
    shortcut: Shortcut | None
    """The check for shortcuts. It is `null` without labels, with too few patients, or if all the
    labels are alike."""
