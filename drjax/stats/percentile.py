"""The paper's intervals: the percentile bootstrap over images.

They are too narrow in a small study and where a patient has two images, so they serve only to
compare our numbers with the paper's.
"""

import math

import numpy as np

from drjax.stats.estimates import Estimate, Estimates, Samples, with_f1
from drjax.stats.intervals import Interval, percentile_interval, wilson_bounds
from drjax.stats.resampling import times_drawn
from drjax.stats.tallies import KAPPA_POWERS, Outcomes, kappa, weighted_totals

METHOD = "percentile bootstrap over images"


def percentile_metrics(outcomes: Outcomes, replicates: int = 5000, seed: int = 0) -> Estimates:
    """The metrics of `estimate_metrics`, but for the Brier score."""
    count, diseased = len(outcomes.diseased), int(outcomes.diseased.sum())
    totals = weighted_totals(outcomes, np.arange(count), times_drawn(count, replicates, seed))
    estimates = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, proportion in outcomes.proportions.items():
            hits, trials = np.array(proportion, float) @ totals.tallies
            estimates[name] = _share(hits / trials, int(trials[0]))
        for name, power in KAPPA_POWERS.items() if outcomes.grades is not None else ():
            estimates[name] = _estimate(kappa(totals.confusion, power), count)
    if outcomes.p_referable is not None:
        estimates["auc"] = _share(totals.auc, min(diseased, count - diseased))
    return with_f1(estimates)


def percentile_gap(first: Estimate, second: Estimate) -> Interval:
    """First minus second, for separate sets that were resampled with different seeds."""
    a, b = first.interval, second.interval
    gap = percentile_interval(a.value - b.value, first.replicates[0] - second.replicates[0])
    if not (_took_wilson(first) or _took_wilson(second)):
        return gap
    # Replicates without spread would hide one side's uncertainty: Newcombe's rule keeps it.
    return gap._replace(
        low=gap.value - math.hypot(a.value - a.low, b.high - b.value),
        high=gap.value + math.hypot(a.high - a.value, b.value - b.low),
    )


def _estimate(samples: Samples, images: int) -> Estimate:
    return Estimate(percentile_interval(samples[0], samples[1:]), samples[None, 1:], images)


def _share(samples: Samples, trials: int) -> Estimate:
    """Takes Wilson's interval where the bootstrap's has no width, as at 0 or 100%."""
    estimate = _estimate(samples, trials)
    interval = estimate.interval
    if not interval.defined or interval.low < interval.high:
        return estimate
    low, high = wilson_bounds(interval.value, trials)
    return estimate._replace(interval=interval._replace(low=low, high=high))


def _took_wilson(estimate: Estimate) -> bool:
    own = percentile_interval(estimate.interval.value, estimate.replicates[0])
    return own.low == own.high and estimate.interval.low < estimate.interval.high
