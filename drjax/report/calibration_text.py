"""What `calibrate` says in words."""

from collections.abc import Collection, Iterator

from drjax.report.review_text import model_notices
from drjax.report.scores import scores_summary
from drjax.report.text import counts_text, wrapped
from drjax.scoring.calibration_result import CalibrationResult
from drjax.stats.thresholds import Target

_CHANGES = {
    "unchanged": (
        "The grades and probabilities stay as they were, since refitting them was not clearly "
        "better on held-out patients."
    ),
    "boundaries": (
        "The grade boundaries were refitted, which rescales the probabilities. That did better on "
        "held-out patients than the model as it was. Retraining the head was not clearly better "
        "still."
    ),
    "head": (
        "The head (the network's last layers) was retrained, which did better on held-out patients "
        "than any smaller change."
    ),
}


def calibration_summary(result: CalibrationResult, tasks: Collection[str]) -> str:
    """`tasks` names the model's further tasks."""
    source = result.before.patient_source
    found = [
        f"The sample has {result.model['calibrated']['images']:,} images of {result.patients:,} "
        "patients" + (f", known from {source}." if source else ".")
    ]
    if left_out := counts_text(result.left_out):
        found.append(f"Left out of the sample ({left_out}).")
    found += [_change(result), *_threshold(result), *_costs(result)]
    table = scores_summary({"before": result.before, "after": result.after})
    notes = [*_notes(result), *model_notices(result.model, tasks)]
    return f"{wrapped(found)}\n\n{table}\n{wrapped(notes)}"


def _change(result: CalibrationResult) -> str:
    change = result.model["calibrated"]["change"]
    if not result.changed:
        return (
            "No change was clearly better on held-out patients, so the model is unchanged: its "
            "grades, probabilities and referrals stay as they were."
        )
    if change != "boundaries" or result.graded:
        return _CHANGES[change]
    refitted = (
        "The probability of referable disease was refitted, which did better on held-out patients."
    )
    return (
        f"{refitted} Only referrals could be checked, because the labels or the model give only "
        "yes or no. Any grades were not checked, and those on each side of referral keep their "
        "relative probabilities."
    )


def _threshold(result: CalibrationResult) -> Iterator[str]:
    how = result.model["calibrated"]
    rule = f"The threshold stays at {how['threshold']:.3g}"
    if how["threshold"] != result.threshold_before:
        scale = "" if how["change"] == "unchanged" else " on the new probabilities"
        rule = (
            f"The threshold was {result.threshold_before:.3g}, and is now "
            f"{how['threshold']:.3g}{scale}"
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
    yield f"{rule}. At that threshold, the sample cannot show a {target}."
    yield how["shortfall"] or (
        "A threshold low enough to show it would add false referrals, and was not clearly better "
        f"on held-out patients. To set it anyway, give `{target.metric}={target.value:g}`."
    )


def _costs(result: CalibrationResult) -> Iterator[str]:
    for metric, cost in (
        ("sensitivity", "misses more cases"),
        ("specificity", "makes more false referrals"),
    ):
        before, after = (score.headline[metric].value for score in (result.before, result.after))
        if after < before:
            yield (
                f"THE COST: the calibrated model {cost}. Its {metric} goes from {before:.3f} to "
                f"{after:.3f}."
            )


def _notes(result: CalibrationResult) -> Iterator[str]:
    if result.changed:
        yield (
            "The 'after' column is cross-validated: each patient was graded by a calibration that "
            "was fitted on other patients."
        )
    if result.tuned_on:
        yield (
            f"The patients of {result.tuned_on:,} of these images were in the model's validation "
            "set already, so both columns are a little optimistic."
        )
    if result.without_patient:
        yield (
            f"{result.without_patient:,} images have no patient ID, so each counts as a separate "
            "patient. If some are two eyes of one person, the threshold's confidence is "
            "overstated. Add a patient column."
        )
