"""What `calibrate` says in words."""

from collections.abc import Collection, Iterator

from drjax.report.review_text import model_notices
from drjax.report.scores import scores_summary
from drjax.report.text import counts_text, wrapped
from drjax.scoring.calibration_result import CalibrationResult
from drjax.stats.thresholds import Target

_CHANGES = {
    "unchanged": "The grades and probabilities stay as they were, since no refit of them clearly "
    "beat the model on held-out patients.",
    "boundaries": "The grade boundaries and probabilities were refitted, which beat the model as "
    "it was on held-out patients. Refitting the whole head did no better.",
    "head": "The whole head was refitted, which beat smaller changes on held-out patients.",
}


def calibration_summary(result: CalibrationResult, tasks: Collection[str]) -> str:
    """`tasks` names the model's further tasks."""
    source = result.before.patient_source
    found = [
        f"The sample has {result.model['calibrated']['images']:,} images of {result.patients:,} "
        "patients" + (f", known from {source}." if source else ".")
    ]
    if left_out := counts_text(result.left_out):
        found.append(f"Left out ({left_out}).")
    found += [_change(result), *_threshold(result), *_costs(result)]
    table = scores_summary({"before": result.before, "after": result.after})
    notes = [*_notes(result), *model_notices(result.model, tasks)]
    return f"{wrapped(found)}\n\n{table}\n{wrapped(notes)}"


def _change(result: CalibrationResult) -> str:
    change = result.model["calibrated"]["change"]
    if not result.changed:
        return (
            "Nothing beat the model as it is on held-out patients, so it is unchanged: its grades, "
            "probabilities and referrals stay as they were."
        )
    if change != "boundaries" or result.graded:
        return _CHANGES[change]
    refitted = (
        "The chance of referable disease was refitted, which was a gain on held-out patients."
    )
    return (
        f"{refitted} The sample says only yes or no, so any grades on each side of referral keep "
        "the model's proportions, and were not checked."
    )


def _threshold(result: CalibrationResult) -> Iterator[str]:
    how = result.model["calibrated"]
    rule = f"The threshold stays at {how['threshold']:.3g}"
    if how["threshold"] != result.threshold_before:
        scale = "" if how["change"] == "unchanged" else " on the new probabilities"
        rule = (
            f"The threshold was {result.threshold_before:.3g} and is {how['threshold']:.3g}{scale}"
        )
    if how["target"] is None:
        yield f"{rule}."
        return
    target = Target(*how["target"].values())
    if how["target_proved"]:
        about = "about " if how["change"] == "head" else ""  # the bound is of the folds' heads
        yield (
            f"{rule}, which gives a {target.metric} of at least {target.value:.1%} by "
            f"{how['unit']} with {about}{target.confidence:.1%} confidence, on patients like these."
        )
        return
    yield f"{rule}. The sample does not prove a {target} there."
    yield how["shortfall"] or (
        "A threshold that proves it was no clear gain on held-out patients, for the false alarms "
        f"that it adds. To set it all the same, ask for `{target.metric}={target.value:g}`."
    )


def _costs(result: CalibrationResult) -> Iterator[str]:
    for metric, cost in (
        ("sensitivity", "misses more"),
        ("specificity", "raises more false alarms"),
    ):
        before, after = (score.headline[metric].value for score in (result.before, result.after))
        if after < before:
            yield f"THE COST: it {cost}. Its {metric} goes from {before:.3f} to {after:.3f}."


def _notes(result: CalibrationResult) -> Iterator[str]:
    if result.changed:
        yield "Each patient's answer after is from a fit and a threshold made on other patients."
    if result.tuned_on:
        yield (
            f"The patients of {result.tuned_on:,} of these images were in the model's validation "
            "set already, so both columns flatter it a little."
        )
    if result.without_patient:
        yield (
            f"{result.without_patient:,} images name no patient, and count as one each. If some "
            "are two eyes of one person, the threshold's confidence is overstated. Add a patient "
            "column."
        )
