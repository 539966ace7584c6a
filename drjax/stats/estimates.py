"""Every metric of one set of graded images, with an interval that holds in a small study too.

The method is the Bayesian bootstrap over patients, with one imagined patient added. Each replicate
gives every patient a random weight, and is worked out twice: with the imagined patient graded
wrongly, and rightly. The interval is the middle 95% of both together. The imagined patient stands
for the errors that a small sample happens not to hold. For a proportion of independent rows, this
is exactly the mid-p binomial interval.

Neither the weights nor the imagined patient depend on the grader's answers. So an error that
lowers a metric in each replicate can only lower both of its bounds. Kappa is the one metric that an
error can raise, so its lower bound comes from `lowest_kappa`.

References:
    Rubin, "The Bayesian bootstrap", The Annals of Statistics 9(1), 1981.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from drjax.grades import NUM_GRADES
from drjax.stats.intervals import Interval, mid_p_bounds, pooled_interval
from drjax.stats.resampling import Patients, gamma_weights
from drjax.stats.tallies import (
    KAPPA_POWERS,
    SHAPE,
    Outcomes,
    Tallies,
    Totals,
    kappa,
    lowest_kappa,
    weighted_tallies,
    weighted_totals,
)

METHOD = "Bayesian bootstrap with a mid-p correction"
# The imagined patient's error in kappa or the AUC is mostly a gross one. The AUC, and paired
# differences in both, still hold the truth with this much of it, and are a third narrower.
SOFTENED = 0.6

Samples = Float[np.ndarray, " samples"]  # the data as they are, then each replicate
Rows = Bool[np.ndarray, " n"]


class Estimate(NamedTuple):
    interval: Interval
    replicates: Float[np.ndarray, "ways replicates"]  # the imagined patient wrong, then right
    patients: int  # that it rests on; for the AUC, those of the smaller class
    discord: float = 1  # how much of the imagined error a paired difference takes


Estimates = dict[str, Estimate]


class _Imagined(NamedTuple):
    """The imagined patient of each sample, who weighs nothing in the first."""

    weight: Samples
    chance: Samples  # uniform from 0 to 1
    label: np.ndarray
    wrong_grade: np.ndarray

    @classmethod
    def draw(cls, replicates: int, seed: int) -> "_Imagined":
        generator, samples = np.random.default_rng([seed, 0]), replicates + 1
        weight = np.append(0, generator.standard_exponential(replicates))
        label = generator.integers(NUM_GRADES, size=samples)
        wrong = (label + generator.integers(1, NUM_GRADES, samples)) % NUM_GRADES
        return cls(weight, generator.random(samples), label, wrong)


def estimate_metrics(
    outcomes: Outcomes, patients: Patients, replicates: int = 5000, seed: int = 0
) -> Estimates:
    """Every metric that the outcomes allow.

    `sensitivity` and `specificity` are always there. Grades add `qwk`, `linear_kappa`, `accuracy`,
    `within_one` and, for grade 2 say, `precision_2`, `recall_2` and `f1_2`. Probabilities add
    `auc` and `brier`.
    """
    totals = weighted_totals(outcomes, patients.of_row, gamma_weights(patients, replicates, seed))
    imagined = _Imagined.draw(replicates, seed)
    with np.errstate(invalid="ignore", divide="ignore"):
        estimates = _proportions(outcomes, patients, totals.tallies, imagined)
        if outcomes.grades is not None:
            estimates |= _kappas(patients, totals, imagined)
        if outcomes.p_referable is not None:
            estimates["auc"] = _auc(outcomes, patients, totals, imagined)
            estimates["brier"] = _brier(patients, totals, imagined)
    return with_f1(estimates)


def estimate_referrals(
    diseased: Rows, referrals: Sequence[Rows], patients: Patients, replicates: int = 5000
) -> Iterator[Estimates]:
    """What `estimate_metrics` gives for each way of referring, with the weights drawn once."""
    ways = [Outcomes(diseased, referred) for referred in referrals]
    weights, imagined = gamma_weights(patients, replicates, 0), _Imagined.draw(replicates, 0)
    for way, tallies in zip(ways, weighted_tallies(ways, patients.of_row, weights), strict=True):
        with np.errstate(invalid="ignore", divide="ignore"):
            estimates = _proportions(way, patients, tallies, imagined)
        yield estimates


def estimate_share(hits: Rows, patients: Patients, replicates: int = 5000) -> Estimate:
    """The share of the rows that are hits."""
    outcomes = Outcomes(np.ones(len(hits), bool), hits)
    return estimate_metrics(outcomes, patients, replicates)["sensitivity"]


def with_f1(estimates: Estimates) -> Estimates:
    """F1 rises with the Jaccard index, a plain proportion, so it takes over its interval."""

    def f1(jaccard: Estimate) -> Estimate:
        value, low, high = (2 * x / (1 + x) for x in jaccard.interval[:3])
        return jaccard._replace(
            interval=Interval(value, low, high, jaccard.interval.dropped),
            replicates=2 * jaccard.replicates / (1 + jaccard.replicates),
        )

    return {
        name.replace("jaccard", "f1"): f1(estimate) if "jaccard" in name else estimate
        for name, estimate in estimates.items()
    }


def _proportions(
    outcomes: Outcomes, patients: Patients, tallies: Tallies, imagined: _Imagined
) -> Estimates:
    estimates, cells = {}, outcomes.cells
    labels = np.unravel_index(cells, SHAPE)[0]

    @functools.cache
    def design(*possible: bool) -> tuple[float, bool]:
        """Of the rows whose label could make them trials, whatever the grader had answered."""
        rows = np.array(possible)[labels]
        return _size(patients, rows), _independent(patients, rows)

    counts = np.array(list(outcomes.proportions.values()), float) @ tallies
    for (name, proportion), (hits, trials) in zip(
        outcomes.proportions.items(), counts, strict=True
    ):
        size, independent = design(
            *map(bool, np.ravel(proportion.trials.reshape(NUM_GRADES, -1).any(1)))
        )
        added, count = size * imagined.weight, patients.count(proportion.trials[cells])
        samples = np.array([hits, hits + added]) / (trials + added)
        if count and independent:  # then the limit of endless replicates is known
            bounds = mid_p_bounds(float(hits[0] / size), float((trials[0] - hits[0]) / size))
            estimates[name] = Estimate(
                Interval(float(samples[0, 0]), *bounds), samples[:, 1:], count
            )
        else:
            estimates[name] = _estimate(samples, count)
    return estimates


def _kappas(patients: Patients, totals: Totals, imagined: _Imagined) -> Estimates:
    """The imagined patient has any label, and is given any other grade, or the right one."""
    confusions = np.stack([totals.confusion] * 2, axis=2)
    added, sample = _size(patients) * imagined.weight, np.arange(len(imagined.weight))
    for way, grade in enumerate((imagined.wrong_grade, imagined.label)):
        confusions[imagined.label, grade, way, sample] += added
    flat = confusions.reshape(NUM_GRADES, NUM_GRADES, -1)
    estimates = {}
    for name, power in KAPPA_POWERS.items():
        estimate, floor = (
            _estimate(metric(flat, power).reshape(2, -1), len(patients.unknown), SOFTENED)
            for metric in (kappa, lowest_kappa)
        )
        low = float(np.minimum(estimate.interval.low, floor.interval.low))
        estimates[name] = estimate._replace(interval=estimate.interval._replace(low=low))
    return estimates


def _auc(outcomes: Outcomes, patients: Patients, totals: Totals, imagined: _Imagined) -> Estimate:
    """The imagined patient is of the smaller class, and ranks anywhere below its mean, or above."""
    count, name, rows = min(
        (patients.count(rows), name, rows)
        for name, rows in (("sensitivity", outcomes.diseased), ("specificity", ~outcomes.diseased))
    )
    added = SOFTENED * _size(patients, rows) * imagined.weight
    share = added / (outcomes.proportions[name].trials @ totals.tallies + added)
    return _estimate(_moved(totals.auc, share * imagined.chance), count, SOFTENED)


def _brier(patients: Patients, totals: Totals, imagined: _Imagined) -> Estimate:
    """The imagined patient's squared error lies anywhere above the mean, or below."""
    added, rows = _size(patients) * imagined.weight, totals.tallies.sum(0)
    moved = _moved(totals.squared_error / rows, added / (rows + added) * imagined.chance)
    return _estimate(moved[::-1], len(patients.unknown))


def _moved(mean: Samples, share: Samples) -> Float[np.ndarray, "2 samples"]:
    """This share of the way to 0, and to 1."""
    return np.stack([mean - share * mean, mean + share * (1 - mean)])


def _size(patients: Patients, rows: Rows | slice = slice(None)) -> float:
    """How many rows the imagined patient has: as many as the patient of a typical row."""
    counts = np.bincount(patients.of_row[rows], minlength=len(patients.unknown))
    return float(patients.variances @ counts**2 / counts.sum()) if counts.any() else math.nan


def _independent(patients: Patients, rows: Rows) -> bool:
    """Whether each row is another patient's, and all of those are known or all unknown."""
    unknown = patients.unknown[patients.of_row[rows]]
    return unknown.all() == unknown.any() and patients.count(rows) == len(unknown)


def _estimate(
    samples: Float[np.ndarray, "2 samples"], patients: int, discord: float = 1
) -> Estimate:
    replicates = samples[:, 1:]
    return Estimate(pooled_interval(samples[0, 0], replicates), replicates, patients, discord)
