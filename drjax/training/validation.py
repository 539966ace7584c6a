"""The metrics of one epoch's validation: for each task, on all images and at each site."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from sklearn.metrics import roc_auc_score

from drjax.grades import NUM_GRADES
from drjax.stats.metrics import quadratic_kappa
from drjax.training.recipe import MAIN_TASK

ALL_SITES = ""
Loss = Callable[[str, Float[np.ndarray, "n logits"], Int[np.ndarray, " n"]], float]


class TaskOutputs(NamedTuple):
    """One head's outputs on every validation image, beside the labels."""

    labels: Int[np.ndarray, " n"]  # -1 where there is none
    answers: Int[np.ndarray, " n"]
    logits: Float[np.ndarray, "n logits"]
    probability: Float[np.ndarray, " n"]  # that the label is positive
    lowest_positive: int  # 2 for the grade, and 1 for yes or no


class TaskMetrics(NamedTuple):
    """Kappa and AUC are NaN where the labels are all alike."""

    loss: float
    qwk: float
    auc: float


@dataclasses.dataclass(frozen=True)
class Validation:
    outputs: Mapping[str, TaskOutputs]  # by task
    metrics: Mapping[tuple[str, str], TaskMetrics]  # by task and site
    gate: Float[np.ndarray, " n"] | None
    picture: Callable[[int], UInt8[np.ndarray, "size size 3"]]  # of a row

    def columns(self) -> dict[str, float]:
        """The main task's part of a row of history.csv. A site without a metric is left out."""
        pooled = self.metrics[MAIN_TASK, ALL_SITES]._asdict()
        sites = [m for (task, site), m in self.metrics.items() if task == MAIN_TASK and site]
        for name in ("qwk", "auc"):
            defined = [x for metrics in sites if math.isfinite(x := getattr(metrics, name))]
            pooled[f"site_{name}"] = sum(defined) / len(defined) if defined else math.nan
        return {f"validation_{name}": value for name, value in pooled.items()}


def task_metrics(
    outputs: Mapping[str, TaskOutputs], sites: Sequence[str], loss: Loss
) -> dict[tuple[str, str], TaskMetrics]:
    """By task and site, `ALL_SITES` first, wherever there is a label. `loss` must skip -1."""
    members = {ALL_SITES: np.ones(len(sites), bool)}
    members |= {site: np.array(sites) == site for site in sorted(set(sites))}
    metrics = {}
    for task, ours in outputs.items():
        for site, rows in members.items():
            if (rows := rows & (ours.labels >= 0)).any():
                mean_loss = float(loss(task, ours.logits, np.where(rows, ours.labels, -1)))
                metrics[task, site] = TaskMetrics(mean_loss, _kappa(ours, rows), _auc(ours, rows))
    return metrics


def _kappa(outputs: TaskOutputs, rows: Bool[np.ndarray, " n"]) -> float:
    # With one label it would be 0 or undefined, whatever the model says. NaN logits answer -1.
    if np.ptp(outputs.labels[rows]) == 0 or (outputs.answers[rows] < 0).any():
        return math.nan
    return float(quadratic_kappa(outputs.labels, outputs.answers, weights=rows))


def _auc(outputs: TaskOutputs, rows: Bool[np.ndarray, " n"]) -> float:
    positive, scores = outputs.labels[rows] >= outputs.lowest_positive, outputs.probability[rows]
    if positive.all() or not positive.any() or not np.isfinite(scores).all():
        return math.nan
    return float(roc_auc_score(positive, scores))


def confusion_counts(outputs: TaskOutputs) -> Int[np.ndarray, "labels answers"]:
    known = outputs.labels >= 0
    pairs = outputs.labels[known], outputs.answers[known]
    size = NUM_GRADES if outputs.lowest_positive > 1 else max(np.max(pairs, initial=1) + 1, 2)
    counts = np.zeros((size, size), int)
    np.add.at(counts, pairs, 1)
    return counts


def worst_mistakes(outputs: TaskOutputs, most: int) -> Int[np.ndarray, " mistakes"]:
    """The rows whose answer is furthest from the label, and of equal ones, the surest first."""
    distance = np.where(outputs.labels >= 0, abs(outputs.labels - outputs.answers), 0)
    sureness = abs(outputs.probability - (outputs.labels >= outputs.lowest_positive))
    return np.lexsort((-sureness, -distance))[: min(most, np.count_nonzero(distance))]
