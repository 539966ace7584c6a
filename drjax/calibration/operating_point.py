"""Where to put the referral threshold, and whether a sample can bear it."""

import math

import numpy as np
from scipy import special

from drjax.calibration.cases import Risks, UnitRisks
from drjax.calibration.logistic import fit_calibration
from drjax.stats.calibration import Calibration, log_odds
from drjax.stats.thresholds import SENSITIVITY, SPECIFICITY, Target, threshold_for

# No threshold is chosen that may refer half of the healthy.
SPARES_THE_HEALTHY = Target(SPECIFICITY, 0.5, 0.99)
_LARGER_SAMPLES = np.geomspace(1.1, 100, 48)  # as multiples of the one in hand
_ALLOWANCE = 2  # a new sample of the size that would just do for this one fails every other time


def proving(target: Target, units: UnitRisks, times: float = 1.0) -> float:
    """The boldest threshold at which these units prove the target."""
    return threshold_for(target, *units.counted(target.metric), times)


def proves(threshold: float, target: Target, units: UnitRisks) -> bool:
    boldest = proving(target, units)
    return threshold <= boldest if target.metric == SENSITIVITY else threshold >= boldest


def equivalent(threshold: float, old: Risks, new: Risks) -> float:
    """The threshold on new risks that refers as many photographs as `threshold` on the old."""
    at, before, after = (log_odds(np.sort(x)[:, None])[:, 0] for x in ([threshold], old, new))
    if np.array_equal(before, after):
        return threshold
    return float(special.expit(np.interp(at, before, after)).item())


def towards(target: Target, threshold: float, units: UnitRisks) -> float:
    """Moves a threshold towards the one that proves a sensitivity, but never past the balance.

    At the balance, sensitivity plus specificity is highest. Past it, each case that is found costs
    a larger share of the healthy. On true probabilities it lies at the prevalence, which is far
    steadier than the best point of a small sample's ROC curve.
    """
    graded = np.isfinite(units.risks)
    diseased = units.diseased[graded, None].astype(float)
    slope, offset = fit_calibration(units.risks[graded, None], diseased, Calibration()).referral
    balance = special.expit((special.logit(diseased.mean()) - offset) / slope)
    lowest = min(threshold, proving(SPARES_THE_HEALTHY, units))
    return max(lowest, float(np.median([threshold, proving(target, units), balance])))


def shortfall(target: Target, units: UnitRisks, present: float) -> str:
    """Why no acceptable threshold proves the target on these units, or "" if one does.

    One that is no lower than the model's `present` threshold adds no referral. So it need only
    clear half of the sample's healthy, without proof that it will clear half of all.
    """
    if target.metric == SPECIFICITY:
        if proving(target, units) <= units.risks[np.isfinite(units.risks)].max():
            return ""
        return (
            f"No threshold gives a {target}: too many eyes that need no referral would be referred "
            "at any threshold, because the quality check refuses them or the model gives them its "
            "highest probability."
        )

    half = np.median(units.counted(SPECIFICITY)[0])

    def provable(times: float) -> bool:
        threshold = proving(target, units, times)
        return threshold > half and threshold >= min(
            present, proving(SPARES_THE_HEALTHY, units, times)
        )

    if provable(1):
        return ""
    unproved = (
        f"The sample cannot show a {target}, except at a threshold so low that it might refer half "
        "of the healthy patients."
    )
    if (times := next(filter(provable, _LARGER_SAMPLES), None)) is None:
        found = np.mean(units.counted(SENSITIVITY)[0] > half)
        return (
            f"{unproved} At the threshold that refers half of the healthy patients, the model "
            f"finds {found:.1%} of the referable cases. So if further patients are like these, no "
            "number of them will prove it."
        )
    times *= _ALLOWANCE
    referable, others = map(units.count_patients, (SENSITIVITY, SPECIFICITY))
    return (
        f"{unproved} Showing it needs about {math.ceil(times * referable):,} referable patients "
        f"and {math.ceil(times * others):,} others like these, and the sample has {referable:,} "
        f"and {others:,}."
    )
