"""What `predict` and `evaluate` say in words."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.grades import GRADE_NAMES
from drjax.report.run_text import run_summary
from drjax.report.sections import incomplete_notes
from drjax.report.sections_text import programme_tables
from drjax.report.text import wrapped
from drjax.scoring.units import Units

REASONS = {
    "missing": "No such file",
    "unreadable": "Cannot be read",
    "truncated": "The file ends early: copy it again",
    "too_large": "Too large to read",
    "too_small": "A thumbnail",
    "multiple_frames": "Holds several frames",
    "too_dark": "Too dark",
    "overexposed": "Overexposed",
    "not_colour": "Not in colour",
    "cut_short": "Part of the field is missing",
    "not_fundus": "No fundus photograph",
    "blurred": "Too blurred",
}


def referral_threshold(origin: Mapping[str, Any]) -> float:
    return origin.get("calibrated", {}).get("threshold", 0.5)


def model_notices(origin: Mapping[str, Any]) -> list[str]:
    notices = [
        "For research only. These grades are no diagnosis.",
        "Maculopathy and other diseases are not looked for.",
    ]
    if origin["synthetic"]:
        notices.append(
            "This model was trained on SYNTHETIC images. Its grades say nothing about real eyes."
        )
    if (threshold := referral_threshold(origin)) != 0.5:
        notices.append(
            f"This model refers from p_referable {threshold:.3g} up, so a referral need not go "
            "with a grade of 2 or more."
        )
    return notices


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{what}: {count:,}" for what, count in sorted(counts.items()) if count)


def refusals(rows: Predictions) -> Mapping[str, int]:
    return collections.Counter(rows.status[~rows.graded].tolist())


def grading_summary(
    rows: Predictions, passed_over: Mapping[str, int], origin: Mapping[str, Any]
) -> str:
    graded = rows.select(rows.graded)
    counts = np.bincount(graded.grade, minlength=len(GRADE_NAMES))
    lines = [f"Graded {len(graded):,} of {len(rows):,}. Referable: {graded.referred.sum():,}."]
    lines += [f"  {g} {name:<14}{counts[g]:>8,}" for g, name in enumerate(GRADE_NAMES)]
    if refused := counted(refusals(rows)):
        lines.append(f"Not graded ({refused}). Each needs a new photograph or a person's look.")
    if passed_over:
        lines.append(f"Passed over ({counted(passed_over)}).")
    return wrapped([*lines, *model_notices(origin)])


def patients_summary(patients: Units, photographs: int) -> str:
    table = patients.table
    noun = "patient visit" if any(table.text("visit")) else "patient"
    lines = [
        f"{noun.capitalize()}s referred: {table.referred.sum():,} of {len(table):,}. Of those, "
        f"{np.sum(~table.graded):,} have an eye with no gradable image.",
        *incomplete_notes(patients.caveats, noun),
    ]
    if absent := len(patients.of_row) - photographs:
        lines.append(f"Rows whose photograph was not given, each taken as missing: {absent:,}.")
    return wrapped(lines)


def evaluation_summary(metrics: Mapping[str, Any]) -> str:
    (figures,) = metrics["sets"].values()
    seen = figures["seen"]
    images = next(stage["n"] for stage in figures["flow"] if stage["stage"] == "images")
    lines = [
        f"Of these {images:,} images, the model trained on {seen['trained_on']:,} and was "
        f"tuned on {seen['tuned_on']:,}, copies included."
    ]
    if figures["role"] == "tuning":
        lines.append("Tuning and calibration images flatter a model. Evaluate on other patients.")
    head = f"{wrapped(lines)}\n\n{run_summary(metrics)}"
    return "\n\n".join([head, programme_tables(figures), wrapped(model_notices(metrics))])
