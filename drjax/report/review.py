"""The page on which a person reviews graded photographs, highest risk first."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from drjax.data.predictions import Predictions
from drjax.grades import REFERABLE_GRADE
from drjax.report.decision_text import disagreement
from drjax.report.page import write_page
from drjax.report.review_text import (
    counted,
    findings,
    findings_text,
    model_notices,
    referral_threshold,
    refusals,
    task_name,
)
from drjax.stats.calibration import DEFAULT_THRESHOLD
from drjax.status import Status

_TITLE = "Photographs to review"
# These bound the page's size. The table holds every row.
PICTURED_REFUSALS, PICTURED_GRADES, LISTED = 24, 100, 2000

_GLOW = np.array([0, 255, 255], np.float32)  # cyan: no retina or lesion has it

Picture = UInt8[np.ndarray, "h w 3"]
Evidence = Float[np.ndarray, "h w"]
Explain = Callable[[list[int]], Iterator[tuple[Picture | None, Sequence[Evidence]]]]


def write_review(
    path: Path,
    rows: Predictions,
    explain: Explain,
    passed_over: Mapping[str, int],
    origin: Mapping[str, Any],
    branches: Sequence[str],
) -> None:
    """`explain` yields the photograph and each branch's map for the rows that it is given."""
    refused, graded = np.flatnonzero(~rows.graded), _by_risk(rows)
    pictured = [*refused[:PICTURED_REFUSALS], *graded[:PICTURED_GRADES]]
    # Drawn as the page is written, so that only a batch of pictures is in memory.
    cards = (
        rows.row(row) | {"photograph": photograph, "maps": _maps(photograph, evidence, branches)}
        for row, (photograph, evidence) in zip(pictured, explain(pictured), strict=True)
    )
    write_page(
        path,
        "review.html",
        title=_TITLE,
        origin=origin,
        notices=model_notices(origin, rows.tasks),
        reasons={status.value: status.advice for status in Status},
        threshold=referral_threshold(origin),
        disagreement=disagreement,
        has_grades=rows.p_grade is not None,
        tasks={task: task_name(task) for task in rows.tasks},
        findings=findings_text(findings(rows), rows.referred, "Photographs"),
        referable=int(rows.referred[graded].sum()),
        by_grade=referral_threshold(origin) == DEFAULT_THRESHOLD
        and np.array_equal(rows.referred[graded], rows.grade[graded] >= REFERABLE_GRADE),
        refusals=counted(refusals(rows.status.tolist())),
        passed_over=counted(passed_over),
        refused=_section(rows, refused, PICTURED_REFUSALS, cards),
        graded=_section(rows, graded, PICTURED_GRADES, cards),
    )


def _by_risk(rows: Predictions) -> np.ndarray:
    """The graded rows: those that are referable or have another finding, and then the rest."""
    flagged = np.any([rows.referred, *findings(rows).values()], axis=0)
    # The surest probabilities round to 1, and then the grade decides.
    order = np.lexsort((-rows.grade, -np.asarray(rows.p_referable), ~flagged))
    return order[rows.graded[order]]


def _section(
    rows: Predictions, order: np.ndarray, pictured: int, cards: Iterator[dict[str, Any]]
) -> dict[str, Any]:
    pictured = min(pictured, len(order))
    unlisted = order[pictured + LISTED :]
    return {
        "count": len(order),
        "pictured": pictured,
        "cards": itertools.islice(cards, pictured),
        "listed": [rows.row(row) for row in order[pictured : pictured + LISTED]],
        "unlisted": len(unlisted),
        "unlisted_referable": int(rows.referred[unlisted].sum()),
        "unlisted_findings": {
            task_name(task): int(found[unlisted].sum()) for task, found in findings(rows).items()
        },
    }


def _maps(
    photograph: Picture | None, evidence: Sequence[Evidence], branches: Sequence[str]
) -> list[dict[str, Any]]:
    if photograph is None or not evidence:
        return []
    # One scale for all, so that a branch which hardly counts stays faint.
    peak, total = np.max(evidence) or 1, np.sum(evidence) or 1
    return [
        {"branch": name, "picture": _overlaid(photograph, heat / peak), "share": heat.sum() / total}
        for name, heat in zip(branches, evidence, strict=True)
    ]


def _overlaid(photograph: Picture, strength: Evidence) -> Picture:
    """Thin enough for the lesions under it to show."""
    opacity = 0.45 * strength[..., None]
    picture = (photograph * (1 - opacity) + _GLOW * opacity).astype(np.uint8)
    outlines, _ = cv2.findContours(
        (strength > 0.5).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    cv2.drawContours(picture, outlines, -1, _GLOW.tolist(), 1, cv2.LINE_AA)
    return picture
