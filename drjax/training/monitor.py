"""Shows a run as it goes: in the terminal and in TensorBoard. Only the first host does."""

import contextlib
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import optax
from jaxtyping import UInt8
from tqdm import tqdm

from drjax.runtime.devices import is_first_host
from drjax.training.board import Board
from drjax.training.pictures import captioned_strip, confusion_picture
from drjax.training.progress import Epoch, Progress
from drjax.training.recipe import MAIN_TASK
from drjax.training.step import StepMetrics
from drjax.training.validation import ALL_SITES, Validation, confusion_counts, worst_mistakes

_PROFILE_AFTER = 5  # steps, to leave compiling and warming up out
_SHOWN_IMAGES = 8


def say(message: str) -> None:
    """Prints once, however many hosts there are, and above any progress bar."""
    if is_first_host():
        tqdm.write(message)
        sys.stdout.flush()


class Monitor:
    def __init__(
        self,
        folder: Path,
        step: int,
        total_steps: int,
        schedule: optax.ScalarOrSchedule = math.nan,
        hyperparameters: Mapping[str, Any] | None = None,
        profile_steps: int = 0,
    ) -> None:
        self._shown = is_first_host()
        self._folder, self._first_step, self._profile_steps = folder, step, profile_steps
        # All at once, so that no step waits for the device to work one out.
        rates = jax.jit(schedule)(np.arange(total_steps)) if callable(schedule) else schedule
        self._learning_rates = np.broadcast_to(rates, total_steps)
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
        self._board.hyperparameters(hyperparameters or {}, step=0)
        self._open.callback(self._board.close)
        self._open.push(self._profile)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def views(self, views: Sequence[UInt8[np.ndarray, "batch size size 3"]], step: int) -> None:
        """Shows the first batch of this process."""
        if step == self._first_step + 1:
            for branch, images in enumerate(views):
                self._board.image(f"views/{branch}", np.hstack(list(images[:_SHOWN_IMAGES])), step)

    def step(self, progress: Progress, metrics: StepMetrics) -> None:
        step = progress.step
        scalars = {
            "step_loss": metrics.loss,
            "learning_rate": self._learning_rates[step - 1],
            "gradient_norm": metrics.gradient_norm,
            "data_wait_share": progress.data_seconds / progress.seconds,
            **{f"step_loss/{task}": loss for task, loss in metrics.task_losses.items()},
        }
        self._board.scalars({f"train/{name}": float(x) for name, x in scalars.items()}, step)
        if step == self._first_step + 1:
            self._bar.unpause()  # the time left should not count compiling
        self._bar.set_postfix_str(f"loss={metrics.loss:.3f}", refresh=False)
        self._bar.update()
        if self._profile_steps and self._shown:
            if step == self._first_step + _PROFILE_AFTER:
                self._profile.enter_context(jax.profiler.trace(self._folder))
            elif step == self._first_step + _PROFILE_AFTER + self._profile_steps:
                self._profile.close()

    def epoch(self, epoch: Epoch, validation: Validation) -> None:
        if not self._shown:
            return
        step, row = epoch["step"], {k: math.nan if v is None else v for k, v in epoch.items()}
        lines = [
            f"Epoch {row['epoch']}: loss {row['loss']:.3f}, training QWK {row['train_qwk']:.3f}, "
            f"validation QWK {row['validation_qwk']:.3f} and AUC {row['validation_auc']:.3f}, "
            f"{row['images_per_second']:.1f} images/s"
        ]
        scalars = {f"train/{name}": row[name] for name in ("loss", "images_per_second")}
        scalars["train/qwk"] = row["train_qwk"]
        scalars |= {
            f"validation/{name}": row[f"validation_{name}"] for name in ("site_qwk", "site_auc")
        }
        several_sites = len({site for _, site in validation.metrics} - {ALL_SITES}) > 1
        for (task, site), metrics in validation.metrics.items():
            if site and not several_sites:
                continue
            scalars |= {_tag(task, name, site): x for name, x in metrics._asdict().items()}
            if name := " at ".join(filter(None, (task, site))):
                lines.append(f"  {name}: QWK {metrics.qwk:.3f}, AUC {metrics.auc:.3f}")
        say("\n".join(lines))
        self._board.scalars(scalars, step)
        self._pictures(validation, step)
        self._board.flush()

    def _pictures(self, validation: Validation, step: int) -> None:
        for task, outputs in validation.outputs.items():
            self._board.image(
                _tag(task, "confusion"), confusion_picture(confusion_counts(outputs)), step
            )
            if len(rows := worst_mistakes(outputs, _SHOWN_IMAGES)):
                captions = [f"label {outputs.labels[r]}, said {outputs.answers[r]}" for r in rows]
                strip = captioned_strip(list(map(validation.picture, rows)), captions)
                self._board.image(_tag(task, "worst_mistakes"), strip, step)
        if validation.gate is not None and np.isfinite(validation.gate).all():
            self._board.histogram("validation/gate", validation.gate, step)


def _tag(task: str, name: str, site: str = ALL_SITES) -> str:
    """Such as `validation/qwk`, or `validation_oedema/auc/messidor2`."""
    section = "validation" if task == MAIN_TASK else f"validation_{task}"
    return "/".join(filter(None, (section, name, site)))
