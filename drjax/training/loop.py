"""Epochs of steps, with validation after each and checkpoints between."""

import collections
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Generator

import jax
import numpy as np

from drjax.model.grader import Variables
from drjax.runtime.devices import Pmapped, calls_ahead, replicate
from drjax.stats.metrics import quadratic_kappa
from drjax.training.checkpoints import Checkpoints, Epoch, Progress
from drjax.training.interruptions import Request, Requests
from drjax.training.monitor import Monitor
from drjax.training.step import Batch, Summary, TrainState


@dataclasses.dataclass(frozen=True)
class Loop:
    step: Pmapped  # `train_step`
    batches: Callable[[int, int], Generator[Batch, None, None]]  # from one step up to another
    checkpoints: Checkpoints
    monitor: Monitor
    requests: Requests


def fit(
    loop: Loop,
    state: TrainState,
    progress: Progress,
    *,
    epochs: int,
    steps_per_epoch: int,
    validate: Callable[[Variables], float],  # gives QWK
    record: Callable[[list[Epoch]], None],  # takes the history as each epoch ends
) -> list[Epoch]:
    """Trains on from `progress`, and returns every epoch's figures.

    Raises FloatingPointError on a non-finite loss, and KeyboardInterrupt once a stop is saved.
    """
    state = replicate(state)
    for number in range(len(progress.history) + 1, epochs + 1):
        end = number * steps_per_epoch
        if progress.step < end:
            with loop.requests.signals_held():
                state = train_until(loop, state, progress, end)
        # The state was saved first, so a stop in a long validation loses nothing.
        epoch = _figures(progress, number, steps_per_epoch, validate(state.eval_variables))
        progress = Progress(progress.step, [*progress.history, epoch])
        record(progress.history)
        loop.monitor.epoch(epoch)
    return progress.history


def train_until(loop: Loop, state: TrainState, progress: Progress, end: int) -> TrainState:
    """Steps up to `end` and saves there. Keeps `progress` up to date."""
    running: collections.deque[Summary] = collections.deque()
    started = time.monotonic() - progress.seconds

    def catch_up(leave: int) -> int:
        request = 0
        while len(running) > leave:
            summary = jax.device_get(running.popleft())
            _count(progress, summary)
            progress.seconds = time.monotonic() - started
            loop.monitor.step(progress.step, float(summary.loss))
            request = max(request, int(summary.request))
        return request

    with contextlib.closing(loop.batches(progress.step, end)) as batches:
        for step, batch in enumerate(batches, progress.step + 1):
            if step == end:
                loop.monitor.views(batch["views"], step)
            ours = np.full(len(batch["label"]), loop.requests.current, np.int32)
            state, summary = loop.step(state, {**batch, "request": ours})
            running.append(summary)
            request = catch_up(leave=calls_ahead())
            if request or step == end:
                request = max(request, catch_up(leave=0))
                loop.checkpoints.save(state, progress)
                loop.requests.saved()
            if request == Request.SAVE_AND_STOP:
                loop.checkpoints.wait()  # while a second Ctrl-C cannot break in
                raise KeyboardInterrupt
    return state


def _count(progress: Progress, summary: Summary) -> None:
    progress.step += 1
    if not math.isfinite(summary.loss):
        raise FloatingPointError(f"The loss is {summary.loss} at step {progress.step}")
    progress.loss_total += float(summary.loss)
    progress.confusion = np.add(progress.confusion, summary.confusion).tolist()


def _figures(progress: Progress, number: int, steps: int, validation_qwk: float) -> Epoch:
    confusion = np.array(progress.confusion)
    pairs = np.indices(confusion.shape).reshape(2, -1)
    train_qwk = float(quadratic_kappa(*pairs.repeat(confusion.ravel(), axis=1)))
    return {
        "epoch": number,
        "step": progress.step,
        "loss": progress.loss_total / steps,
        "train_qwk": train_qwk if math.isfinite(train_qwk) else None,
        "validation_qwk": validation_qwk if math.isfinite(validation_qwk) else None,
        "seconds": round(progress.seconds, 2),
        "images_per_second": round(int(confusion.sum()) / progress.seconds, 2),
    }
