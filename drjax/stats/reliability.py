"""Whether predicted chances are true: calibration slope and intercept, and the Brier score.

The intervals come from the sandwich variance over patients. It needs one fit, where a bootstrap
needs thousands, and it has no replicates that separate.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from drjax.stats.intervals import Z_95, Interval

SUREST = 1e-6  # the log-odds of 0 and 1 are infinite, so chances stay this far from them
_UNDEFINED = Interval(math.nan, math.nan, math.nan)


class Reliability(NamedTuple):
    slope: Interval  # 1 is ideal. Below it, the chances are too extreme
    intercept: Interval  # with the slope held at 1. 0 is ideal. Above it, the chances are too low
    joint_intercept: Interval  # fitted along with the slope
    brier: Interval


def estimate_reliability(
    diseased: Bool[np.ndarray, " n"], chances: Float[np.ndarray, " n"], units: Int[np.ndarray, " n"]
) -> Reliability:
    """`units` numbers each row's patient, as `number_units` does."""
    chances = np.asarray(chances, float)
    brier = _mean_loss((chances - diseased) ** 2, units)
    if diseased.all() or not diseased.any():
        return Reliability(_UNDEFINED, _UNDEFINED, _UNDEFINED, brier)
    clipped = np.clip(chances, SUREST, 1 - SUREST)
    logits, ones = np.log(clipped / (1 - clipped)), np.ones(len(chances))
    (intercept,) = _logistic_fit(diseased, ones[:, None], logits, units)
    sick, healthy = logits[diseased], logits[~diseased]
    if sick.min() >= healthy.max() or healthy.min() >= sick.max():  # no finite slope is best
        return Reliability(_UNDEFINED, intercept, _UNDEFINED, brier)
    joint, slope = _logistic_fit(diseased, np.stack([ones, logits], 1), 0 * logits, units)
    return Reliability(slope, intercept, joint, brier)


def _logistic_fit(
    outcomes: Bool[np.ndarray, " n"],
    design: Float[np.ndarray, "n k"],
    offset: Float[np.ndarray, " n"],
    units: Int[np.ndarray, " n"],
) -> list[Interval]:
    """Newton's method, with each step halved until it helps."""

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, (1 - 2 * outcomes) * (design @ weights + offset)).sum()

    weights = np.zeros(design.shape[1])
    for _ in range(100):
        fitted = np.exp(-np.logaddexp(0, -(design @ weights + offset)))
        inverse = np.linalg.pinv(design.T @ (design * (fitted * (1 - fitted))[:, None]))
        influence = (design * (outcomes - fitted)[:, None]) @ inverse
        step, before = influence.sum(0), loss(weights)
        while abs(step).max() > 1e-8 and loss(weights + step) >= before:
            step /= 2
        if abs(step).max() <= 1e-8:
            # Where no case is wrong, the sandwich has no width. The fit's own variance has.
            robust = [_margin(column, units) for column in influence.T]
            margins = np.maximum(robust, Z_95 * np.sqrt(np.diag(inverse))).tolist()
            return [
                Interval(w, w - m, w + m) for w, m in zip(weights.tolist(), margins, strict=True)
            ]
        weights = weights + step
    return [_UNDEFINED] * len(weights)


def _mean_loss(losses: Float[np.ndarray, " n"], units: Int[np.ndarray, " n"]) -> Interval:
    """A few large losses skew the mean, so its interval is made on the scale of log-odds."""
    mean = float(losses.mean()) if len(losses) else math.nan
    if not 0 < mean < 1:
        return Interval(mean, math.nan, math.nan)
    margin = _margin((losses - mean) / len(losses), units) / (mean * (1 - mean))
    ends = math.log(mean / (1 - mean)) + np.array([-margin, margin])
    low, high = ((1 + np.tanh(ends / 2)) / 2).tolist()
    return Interval(mean, low, high)


def _margin(influence: Float[np.ndarray, " n"], units: Int[np.ndarray, " n"]) -> float:
    """Half an interval's width, from each row's share of the estimate's error."""
    totals = np.bincount(units, influence)
    count = len(totals)
    return Z_95 * math.sqrt(totals @ totals * count / (count - 1)) if count > 1 else math.nan
