"""How much larger a study must be to settle an inconclusive result."""

import math
from collections.abc import Callable

from drjax.stats.intervals import Interval, mid_p_bounds
from drjax.stats.screening import TARGET_SENSITIVITY, TARGET_SPECIFICITY

_FEWEST, _MOST = 0.1, 1e6  # trials


def growth_to_settle(sensitivity: Interval, specificity: Interval) -> float:
    """How many times as many patients would give the benchmark a verdict, if both rates stayed.

    One rate that falls short settles it. To meet it, both must clear their targets.

    Returns:
        1 if there is a verdict already. Infinity if a rate that matters is undefined, or so near
        its target that a million trials would not do.
    """
    pairs = (sensitivity, TARGET_SENSITIVITY), (specificity, TARGET_SPECIFICITY)
    short = [_growth(rate, target) for rate, target in pairs if rate.value < target]
    return min(short) if short else max(_growth(rate, target) for rate, target in pairs)


def _growth(rate: Interval, target: float) -> float:
    """The interval says how many independent trials the study is worth, fellow eyes and all."""
    if math.isnan(rate.value + rate.low):
        return math.inf
    side = int(rate.value < target)
    reach, room = abs(rate[1 + side] - rate.value), abs(target - rate.value)
    if reach <= room:
        return 1

    def margin(trials: float) -> float:
        return abs(mid_p_bounds(rate.value * trials, (1 - rate.value) * trials)[side] - rate.value)

    needed = _fewest_trials(margin, room)
    return needed if math.isinf(needed) else needed / _fewest_trials(margin, reach)


def _fewest_trials(margin: Callable[[float], float], allowed: float) -> float:
    low, high = _FEWEST, _MOST
    if margin(high) > allowed:
        return math.inf
    while high / low > 1 + 1e-6:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if margin(middle) > allowed else (low, middle)
    return high
