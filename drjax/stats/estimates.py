"""Every metric of one set of graded images, with its interval and its bootstrap replicates."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.stats import metrics
from drjax.stats.intervals import Interval, percentile_interval, wilson_bounds
from drjax.stats.resampling import map_samples, resample_tables

# Tallies are so small that optimising their code takes longer than running it.
_tally_metrics = jax.jit(
    jax.vmap(metrics.tally_metrics), compiler_options={"xla_backend_optimization_level": 0}
)
_ranking_auc = jax.jit(jax.vmap(metrics.ranking_auc))


class Estimate(NamedTuple):
    interval: Interval
    replicates: Float[np.ndarray, " replicates"]  # NaN where undefined
    wilson: bool = False  # the replicates had no spread, so the interval is Wilson's
    trials: int = 0  # the patients that it rests on; for the AUC, those of the smaller class


def estimate_grading(
    labels: Int[np.ndarray, " n"],
    grades: Int[np.ndarray, " n"],
    referred: Bool[np.ndarray, " n"],
    units: Int[np.ndarray, " n"],
    replicates: int = 5000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Kappas, accuracy, `within_one`, sensitivity, specificity and per-grade figures.

    Those of grade 2, say, are `precision_2`, `recall_2` and `f1_2`. `units` numbers each row's
    patient, as `number_units` does; `arange(n)` resamples images.
    """
    cells = np.ravel_multi_index((labels, grades, referred), metrics.TALLY_SHAPE)
    tallies = resample_tables(cells, metrics.TALLY_SHAPE, units, replicates, seed)
    samples = map_samples(_tally_metrics, tallies)

    estimates = {}
    for name, values in zip(metrics.TALLY_METRICS, samples.T, strict=True):
        estimates[name] = _estimate(values)._replace(trials=_count(units))
        if name in metrics.PROPORTIONS:
            _, trials = metrics.PROPORTIONS[name]
            estimates[name] = _with_width(estimates[name], units[trials[cells]])
    for grade in range(NUM_GRADES):
        estimates[f"f1_{grade}"] = _f1(estimates.pop(f"jaccard_{grade}"))
    return estimates


def estimate_referral(
    diseased: Bool[np.ndarray, " n"],
    referred: Bool[np.ndarray, " n"],
    units: Int[np.ndarray, " n"],
    replicates: int = 5000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Sensitivity and specificity, which need no grades."""
    labels = REFERABLE_GRADE * diseased
    estimates = estimate_grading(labels, labels, referred, units, replicates, seed)
    return {name: estimates[name] for name in ("sensitivity", "specificity")}


def estimate_share(
    hits: Bool[np.ndarray, " n"], units: Int[np.ndarray, " n"], replicates: int = 5000
) -> Estimate:
    return estimate_referral(np.ones(len(hits), bool), hits, units, replicates)["sensitivity"]


def estimate_auc(
    diseased: Bool[np.ndarray, " n"],
    scores: Float[np.ndarray, " n"],
    units: Int[np.ndarray, " n"],
    replicates: int = 5000,
    seed: int = 0,
) -> Estimate:
    """The area under the ROC curve. Undefined if a score is NaN or a class is absent."""
    if np.isnan(scores).any() or diseased.all() or not diseased.any():
        return _estimate(np.full(replicates + 1, np.nan))
    levels = _score_levels(diseased, scores)
    # Rounded up, so that sets of like size share one compiled program.
    shape = (max(256, 1 << int(levels.max()).bit_length()), 2)
    rankings = resample_tables(2 * levels + diseased, shape, units, replicates, seed)
    estimate = _estimate(map_samples(_ranking_auc, rankings))
    # AUC varies no more than a proportion of the smaller class would.
    return _with_width(estimate, units[diseased], units[~diseased])


def _score_levels(
    diseased: Bool[np.ndarray, " n"], scores: Float[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """Ranks the scores. Neighbours of one class share a rank, which leaves every AUC as it is."""
    _, ranks = np.unique(scores, return_inverse=True)
    share = np.bincount(ranks, diseased) / np.bincount(ranks)
    joins_previous = (share[1:] == share[:-1]) & np.isin(share[1:], (0, 1))
    return np.concatenate([[0], np.cumsum(~joins_previous)])[ranks]


def _estimate(values: Float[np.ndarray, " samples"]) -> Estimate:
    return Estimate(percentile_interval(values[0], values[1:]), values[1:])


def _with_width(estimate: Estimate, *trial_units: Int[np.ndarray, " _trials"]) -> Estimate:
    """Takes Wilson's interval where the bootstrap's has no width, as at 0 or 100%."""
    # A patient is one trial, however many images they have.
    interval, trials = estimate.interval, min(map(_count, trial_units))
    if np.isnan(interval.value) or interval.low < interval.high:
        return estimate._replace(trials=trials)
    low, high = wilson_bounds(interval.value, trials)
    return Estimate(interval._replace(low=low, high=high), estimate.replicates, True, trials)


def _count(units: Int[np.ndarray, " n"]) -> int:
    return int(np.count_nonzero(np.bincount(units)))


def _f1(jaccard: Estimate) -> Estimate:
    value, low, high = metrics.f1_from_jaccard(np.array(jaccard.interval[:3])).tolist()
    interval = Interval(value, low, high, jaccard.interval.dropped)
    return jaccard._replace(
        interval=interval, replicates=metrics.f1_from_jaccard(jaccard.replicates)
    )
