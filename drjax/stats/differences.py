"""The gap between two sets, and the paired difference between two graders or variants."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

from drjax.stats.estimates import Estimate
from drjax.stats.intervals import TAIL, Z_95, Interval, pooled_interval


def gap(first: Estimate, second: Estimate) -> Interval:
    """First minus second, for separate sets that were resampled with different seeds."""
    value = first.interval.value - second.interval.value
    return pooled_interval(value, first.replicates[:, None] - second.replicates[None])


def paired_difference(first: Sequence[Estimate], second: Sequence[Estimate]) -> Interval:
    """The mean over training seeds of first minus second.

    Each side holds one estimate for each seed, all from the same images and the same draws. The
    imagined patient is one on whom the two sides differ, so sides that never differed still may.
    With one seed the interval covers the images only. With more, the variance of the mean over
    seeds is added, and the quantile is Student's, with one degree of freedom fewer than seeds.
    """
    pairs = list(zip(first, second, strict=True))
    by_seed = np.array([a.interval.value - b.interval.value for a, b in pairs])
    replicates = np.mean([_discordant(a) - _discordant(b)[::-1] for a, b in pairs], axis=0)
    interval = pooled_interval(by_seed.mean(), replicates)
    if len(pairs) == 1:
        return interval
    of_seeds = by_seed.std(ddof=1) / math.sqrt(len(pairs))
    quantile = float(stdtrit(len(pairs) - 1, 1 - TAIL))
    below, above = (math.hypot((end - interval.value) / Z_95, of_seeds) for end in interval[1:3])
    return interval._replace(
        low=interval.value - quantile * below, high=interval.value + quantile * above
    )


def _discordant(estimate: Estimate) -> Float[np.ndarray, "2 replicates"]:
    wrong, right = estimate.replicates
    return np.array([estimate.discord * wrong + (1 - estimate.discord) * right, right])
