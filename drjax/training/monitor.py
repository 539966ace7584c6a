"""Shows a run as it goes: in the terminal and in TensorBoard."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import jax
import numpy as np
from jaxtyping import UInt8
from tqdm import tqdm

from drjax.training.board import Board
from drjax.training.checkpoints import Epoch

_PROFILE_AFTER = 5  # steps, to leave compiling and warming up out


class Monitor:
    """Only the first host shows anything."""

    def __init__(self, folder: Path, step: int, total_steps: int, profile_steps: int = 0) -> None:
        self._shown = jax.process_index() == 0
        self._folder, self._first_step, self._profile_steps = folder, step, profile_steps
        self._open, self._profile = contextlib.ExitStack(), contextlib.ExitStack()
        self._bar = self._open.enter_context(
            tqdm(
                desc="Training",
                total=total_steps,
                initial=step,
                unit="step",
                smoothing=0.05,
                dynamic_ncols=True,
                mininterval=0.2 if sys.stderr.isatty() else 30,  # a log file keeps every line
                maxinterval=30,
                disable=not self._shown,
            )
        )
        self._board = Board(folder if self._shown else None, first_step=step + 1)
        self._open.callback(self._board.close)
        self._open.push(self._profile)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def views(self, views: Sequence[UInt8[np.ndarray, "batch size size 3"]], step: int) -> None:
        for branch, images in enumerate(views):
            strip = np.concatenate(list(images[:8]), axis=1)
            self._board.image(f"views/{branch}", strip, step)

    def step(self, step: int, loss: float) -> None:
        self._board.scalar("train/step_loss", loss, step)
        if step == self._first_step + 1:
            self._bar.unpause()  # the time left should not count compiling
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        self._bar.update()
        if self._profile_steps and self._shown:
            if step == self._first_step + _PROFILE_AFTER:
                self._profile.enter_context(jax.profiler.trace(self._folder))
            elif step == self._first_step + _PROFILE_AFTER + self._profile_steps:
                self._profile.close()

    def epoch(self, epoch: Epoch) -> None:
        tags = {
            "train/loss": epoch["loss"],
            "train/qwk": epoch["train_qwk"],
            "validation/qwk": epoch["validation_qwk"],
            "train/images_per_second": epoch["images_per_second"],
        }
        for tag, value in tags.items():
            if value is not None:
                self._board.scalar(tag, value, epoch["step"])
        if self._shown:
            loss, train, validation, speed = (np.nan if v is None else v for v in tags.values())
            tqdm.write(
                f"Epoch {epoch['epoch']}: loss {loss:.3f}, training QWK {train:.3f}, "
                f"validation QWK {validation:.3f}, {speed:.1f} images/s"
            )
            sys.stdout.flush()
