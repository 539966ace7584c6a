"""95% confidence intervals."""

import functools
import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

TAIL = 0.025
Z_95 = NormalDist().inv_cdf(1 - TAIL)


class Interval(NamedTuple):
    """A metric with its 95% confidence interval. A number that is undefined is NaN.

    Attributes:
        value: The metric on the data as they are.
        low: The lower end of the interval.
        high: The upper end of the interval.
        dropped: The number of bootstrap replicates in which the metric was undefined.
    """

    value: float
    low: float
    high: float
    dropped: int = 0

    def __str__(self) -> str:
        if not self.defined:
            return "undefined"
        bounds = "" if math.isnan(self.low) else f" ({self.low:.3f} to {self.high:.3f})"
        return f"{self.value:.3f}{bounds}"

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    def to_json(self) -> dict[str, float | None]:
        return {key: None if math.isnan(x) else x for key, x in self._asdict().items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Interval":
        fields: dict[str, Any] = {key: math.nan if x is None else x for key, x in data.items()}
        return cls(**fields)


def percentile_interval(value: float, replicates: Float[np.ndarray, " replicates"]) -> Interval:
    """The middle 95% of the replicates that are defined."""
    defined = np.sort(replicates[np.isfinite(replicates)])
    low = high = math.nan
    if (count := len(defined)) and math.isfinite(value):
        # As `np.percentile`, in a fifth of its time.
        places = TAIL * (count - 1), (1 - TAIL) * (count - 1)
        low, high = np.interp(places, np.arange(count), defined).tolist()
    return Interval(float(value), low, high, len(replicates) - count)


def pooled_interval(value: float, replicates: Float[np.ndarray, "*ways replicates"]) -> Interval:
    """The middle 95% of every way of making the replicates, stretched to hold the value."""
    value, low, high, _ = percentile_interval(value, replicates.ravel())
    if math.isnan(low):
        return Interval(value, low, high, replicates.shape[-1])
    return Interval(value, min(low, value), max(high, value))


def mid_p_bounds(hits: float, misses: float) -> tuple[float, float]:
    """The exact mid-p interval of a binomial proportion. The counts need not be whole.

    References:
        Berry and Armitage, "Mid-P confidence intervals: a brief review", The Statistician 44(4),
        1995.
    """
    return _mid_p_low(hits, misses), 1 - _mid_p_low(misses, hits)


@functools.lru_cache(2**16)
def _mid_p_low(hits: float, misses: float) -> float:
    from scipy.special import betainc  # `predict` needs `Interval`, and must start quickly

    low, high = 0.0, hits / (hits + misses)
    while high - low > 1e-12:
        middle = (low + high) / 2
        as_many = betainc(hits, misses + 1, middle)
        more = betainc(hits + 1, misses, middle) if misses else 0
        low, high = (middle, high) if (as_many + more) / 2 < TAIL else (low, middle)
    return low


def wilson_bounds(share: float, trials: int) -> tuple[float, float]:
    """Wilson's score interval for a proportion, which has width even at 0 and 1."""

    def lower(p: float) -> float:
        margin = Z_95 * math.sqrt(Z_95**2 + 4 * trials * p * (1 - p))
        return 2 * trials * p * p / (2 * trials * p + Z_95**2 + margin)

    return lower(share), 1 - lower(1 - share)
