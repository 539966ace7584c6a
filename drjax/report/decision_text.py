"""How a model comes to its grades and referrals, in words. It is light enough for `predict`."""

from collections.abc import Mapping
from typing import Any

from drjax.grades import REFERABLE_GRADE
from drjax.stats.calibration import DEFAULT_THRESHOLD

_FITTED = {
    "boundaries": (
        "refitted the grade boundaries, which rescales the probabilities and changes no weight of "
        "the network"
    ),
    "head": "retrained the head (the network's last layers), and then rescaled its probabilities",
}


def given_threshold_note(threshold: float) -> str:
    return (
        f"Images are referred from p_referable {threshold} up, the threshold that was given. If "
        "you chose that threshold by looking at this set, these metrics are optimistic."
    )


def calibration_notes(origin: Mapping[str, Any], shareable: bool = False) -> list[str]:
    """Exactly what a calibration fitted. A target that was not proved must not pass in silence.

    A model records only its latest calibration. The reason why a target was not proved may name a
    site, so a page for sharing leaves it out.
    """
    given = [given_threshold_note(origin["threshold"])] if "threshold" in origin else []
    if (how := origin.get("calibrated")) is None:
        how = {"threshold": DEFAULT_THRESHOLD}
        notes = ["The model was not calibrated, so its probabilities are the network's own."]
    elif how["change"] == "unchanged":
        notes = ["When this model was made, calibration left the probabilities as they were."]
    else:
        notes = [f"The model's latest calibration {_FITTED[how['change']]}."]
    if cutpoints := how.get("cutpoints"):
        listed = ", ".join(f"{cutpoint:g}" for cutpoint in cutpoints)
        notes.append(
            "The grades come from fitted cutpoints: the grade goes up by one where the expected "
            f"grade reaches each of {listed}."
        )
    source = "the default" if how["threshold"] == DEFAULT_THRESHOLD else "which was fitted"
    whose = "Its own" if given else "The"
    notes.append(f"{whose} referral threshold is {how['threshold']:.3g}, {source}.")
    if (target := how.get("target")) and not how.get("target_proved", True):
        wanted = f"{target['figure']} of {target['value']:.1%}"
        why = "" if shareable else how["shortfall"]
        notes.append(f"THE TARGET IS NOT PROVED: the calibration could not show a {wanted}. {why}")
    return [" ".join(notes).rstrip(), *given]


def disagreement(grade: int, referable: bool, p_referable: float, threshold: float) -> str:
    """Why one graded photograph's referral does not follow its grade, or "" if it does."""
    if grade < 0 or referable == (grade >= REFERABLE_GRADE):
        return ""
    chance = f"its probability of referable disease, {p_referable:.3g},"
    if referable:
        low = ", which is set low to miss fewer cases" if threshold < DEFAULT_THRESHOLD else ""
        return (
            f"Referred although its grade is {grade}: {chance} reaches the threshold of "
            f"{threshold:.3g}{low}."
        )
    return (
        f"Not referred although its grade is {grade}: {chance} is under the threshold of "
        f"{threshold:.3g}."
    )
