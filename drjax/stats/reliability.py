"""Whether predicted probabilities are true: the calibration slope and intercept.

The intervals come from the sandwich variance over patients. It needs one fit, where a bootstrap
needs thousands, and it has no replicates that separate.

References:
    Bell and McCaffrey, "Bias reduction in standard errors for linear regression with multi-stage
    samples", Survey Methodology 28(2), 2002. The corrections here are simpler forms of theirs.
"""

import math

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, logit, stdtrit

from drjax.stats.intervals import TAIL, Interval
from drjax.stats.resampling import Patients

SUREST = 1e-6  # the log-odds of 0 and 1 are infinite, so probabilities stay this far from them
_MOST_LEVERAGE = 0.5
_UNDEFINED = Interval(math.nan, math.nan, math.nan)


def calibration_line(
    diseased: Bool[np.ndarray, " n"], p_referable: Float[np.ndarray, " n"], patients: Patients
) -> dict[str, Interval]:
    """The `slope` with its `joint_intercept`, and the `intercept` with the slope held at 1."""
    line = dict.fromkeys(("slope", "intercept", "joint_intercept"), _UNDEFINED)
    if diseased.all() or not diseased.any():
        return line
    logits = logit(np.clip(np.asarray(p_referable, float), SUREST, 1 - SUREST))
    design = np.stack([np.ones(len(logits)), logits], 1)
    (line["intercept"],) = _logistic_fit(diseased, design[:, :1], logits, patients)
    sick, healthy = logits[diseased], logits[~diseased]
    if sick.min() < healthy.max() and healthy.min() < sick.max():  # or no finite slope is best
        fit = _logistic_fit(diseased, design, 0 * logits, patients)
        line["joint_intercept"], line["slope"] = fit
    return line


def _logistic_fit(
    outcomes: Bool[np.ndarray, " n"],
    design: Float[np.ndarray, "n k"],
    offset: Float[np.ndarray, " n"],
    patients: Patients,
) -> list[Interval]:
    """Newton's method, with each step halved until it helps."""

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, (1 - 2 * outcomes) * (design @ weights + offset)).sum()

    weights = np.zeros(design.shape[1])
    for _ in range(100):
        fitted = expit(design @ weights + offset)
        inverse = np.linalg.pinv(design.T @ (design * (fitted * (1 - fitted))[:, None]))
        step, before = (outcomes - fitted) @ design @ inverse, loss(weights)
        while abs(step).max() > 1e-8 and loss(weights + step) >= before:
            step /= 2
        if abs(step).max() <= 1e-8:
            margins = _margins(design, design @ inverse, outcomes, fitted, patients).tolist()
            ends = zip(weights.tolist(), margins, strict=True)
            return [Interval(weight, weight - margin, weight + margin) for weight, margin in ends]
        weights = weights + step
    return [_UNDEFINED] * len(weights)


def _margins(
    design: Float[np.ndarray, "n k"],
    pull: Float[np.ndarray, "n k"],
    outcomes: Bool[np.ndarray, " n"],
    fitted: Float[np.ndarray, " n"],
    patients: Patients,
) -> Float[np.ndarray, " k"]:
    """Half of each interval. `pull` is how far a row's residual moves each weight."""
    if (count := len(patients.unknown)) < 2:
        return np.full(pull.shape[1], np.nan)
    spread = (fitted * (1 - fitted))[:, None]

    def by_patient(rows: np.ndarray) -> Float[np.ndarray, "k patients"]:
        return np.array([np.bincount(patients.of_row, column) for column in rows.T])

    # A patient with much leverage pulls the fit to themselves, which hides their residuals.
    leverage = by_patient(spread * design * pull).sum(0).clip(max=_MOST_LEVERAGE)
    influence, own = by_patient((outcomes - fitted)[:, None] * pull), by_patient(spread * pull**2)
    sandwich = influence**2 / (1 - leverage) @ patients.variances
    # Sure probabilities leave few patients to decide the fit, and so few degrees of freedom.
    deciding = own.sum(1) ** 2 / (own**2).sum(1)
    return np.fmax(
        stdtrit(deciding, 1 - TAIL) * np.sqrt(sandwich),
        # Where no case is wrong, the sandwich has no width. The fit's own variance has.
        stdtrit(count - 1, 1 - TAIL) * np.sqrt(own @ patients.variances),
    )
