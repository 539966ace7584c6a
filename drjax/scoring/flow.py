"""From the images given to the units scored, with every exclusion."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.scoring.results import HumanUngradable, Stage
from drjax.scoring.units import IMAGE, Units, unread


def flow(units: Units, unit: str, noun: str) -> tuple[Stage, ...]:
    table, images = units.table, len(units.of_row)
    unreferenced = {
        "without a label": np.sum(~table.referenced & ~table.marked_ungradable),
        "ungradable to the human grader": table.marked_ungradable.sum(),
    }
    graded = int(np.sum(table.referenced & table.graded))
    if unit == IMAGE:
        refused = _prefixed("refused", refusal_reasons(table))
        return _stage("images", images, unreferenced | refused), _stage("images scored", graded, {})
    unseen = _prefixed(
        "with a file that was not read", refusal_reasons(table.select(unread(table)))
    )
    seen = table.select(~unread(table))
    referred = _prefixed("referred without a grade", refusal_reasons(seen))
    return (
        _stage("images", images, {f"joined to another of the same {noun}": images - len(table)}),
        _stage(f"{noun}s", len(table), unreferenced | unseen),
        _stage(f"{noun}s scored", int(seen.referenced.sum()), referred),
        _stage(f"{noun}s graded", graded, {}),
    )


def _stage(name: str, count: int, less: Mapping[str, Any]) -> Stage:
    return Stage(stage=name, n=count, less={why: int(n) for why, n in less.items() if n})


def _prefixed(prefix: str, reasons: Mapping[str, int]) -> dict[str, int]:
    return {f"{prefix}: {why}": n for why, n in reasons.items()}


def refusal_reasons(table: Predictions) -> dict[str, int]:
    """The statuses of the units that have a reference and no grade."""
    reasons = collections.Counter(table.status[table.referenced & ~table.graded].tolist())
    return dict(sorted(reasons.items()))


def human_ungradable(images: Predictions, units: Units) -> HumanUngradable:
    marked, left_out = images.select(images.marked_ungradable), units.table.marked_ungradable
    return HumanUngradable(
        n=len(marked),
        caught=int(np.sum(~marked.graded & ~unread(marked))),
        unread=int(unread(marked).sum()),
        referred=int(np.sum(marked.graded & marked.referred)),
        passed=int(np.sum(~marked.referred)),
        units=int(left_out.sum()),
        units_passed=int(np.sum(left_out & ~units.table.referred)),
    )
