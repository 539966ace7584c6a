"""The published metrics (Hashmi, arXiv 2604.17341), and whether a run may stand beside them."""

import collections
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from drjax.config import base_config, flatten
from drjax.data.split_tables import SplitRow
from drjax.grades import NUM_GRADES

VALIDATION, TEST = "aptos2019_validation", "messidor2_test"
GAP = f"{VALIDATION} - {TEST}"

_GRADE_COUNTS = {
    ("aptos2019", "train"): [1444, 296, 799, 154, 236],
    ("aptos2019", "validation"): [361, 74, 200, 39, 59],
    ("messidor2", "train"): [711, 189, 243, 52, 25],
    ("messidor2", "test"): [306, 81, 104, 23, 10],
}
_MEMBERS = {  # of the split as we rebuild it: SHA-256 of the sorted stems, joined by newlines
    "validation": "e918d003d78f10ad338796a89dfd0c81732fda8faf83a0d447bcbda662c06b36",
    "test": "76a13d45d6be063d18dd28632acad633052b00b6767a6b068861191c54c406da",
}


def _metric(value: float, low: float | None = None, high: float | None = None) -> dict[str, Any]:
    return {"value": value, "low": low, "high": high}


_B0 = {
    "model.backbones": ("b0",),
    "model.fusion": "concat",
    "preprocessing.views": ("graham",),
    "preprocessing.sizes": (224,),
}
_FULL = {
    VALIDATION: {
        "qwk": _metric(0.882, 0.853, 0.906),
        "accuracy": _metric(0.806, 0.778, 0.835),
        "within_one": _metric(0.955),
        "sensitivity": _metric(0.879),
        "specificity": _metric(0.961),
    },
    TEST: {
        "qwk": _metric(0.679, 0.613, 0.735),
        "accuracy": _metric(0.613, 0.571, 0.655),
        "within_one": _metric(0.937),
        "sensitivity": _metric(0.620),
        "specificity": _metric(0.966),
    },
    GAP: {"qwk": _metric(0.202, 0.142, 0.273)},
}
# Each model of the paper: how it differs from the base config, and its metrics at seed 42.
_MODELS: list[tuple[dict[str, Any], dict[str, Any]]] = [
    ({}, _FULL),
    ({"model.fusion": "concat"}, {TEST: {"qwk": _metric(0.707)}}),
    (_B0, {TEST: {"qwk": _metric(0.667)}}),
    (_B0 | {"model.head": "softmax"}, {TEST: {"qwk": _metric(0.619)}}),
]


def published_metrics(config: Mapping[str, Any], rows: Sequence[SplitRow]) -> dict[str, Any]:
    """The paper's metrics by set, if this is one of its models on its split. Else empty."""
    base = flatten(base_config().to_dict())
    changes = {
        key: value
        for key, value in flatten(config).items()
        if value != base.get(key) and not key.startswith(("runtime.", "replicates"))
    }
    metrics = next((metrics for model, metrics in _MODELS if model == changes), {})
    return metrics if metrics and _is_the_papers_split(rows) else {}


def grade_counts(rows: Sequence[SplitRow]) -> dict[tuple[str, str], list[int]]:
    """The images of each grade, by set and split."""
    counts: dict[tuple[str, str], list[int]] = collections.defaultdict(lambda: [0] * NUM_GRADES)
    for row in rows:
        if row.label is not None:
            counts[row.dataset, row.split][row.label] += 1
    return dict(counts)


def _is_the_papers_split(rows: Sequence[SplitRow]) -> bool:
    def members(split: str) -> str:
        stems = sorted(PurePosixPath(row.image).stem for row in rows if row.split == split)
        return hashlib.sha256("\n".join(stems).encode()).hexdigest()

    return grade_counts(rows) == _GRADE_COUNTS and all(members(s) == _MEMBERS[s] for s in _MEMBERS)
