"""From the images given to the units scored, with every exclusion."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.scoring.units import IMAGE, Units

# These say nothing of the photograph's quality.
_UNREAD = ("missing", "unreadable", "truncated", "too_large", "multiple_frames")


def stage(name: str, count: int, less: Mapping[str, int]) -> dict[str, Any]:
    """The next stage's `n` is this one's, less all that `less` counts."""
    return {"stage": name, "n": count, "less": {why: int(n) for why, n in less.items() if n}}


def flow(units: Units, unit: str, noun: str) -> list[dict[str, Any]]:
    table, images = units.table, len(units.of_row)
    unreferenced = {
        "without a label": np.sum(~table.referenced & ~table.marked_ungradable),
        "ungradable to the human grader": table.marked_ungradable.sum(),
    }
    refused, graded = refusal_reasons(table), int(np.sum(table.referenced & table.graded))
    if unit == IMAGE:
        less = unreferenced | {f"refused: {why}": n for why, n in refused.items()}
        return [stage("images", images, less), stage("images scored", graded, {})]
    less = {f"referred without a grade: {why}": n for why, n in refused.items()}
    return [
        stage("images", images, {f"joined to another of the same {noun}": images - len(table)}),
        stage(f"{noun}s", len(table), unreferenced),
        stage(f"{noun}s scored", int(table.referenced.sum()), less),
        stage(f"{noun}s graded", graded, {}),
    ]


def refusal_reasons(table: Predictions) -> dict[str, int]:
    """Among the units that have a reference."""
    reasons = collections.Counter(table.status[table.referenced & ~table.graded].tolist())
    return dict(sorted(reasons.items()))


def human_ungradable(images: Predictions, units: Units) -> dict[str, int]:
    """What became of the images that the human grader could not grade, and of their units."""
    marked = images.select(images.marked_ungradable)
    unread = np.array([status in _UNREAD for status in marked.status.tolist()], bool)
    left_out = units.table.marked_ungradable
    return {
        "n": len(marked),
        "caught": int(np.sum(~marked.graded & ~unread)),
        "unread": int(unread.sum()),
        "referred": int(np.sum(marked.graded & marked.referred)),
        "passed": int(np.sum(~marked.referred)),
        "units": int(left_out.sum()),
        "units_passed": int(np.sum(left_out & ~units.table.referred)),
    }
