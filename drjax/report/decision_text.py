"""How a model comes to its grades and referrals, in words. It is light enough for `predict`."""

from collections.abc import Mapping
from typing import Any

from drjax.grades import REFERABLE_GRADE
from drjax.stats.calibration import DEFAULT_THRESHOLD


def given_threshold_note(threshold: float) -> str:
    return (
        f"Referrals are from p_referable {threshold} up, the threshold that was given. If this set "
        "helped to choose it, these metrics flatter the model."
    )


def calibration_notes(origin: Mapping[str, Any]) -> list[str]:
    """What a run's calibration did. A target that was not proved must not pass in silence."""
    given = [given_threshold_note(origin["threshold"])] if "threshold" in origin else []
    if (how := origin.get("calibrated")) is None:
        return given
    notes = [
        "The calibration left the probabilities as they were."
        if how["change"] == "unchanged"
        else "The calibration refitted the probabilities."
    ]
    if cutpoints := how.get("cutpoints"):
        listed = ", ".join(f"{cutpoint:g}" for cutpoint in cutpoints)
        notes.append(f"The grade rises where the expected grade reaches {listed}.")
    notes.append(f"{'Its own' if given else 'The'} referral threshold is {how['threshold']:.3g}.")
    if (target := how["target"]) and not how.get("target_proved", True):
        wanted = f"{target['figure']} of {target['value']:.1%}"
        notes.append(f"THE TARGET IS NOT PROVED: a {wanted}. {how['shortfall']}".rstrip())
    return [" ".join(notes), *given]


def disagreement(grade: int, referable: bool, p_referable: float, threshold: float) -> str:
    """Why one graded photograph's referral does not follow its grade, or "" if it does."""
    if grade < 0 or referable == (grade >= REFERABLE_GRADE):
        return ""
    chance = f"its chance of referable disease, {p_referable:.3g},"
    if referable:
        low = ", which is set low so that little is missed" if threshold < DEFAULT_THRESHOLD else ""
        return (
            f"Referred although its grade is {grade}: {chance} reaches the threshold of "
            f"{threshold:.3g}{low}."
        )
    return (
        f"Not referred although its grade is {grade}: {chance} is under the threshold of "
        f"{threshold:.3g}."
    )
