"""Metrics from tables of counts, so that a bootstrap replicate is just another table.

The last axis runs over samples. An undefined metric is NaN.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from drjax.grades import NUM_GRADES, REFERABLE_GRADE

SHAPE = (NUM_GRADES, NUM_GRADES, 2)  # of a tally: label, grade, whether referred
KAPPA_POWERS = {"qwk": 2, "linear_kappa": 1}

Tallies = Float[np.ndarray, "cells samples"]


class Outcomes(NamedTuple):
    """The reference beside a grader's answers. Give both `labels` and `grades`, or neither."""

    diseased: Bool[np.ndarray, " n"]
    referred: Bool[np.ndarray, " n"]
    labels: Int[np.ndarray, " n"] | None = None
    grades: Int[np.ndarray, " n"] | None = None
    p_referable: Float[np.ndarray, " n"] | None = None

    @property
    def cells(self) -> Int[np.ndarray, " n"]:
        """Each row's place in a flat tally."""
        labels = REFERABLE_GRADE * self.diseased if self.labels is None else self.labels
        grades = labels if self.grades is None else self.grades
        return np.ravel_multi_index((labels, grades, self.referred), SHAPE)

    @property
    def proportions(self) -> dict[str, "Proportion"]:
        return _OF_REFERRAL if self.grades is None else _OF_REFERRAL | _OF_GRADES


class Proportion(NamedTuple):
    """The cells of a flat tally that a proportion counts."""

    hits: Bool[np.ndarray, " cells"]
    trials: Bool[np.ndarray, " cells"]


def _proportions() -> tuple[dict[str, Proportion], ...]:
    label, grade, referred = np.indices(SHAPE).reshape(3, -1)
    everyone, diseased, agree = label >= 0, label >= REFERABLE_GRADE, label == grade
    referral = {"sensitivity": (referred == 1, diseased), "specificity": (referred == 0, ~diseased)}
    grading = {"accuracy": (agree, everyone), "within_one": (abs(label - grade) <= 1, everyone)}
    for k in range(NUM_GRADES):
        grading[f"precision_{k}"] = (agree, grade == k)
        grading[f"recall_{k}"] = (agree, label == k)
        grading[f"jaccard_{k}"] = (agree, (label == k) | (grade == k))
    return tuple(
        {name: Proportion(hits & trials, trials) for name, (hits, trials) in kind.items()}
        for kind in (referral, grading)
    )


_OF_REFERRAL, _OF_GRADES = _proportions()


class Totals(NamedTuple):
    tallies: Tallies
    squared_error: Float[np.ndarray, " samples"]  # of `p_referable`, summed
    auc: Float[np.ndarray, " samples"]

    @property
    def confusion(self) -> Float[np.ndarray, "5 5 samples"]:
        return self.tallies.reshape(*SHAPE, -1).sum(2)


def weighted_totals(
    outcomes: Outcomes,
    patient: Int[np.ndarray, " n"],
    weights: Iterable[Float[np.ndarray, "patients _samples"]],
) -> Totals:
    """The totals of each sample, in which a row counts as often as its patient's weight says."""
    diseased, scores = outcomes.diseased, outcomes.p_referable
    count = int(patient.max(initial=-1)) + 1

    def summing(cells: Int[np.ndarray, " n"], size: int) -> Any:
        return sparse.csc_array((np.ones(len(cells)), (cells, patient)), (size, count))

    if scores is None or np.isnan(scores).any():
        scores = np.full(len(diseased), np.nan)
    errors = np.bincount(patient, (np.asarray(scores, float) - diseased) ** 2, count)
    levels = _score_levels(diseased, scores)
    depth = int(levels.max(initial=0)) + 1
    to_tally = summing(outcomes.cells, int(np.prod(SHAPE)))
    to_ranking = summing(levels + depth * diseased, 2 * depth)

    def totals(block: np.ndarray) -> Totals:
        healthy, sick = (to_ranking @ block).reshape(2, depth, -1)
        outscored = np.cumsum(healthy, axis=0) - healthy / 2  # a tie counts half
        auc = (sick * outscored).sum(0) / (healthy.sum(0) * sick.sum(0))
        return Totals(to_tally @ block, np.einsum("p,ps->s", errors, block), auc)

    with np.errstate(invalid="ignore"):
        parts = zip(*map(totals, weights), strict=True)
        found = Totals(*(np.concatenate(part, axis=-1) for part in parts))
    return found._replace(auc=found.auc * np.nan) if np.isnan(errors).any() else found


def weighted_tallies(
    ways: Sequence[Outcomes],
    patient: Int[np.ndarray, " n"],
    weights: Iterable[Float[np.ndarray, "patients _samples"]],
) -> Iterator[Tallies]:
    """The tallies of `weighted_totals` for many outcomes of the same rows, in one pass."""
    cells = np.array([way.cells for way in ways])
    used, places = np.unique(cells, return_inverse=True)
    counts = np.zeros((len(ways), len(used), patient.max(initial=-1) + 1))
    np.add.at(counts, (np.arange(len(ways))[:, None], places.reshape(cells.shape), patient), 1)
    sums = np.concatenate([np.tensordot(counts, block, 1) for block in weights], axis=-1)
    for found in sums:
        tallies = np.zeros((np.prod(SHAPE), found.shape[-1]))
        tallies[used] = found
        yield tallies


def _score_levels(
    diseased: Bool[np.ndarray, " n"], scores: Float[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """Ranks the scores. Neighbours of one class share a rank, which leaves every AUC as it is."""
    _, ranks = np.unique(scores, return_inverse=True)
    share = np.bincount(ranks, diseased) / np.bincount(ranks)
    joins_previous = (share[1:] == share[:-1]) & (share[1:] % 1 == 0)
    return np.concatenate([[0], np.cumsum(~joins_previous)])[ranks]


def kappa(confusion: Float[Any, "5 5 samples"], power: int) -> Float[Any, " samples"]:
    """Weighted kappa in NumPy or JAX. A miss costs its distance in grades, to the given power."""
    cost = _costs(power).astype(confusion.dtype)
    by_chance = confusion.sum(1, keepdims=True) * confusion.sum(0, keepdims=True)
    observed, expected = ((cost * counts).sum((0, 1)) for counts in (confusion, by_chance))
    return 1 - confusion.sum((0, 1)) * observed / expected


def lowest_kappa(
    confusion: Float[np.ndarray, "5 5 samples"], power: int
) -> Float[np.ndarray, " samples"]:
    """The lowest kappa that correcting any of the errors would give. No error can raise it.

    An error can raise kappa itself: a grade of 4 for a 3 may add more to the disagreement expected
    by chance than to the one observed. Both are linear in the errors that are kept, so the highest
    ratio of the two is found by Dinkelbach's method.
    """
    cost, by_label = _costs(power)[..., 0].astype(float), confusion.sum(1)
    by_chance = cost @ by_label / by_label.sum(0)  # the cost of each grade, for a random label
    added = by_chance[None] - by_chance[:, None]  # to that, by each kind of error
    least, ratio = (by_label * by_chance).sum(0), np.zeros(confusion.shape[-1])
    while True:
        kept = confusion * (cost[..., None] >= ratio * added)
        found = np.einsum("lg,lgs->s", cost, kept) / (least + np.einsum("lgs,lgs->s", added, kept))
        if not (found > ratio).any():
            return 1 - ratio
        ratio = np.fmax(ratio, found)


def _costs(power: int) -> Int[np.ndarray, "5 5 1"]:
    label, grade = np.indices((NUM_GRADES, NUM_GRADES, 1))[:2]
    return abs(label - grade) ** power
