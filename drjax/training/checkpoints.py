"""Keeps the latest state and the best one, each with the run's progress up to it."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from drjax.errors import UserError
from drjax.runtime.devices import to_host
from drjax.training.packing import unpack
from drjax.training.progress import Plan, Progress, diverged
from drjax.training.step import TrainState

_PARTS = ("step", "key", "variables", "optimizer", "average")  # TrainState's fields, on disk


@dataclasses.dataclass
class _LatestAndBest:
    best_step: int | None = None

    def should_preserve(self, checkpoints: Any, *, context: Any) -> list[bool]:
        latest = max((checkpoint.step for checkpoint in checkpoints), default=None)
        return [checkpoint.step in (latest, self.best_step) for checkpoint in checkpoints]


class Checkpoints:
    """Saves in the background. An older checkpoint goes only once the new one is whole."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan, self._keep = folder.resolve(), plan, _LatestAndBest()
        options = ocp.CheckpointManagerOptions(
            preservation_policy=self._keep, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._manager.close()  # waits for a save in progress

    def latest_or(self, first: TrainState) -> tuple[TrainState, Progress]:
        """The latest checkpoint, or if there is none, `first` with no progress."""
        step = self._manager.latest_step()
        return (first, Progress()) if step is None else self.restore(step, like=first)

    def wait(self) -> None:
        self._manager.wait_until_finished()

    def save(self, state: TrainState, progress: Progress) -> None:
        """Raises UserError, and saves nothing, if the state is not finite."""
        state = to_host(state)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
            raise diverged(f"The weights are not finite after step {progress.step}")
        self.wait()
        if progress.history:
            self._keep.best_step = self._plan.best_epoch(progress.history)["step"]
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_parts(unpack(state))),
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
                "Restore it from a backup, or start afresh in another `workdir`."
            ) from error
        parts = map(restored["state"].get, _PARTS)
        return TrainState._make(parts), Progress(**restored["progress"])


def _parts(state: TrainState) -> dict[str, Any]:
    """A part that a run does without has no place in its checkpoints."""
    return {name: part for name, part in zip(_PARTS, state, strict=True) if part is not None}
