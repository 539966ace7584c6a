"""What `predict` and `evaluate` say in words."""

import collections
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.grades import GRADE_NAMES
from drjax.report.run_text import run_summary
from drjax.report.text import WIDTH

REASONS = {
    "missing": "No such file",
    "unreadable": "Cannot be read",
    "truncated": "The file is cut short",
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


def model_notices(origin: Mapping[str, Any]) -> list[str]:
    notices = ["For research only. These grades are no diagnosis."]
    if origin["synthetic"]:
        notices.append(
            "This model was trained on SYNTHETIC images. Its grades say nothing about real eyes."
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
    return _wrapped([*lines, *model_notices(origin)])


def evaluation_summary(metrics: Mapping[str, Any]) -> str:
    (figures,) = metrics["sets"].values()
    seen = figures["seen"]
    lines = [
        f"Of these {figures['rows']:,} images, the model trained on {seen['trained_on']:,} and was "
        f"tuned on {seen['tuned_on']:,}, copies included."
    ]
    if left_out := counted(figures["left_out"]):
        lines.append(f"Left out ({left_out}).")
    return f"{run_summary(metrics)}\n{_wrapped([*lines, *model_notices(metrics)])}"


def _wrapped(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)
