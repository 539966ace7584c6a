"""A few numbers that move a model's grade boundaries and make its probabilities true at a site."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import optimize, special

from drjax.grades import NUM_RANKS, REFERABLE_GRADE

Ranks = Float[np.ndarray, "n 4"]  # P(grade > k)
Truths = Float[np.ndarray, "n 4"]  # whether grade > k, as 1 or 0; NaN where unknown

REFERRAL_RANK = REFERABLE_GRADE - 1
_SUREST = 1e-7  # float32 cannot tell a probability nearer to 1 than this from 1
_FLATTEST = 0.02  # a slope stays positive, so that calibrating never reorders two photographs
# Deviations of Gaussian priors: the slope's from 1, a shift of all boundaries, each one's own.
# They hold a fit on few labels together.
_PRIOR_DEVIATIONS = (1.0, 5.0, *[1.5] * NUM_RANKS)


class Calibration(NamedTuple):
    """Each rank's log-odds become `slope * log_odds + offset`.

    Then `referral`'s slope and offset do the same to the odds of referable disease alone, and
    the grades on each side of referral keep their proportions.
    """

    slope: float = 1.0
    offsets: tuple[float, ...] = (0.0,) * NUM_RANKS
    threshold: float = 0.5  # refer from this probability up
    referral: tuple[float, ...] = (1.0, 0.0)


def truths_of(labels: Int[np.ndarray, " n"], diseased: Bool[np.ndarray, " n"]) -> Truths:
    """A negative label has no grade, and tells only on which side of referral it lies."""
    truths = np.where(labels[:, None] < 0, np.nan, labels[:, None] > np.arange(NUM_RANKS))
    truths[:, REFERRAL_RANK] = diseased
    return truths


def mostly_graded(truths: Truths) -> bool:
    """Whether there are grades enough to say where the other boundaries lie."""
    known = ~np.isnan(truths)
    return bool(2 * known.all(axis=1).sum() >= known.any(axis=1).sum())


def calibrate_ranks(calibration: Calibration, ranks: Ranks) -> Ranks:
    """Falling ranks. Where two would cross, the one further from referral gives way."""
    moved = special.expit(_moved_log_odds(calibration, ranks))
    below = np.maximum.accumulate(moved[:, REFERRAL_RANK::-1], axis=1)[:, :0:-1]
    above = np.minimum.accumulate(moved[:, REFERRAL_RANK:], axis=1)
    if calibration.referral != Calibration().referral:
        slope, offset = calibration.referral
        log_odds = _moved_log_odds(calibration, ranks)[:, [REFERRAL_RANK]]
        risk = special.expit(slope * log_odds + offset)
        below = 1 - (1 - risk) * np.minimum((1 - below) / special.expit(-log_odds), 1)
        below, above = np.maximum(below, risk), risk * (above / above[:, :1])
    return np.hstack([below, above])


def median_grade(ranks: Ranks) -> Int[np.ndarray, " n"]:
    return (ranks > 0.5).sum(axis=1)


def rank_losses(ranks: Ranks, truths: Truths) -> Float[np.ndarray, " n"]:
    """Each row's log loss, summed over the ranks whose truth is known."""
    log_odds = _log_odds(ranks)
    return np.nansum(np.logaddexp(0, log_odds) - truths * log_odds, axis=1)


def fit_calibration(ranks: Ranks, truths: Truths, start: Calibration) -> Calibration:
    """The most probable slope and offsets, under priors that are centred on `start`."""
    log_odds = _moved_log_odds(start, ranks)
    if mostly_graded(truths):
        slope, shifts = _fit_line(log_odds, truths)
        offsets = slope * np.array(start.offsets) + shifts
        return Calibration(slope * start.slope, tuple(offsets.tolist()))
    # A yes or no says nothing of the other boundaries. Moved along, they would invent grade 4s.
    old_slope, old_offset = start.referral
    column = [REFERRAL_RANK]
    slope, shifts = _fit_line(old_slope * log_odds[:, column] + old_offset, truths[:, column])
    referral = slope * old_slope, slope * old_offset + shifts.item()
    return Calibration(start.slope, start.offsets, referral=referral)


def _fit_line(
    log_odds: Float[np.ndarray, "n k"], truths: Float[np.ndarray, "n k"]
) -> tuple[float, Float[np.ndarray, " k"]]:
    """A logistic regression with one slope, and an offset for each column."""
    known, columns = ~np.isnan(truths), truths.shape[1]
    scores, targets = log_odds[known], truths[known]
    design = np.column_stack([scores, np.ones_like(scores), np.eye(columns)[np.nonzero(known)[1]]])
    variances = np.array(_PRIOR_DEVIATIONS[: 2 + columns]) ** 2

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        fitted, pull = scores + design @ change, change / variances
        loss = np.sum(np.logaddexp(0, fitted) - targets * fitted) + change @ pull / 2
        return loss, (special.expit(fitted) - targets) @ design + pull

    bounds = [(_FLATTEST - 1, None)] + [(None, None)] * (columns + 1)
    # The priors weigh little beside many labels, so the usual tolerance stops before they count.
    unchanged, options = np.zeros(len(bounds)), {"ftol": 1e-14}
    change = optimize.minimize(objective, unchanged, jac=True, bounds=bounds, options=options).x
    return 1 + float(change[0]), change[1] + change[2:]


def _log_odds(ranks: Ranks) -> Ranks:
    falling = -np.sort(-np.asarray(ranks, np.float64), axis=1)
    return special.logit(falling.clip(_SUREST, 1 - _SUREST))


def _moved_log_odds(calibration: Calibration, ranks: Ranks) -> Ranks:
    return calibration.slope * _log_odds(ranks) + np.array(calibration.offsets)
