"""How far a run has come, and which of its epochs is the best."""

import dataclasses
import math
from typing import Any

import numpy as np

from drjax.errors import UserError
from drjax.grades import NUM_GRADES
from drjax.stats.metrics import quadratic_kappa
from drjax.training.config import SELECTION_COLUMNS, ValidationConfig
from drjax.training.step import StepMetrics

Epoch = dict[str, Any]  # a row of history.csv, with None for an undefined metric


def diverged(symptom: str) -> UserError:
    return UserError(
        f"{symptom}, so the run stops. The training has diverged. Its earlier checkpoints are "
        "unchanged. Try a lower `config.learning_rate`, or `config.optimizer.clip_norm=1`, in "
        "another `workdir`."
    )


@dataclasses.dataclass(frozen=True)
class Plan:
    """How long a run trains, and which epoch it keeps."""

    epochs: int
    steps_per_epoch: int
    batch_size: int
    validation: ValidationConfig = dataclasses.field(default_factory=ValidationConfig)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def best_epoch(self, history: list[Epoch]) -> Epoch:
        """The first epoch with the highest metric. An undefined one is the lowest."""
        column = SELECTION_COLUMNS[self.validation.select_by]
        return max(history, key=lambda epoch: -math.inf if (x := epoch[column]) is None else x)

    def is_over(self, history: list[Epoch]) -> bool:
        """Whether the last epoch has ended, or patience has."""
        waited = len(history) - self.best_epoch(history)["epoch"] if history else 0
        return len(history) >= self.epochs or 0 < self.validation.patience <= waited


@dataclasses.dataclass
class Progress:
    """The epochs that have ended, and the running totals of the one that has not."""

    step: int = 0
    history: list[Epoch] = dataclasses.field(default_factory=list)
    loss_total: float = 0.0
    confusion: list[list[int]] = dataclasses.field(
        default_factory=lambda: np.zeros((NUM_GRADES, NUM_GRADES), int).tolist()
    )
    seconds: float = 0.0
    data_seconds: float = 0.0  # those of `seconds` that were spent waiting for a batch

    def count(self, metrics: StepMetrics) -> None:
        """Adds one step. Raises UserError if its loss is not finite."""
        self.step += 1
        if not math.isfinite(metrics.loss):
            raise diverged(f"The loss is {metrics.loss} at step {self.step}")
        self.loss_total += float(metrics.loss)
        self.confusion = np.add(self.confusion, metrics.confusion).tolist()

    def next_epoch(self, plan: Plan, validation: dict[str, float]) -> "Progress":
        """Closes the running epoch, given the `validation_` columns of its row."""
        confusion = np.array(self.confusion)
        labels, grades = np.indices(confusion.shape).reshape(2, -1)
        row = {
            "epoch": len(self.history) + 1,
            "step": self.step,
            "loss": self.loss_total / plan.steps_per_epoch,
            "train_qwk": float(quadratic_kappa(labels, grades, weights=confusion.ravel())),
            "validation_qwk": validation["validation_qwk"],
            "seconds": round(self.seconds, 2),
            "images_per_second": round(plan.steps_per_epoch * plan.batch_size / self.seconds, 2),
            **validation,
        }
        epoch = {column: value if math.isfinite(value) else None for column, value in row.items()}
        return Progress(self.step, [*self.history, epoch])
