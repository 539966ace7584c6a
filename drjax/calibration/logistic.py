"""Fits a calibration's slope and offsets by logistic regression on a model's log-odds."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import optimize, special

from drjax.grades import NUM_RANKS
from drjax.stats.calibration import Calibration, log_odds, referral_column

Probs = Float[np.ndarray, "n k"]  # P(grade > k), or one column for a yes-or-no model
Truths = Float[np.ndarray, "n k"]  # whether grade > k, as 1 or 0; NaN where unknown

_FLATTEST = 0.02  # a slope stays positive, so that calibrating never reorders two photographs
# Deviations of Gaussian priors: the slope's from 1, a shift of all boundaries, each one's own.
# They hold a fit on few labels together.
_PRIOR_DEVIATIONS = (1.0, 5.0, *[1.5] * NUM_RANKS)


def truths_of(labels: Int[np.ndarray, " n"], diseased: Bool[np.ndarray, " n"]) -> Truths:
    """A negative label has no grade, and tells only on which side of referral it lies."""
    truths = np.where(labels[:, None] < 0, np.nan, labels[:, None] > np.arange(NUM_RANKS))
    truths[:, referral_column(truths)] = diseased
    return truths


def mostly_graded(truths: Truths) -> bool:
    """Whether there are grades enough to say where the other boundaries lie."""
    known = ~np.isnan(truths)
    return truths.shape[1] > 1 and bool(2 * known.all(axis=1).sum() >= known.any(axis=1).sum())


def log_losses(probs: Probs, truths: Truths) -> Float[np.ndarray, " n"]:
    """Each row's log loss, summed over the boundaries whose truth is known."""
    scores = log_odds(probs)
    return np.nansum(np.logaddexp(0, scores) - truths * scores, axis=1)


def fit_calibration(probs: Probs, truths: Truths, start: Calibration) -> Calibration:
    """The most probable slope and offsets, under priors that are centred on `start`."""
    scores = log_odds(probs, start)
    if mostly_graded(truths):
        slope, shifts = _fit_line(scores, truths)
        offsets = slope * np.array(start.offsets) + shifts
        return Calibration(slope * start.slope, tuple(offsets.tolist()), cutpoints=start.cutpoints)
    # A yes or no says nothing of the other boundaries. Moved along, they would invent grade 4s.
    old_slope, old_offset = start.referral
    column = [referral_column(probs)]
    slope, shifts = _fit_line(old_slope * scores[:, column] + old_offset, truths[:, column])
    referral = slope * old_slope, slope * old_offset + shifts.item()
    return start._replace(referral=referral)


def _fit_line(
    all_scores: Float[np.ndarray, "n k"], truths: Truths
) -> tuple[float, Float[np.ndarray, " k"]]:
    """A logistic regression with one slope, and an offset for each column."""
    known, columns = ~np.isnan(truths), truths.shape[1]
    scores, targets = all_scores[known], truths[known]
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
