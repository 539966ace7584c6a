"""An epoch of steps, with checkpoints between them."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Generator, Iterator

import jax
import numpy as np

from drjax.model.grader import Variables
from drjax.runtime.devices import Pmapped, calls_ahead, on_accelerator, replicate, to_host
from drjax.training.checkpoints import Checkpoints
from drjax.training.interruptions import Request, Requests
from drjax.training.monitor import Monitor
from drjax.training.packing import unpack
from drjax.training.progress import Progress
from drjax.training.recipe import Recipe
from drjax.training.step import Batch, StepMetrics, TrainState, pack_state, train_step


@dataclasses.dataclass(frozen=True)
class Loop:
    step: Callable[[TrainState, Batch], tuple[TrainState, StepMetrics]]
    batches: Callable[[int, int], Generator[Batch, None, None]]  # from one step up to another
    checkpoints: Checkpoints
    monitor: Monitor
    requests: Requests


def compile_step(recipe: Recipe) -> Pmapped:
    return Pmapped(functools.partial(train_step, recipe), donate=True)


def onto_devices(recipe: Recipe, state: TrainState) -> TrainState:
    """The state in the form that this machine steps fastest, on every device."""
    return replicate(pack_state(recipe, to_host(state)) if on_accelerator() else state)


def eval_variables(state: TrainState) -> Variables:
    """A plain copy on the host, of a state in either form."""
    return unpack(to_host(state.eval_variables))


def train_epoch(loop: Loop, state: TrainState, progress: Progress, end: int) -> TrainState:
    """Steps up to step `end`, and saves there. Keeps `progress` up to date.

    Raises UserError on a non-finite loss, and KeyboardInterrupt once a stop is saved.
    """
    running: list[StepMetrics] = []
    started, ahead = time.perf_counter() - progress.seconds, calls_ahead()

    def catch_up(leave: int) -> int:
        ended = jax.device_get(running[: len(running) - leave])
        del running[: len(ended)]
        progress.seconds = time.perf_counter() - started
        for metrics in ended:
            progress.count(metrics)
            loop.monitor.step(progress, metrics)
        return max((int(metrics.request) for metrics in ended), default=Request.CARRY_ON)

    with loop.requests.signals_held(), contextlib.closing(loop.batches(progress.step, end)) as made:
        for step, batch in enumerate(_timed(made, progress), progress.step + 1):
            loop.monitor.views(batch["views"], step)
            ours = np.full(len(batch["label"]), loop.requests.current, np.int32)
            state, metrics = loop.step(state, {**batch, "request": ours})
            running.append(metrics)
            # Several steps are read at once: each wait lets the loader's threads cut in.
            request = catch_up(leave=ahead) if len(running) >= 2 * ahead else Request.CARRY_ON
            if request or step == end:
                request = max(request, catch_up(leave=0))
                loop.checkpoints.save(state, progress)
                loop.requests.saved()
            if request == Request.SAVE_AND_STOP:
                loop.checkpoints.wait()  # while a second Ctrl-C cannot break in
                raise KeyboardInterrupt
    return state


def _timed(batches: Iterator[Batch], progress: Progress) -> Iterator[Batch]:
    asked = time.perf_counter()
    for batch in batches:
        progress.data_seconds += time.perf_counter() - asked
        yield batch
        asked = time.perf_counter()
