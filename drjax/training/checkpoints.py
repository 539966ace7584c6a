"""Keeps the latest state and the best one, each with the run's progress up to it."""

import dataclasses
import math
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from drjax.errors import UserError
from drjax.grades import NUM_GRADES
from drjax.runtime.devices import to_host
from drjax.training.step import TrainState

Epoch = dict[str, Any]  # a row of history.csv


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


def best_epoch(history: list[Epoch]) -> Epoch:
    """The first epoch with the highest validation QWK. An undefined QWK is the lowest."""
    return max(history, key=lambda e: -math.inf if (q := e["validation_qwk"]) is None else q)


@dataclasses.dataclass
class _LatestAndBest:
    best_step: int | None = None

    def should_preserve(self, checkpoints: Any, *, context: Any) -> list[bool]:
        latest = max((checkpoint.step for checkpoint in checkpoints), default=None)
        return [checkpoint.step in (latest, self.best_step) for checkpoint in checkpoints]


class Checkpoints:
    """Saves in the background. An older checkpoint goes only once the new one is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._keep = folder.resolve(), _LatestAndBest()
        options = ocp.CheckpointManagerOptions(
            preservation_policy=self._keep, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._manager.close()  # waits for a save in progress

    @property
    def latest_step(self) -> int | None:
        return self._manager.latest_step()

    def wait(self) -> None:
        self._manager.wait_until_finished()

    def save(self, state: TrainState, progress: Progress) -> None:
        """Raises FloatingPointError, and saves nothing, if the state is not finite."""
        state = to_host(state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
            raise FloatingPointError(f"The weights are not finite after step {progress.step}")
        self.wait()
        self._keep.best_step = best_epoch(progress.history)["step"] if progress.history else None
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_parts(state)),
            progress=ocp.args.JsonSave(dataclasses.asdict(progress)),
        )
        self._manager.save(progress.step, args=items, force=True)

    def restore(self, step: int, like: TrainState) -> tuple[TrainState, Progress]:
        """Restores onto the host, so the devices that saved it do not matter."""
        self.wait()
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(_parts(to_host(like))), progress=ocp.args.JsonRestore()
        )
        try:
            restored = self._manager.restore(step, args=items)
        except Exception as error:  # Orbax passes on whatever its storage raised
            raise UserError(
                f"The checkpoint {self._folder / str(step)} is damaged ({type(error).__name__}). "
                "Restore it from a backup, or start afresh in another --workdir."
            ) from error
        return TrainState(**restored["state"]), Progress(**restored["progress"])


def _parts(state: TrainState) -> dict[str, Any]:
    """A part that a run does without has no place in its checkpoints."""
    return {name: part for name, part in state._asdict().items() if part is not None}
