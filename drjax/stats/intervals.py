"""95% confidence intervals."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

Z_95 = NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    """A figure and its 95% interval, NaN where undefined."""

    value: float
    low: float
    high: float
    dropped: int = 0  # replicates in which the figure was undefined

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    def to_json(self) -> dict[str, float | None]:
        return {key: None if math.isnan(x) else x for key, x in self._asdict().items()}

    as_json = to_json

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Interval":
        return cls(**{key: math.nan if x is None else x for key, x in data.items()})


def percentile_interval(value: float, replicates: Float[np.ndarray, " replicates"]) -> Interval:
    defined = replicates[np.isfinite(replicates)]
    bounded = len(defined) and math.isfinite(value)
    low, high = np.percentile(defined, [2.5, 97.5]) if bounded else (math.nan, math.nan)
    return Interval(float(value), float(low), float(high), len(replicates) - len(defined))


def wilson_bounds(share: float, trials: int) -> tuple[float, float]:
    """Wilson's score interval for a proportion, which has width even at 0 and 1."""

    def lower(p: float) -> float:
        margin = Z_95 * math.sqrt(Z_95**2 + 4 * trials * p * (1 - p))
        return 2 * trials * p * p / (2 * trials * p + Z_95**2 + margin)

    return lower(share), 1 - lower(1 - share)
