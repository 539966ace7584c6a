"""The gap between two sets, and the paired difference between two graders or variants."""

import math
from collections.abc import Sequence

import numpy as np

from drjax.stats.estimates import Estimate
from drjax.stats.intervals import Z_95, Interval, percentile_interval, wilson_bounds


def gap(first: Estimate, second: Estimate) -> Interval:
    """First minus second, for separate sets that were resampled with different seeds."""
    a, b = first.interval, second.interval
    interval = percentile_interval(a.value - b.value, first.replicates - second.replicates)
    if not (first.wilson or second.wilson):
        return interval
    # Replicates without spread would hide one side's uncertainty: Newcombe's rule keeps it.
    return interval._replace(
        low=interval.value - math.hypot(a.value - a.low, b.high - b.value),
        high=interval.value + math.hypot(a.high - a.value, b.value - b.low),
    )


def paired_gap(first: Estimate, second: Estimate) -> Interval:
    """First minus second, for two graders of the same units, resampled with the same draws."""
    value = first.interval.value - second.interval.value
    interval = percentile_interval(value, first.replicates - second.replicates)
    if math.isnan(value) or interval.high - interval.low > 1e-12 or not first.trials:
        return interval
    # Graders who never differed in so many patients may yet differ in this share of them.
    _, margin = wilson_bounds(0, first.trials)
    return interval._replace(low=max(value - margin, -1), high=min(value + margin, 1))


def paired_difference(first: Sequence[Estimate], second: Sequence[Estimate]) -> Interval:
    """The mean over training seeds of first minus second.

    Each side holds one estimate for each seed, all from the same images and the same draws. The
    variance is that of the mean's replicates, which is due to the images, plus that of the mean
    over seeds. The quantile is Student's, with one degree of freedom fewer than there are seeds.
    With one seed it is the normal quantile, and the interval covers the images only.
    """
    from scipy.special import stdtrit  # slow to import, and plain scoring has no use for it

    pairs = list(zip(first, second, strict=True))
    by_seed = np.array([a.interval.value - b.interval.value for a, b in pairs])
    replicates = np.mean([a.replicates - b.replicates for a, b in pairs], axis=0)
    defined = replicates[np.isfinite(replicates)]

    variance = defined.var(ddof=1) if len(defined) > 1 else math.nan
    quantile = Z_95
    if len(pairs) > 1:
        variance += by_seed.var(ddof=1) / len(pairs)
        quantile = stdtrit(len(pairs) - 1, 0.975)
    value, margin = float(by_seed.mean()), float(quantile * math.sqrt(variance))
    return Interval(value, value - margin, value + margin, len(replicates) - len(defined))
