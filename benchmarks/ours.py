"""The full model with random weights, set up as `drjax train` sets it up."""

import functools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from harness import Work
from workload import BATCH, photographs, random_batch

from drjax import base_config, tune_process
from drjax.data.cache.store import prepare
from drjax.data.loader import training_batches
from drjax.fundus.augment import Augmentation
from drjax.fundus.histogram import cumulative_histogram
from drjax.fundus.pipeline import Preprocessing
from drjax.inference.forward import compile_inference
from drjax.model.grader import Variables, init_grader
from drjax.runs.config import recipe_of, views_of
from drjax.runtime.devices import Pmapped, calls_ahead, loader_workers, replicate
from drjax.training.checkpoints import Checkpoints, Progress
from drjax.training.interruptions import Requests
from drjax.training.loop import Loop, train_until
from drjax.training.monitor import Monitor
from drjax.training.step import Batch, Recipe, Summary, TrainState, init_state, train_step


def _model(precision: str, layout: str) -> tuple[Recipe, Variables]:
    tune_process()
    config = base_config()
    config.precision, config.runtime.layout = precision, layout
    recipe, rng = recipe_of(config, steps=1), np.random.default_rng(0)

    def random(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        if leaf.ndim == 1:
            return rng.uniform(0.1, 1, leaf.shape).astype(np.float32)
        return rng.normal(0, leaf.shape[0] ** -0.5 / 3, leaf.shape).astype(np.float32)

    shapes = jax.eval_shape(lambda: init_grader(recipe.architecture, jax.random.key(0)))
    return recipe, jax.tree.map(random, shapes)


class _Training:
    def __init__(self, precision: str = "float32", layout: str = "auto") -> None:
        recipe, variables = _model(precision, layout)
        self.state = replicate(init_state(recipe, variables, jax.random.key(0)))
        self.step = Pmapped(functools.partial(train_step, recipe), donate=True)
        self._batch = random_batch() | {"request": np.zeros(BATCH, np.int32)}

    def bare_steps(self, count: int) -> None:
        for _ in range(count):
            self.state, summary = self.step(self.state, self._batch)
        jax.block_until_ready(self.state)
        assert np.isfinite(summary.loss)


def training(precision: str, layout: str) -> Work:
    return {"drjax": functools.partial(_Training(precision, layout).bare_steps, 1)}


def inference(precision: str, layout: str) -> Work:
    recipe, variables = _model(precision, layout)
    infer, variables = compile_inference(recipe.architecture, recipe.compute), replicate(variables)
    views = random_batch()["views"]
    return {"drjax": lambda: jax.block_until_ready(infer(variables, views))}


def _batches(workers: int) -> functools.partial[Iterator]:
    examples = photographs()
    crops = prepare(examples, 300)
    preprocessing = Preprocessing(views_of(base_config()), cumulative_histogram(crops[0]))
    labels = [example.label for example in examples]
    fixed = {"batch_size": BATCH, "seed": 0, "workers": workers}
    return functools.partial(
        training_batches, crops, labels, preprocessing, Augmentation(), **fixed
    )


def loading(steps: int) -> Work:
    tune_process()
    batches = _batches(workers=1)
    return {"drjax": lambda: sum(1 for _ in batches(start_step=0, end_step=steps))}


def epoch(steps: int) -> Work:
    """The training loop, with its loader, TensorBoard and checkpoint, against the steps alone."""
    model, batches = _Training(), _batches(loader_workers())
    model.bare_steps(3)
    # A CPU's speed drifts, so there a bare step follows each of the loop's, whose batch the loader
    # has replaced by then. Beside an accelerator that would hide a slow loader.
    between = 0 if calls_ahead() else 1
    bare_seconds = []

    def timed_bare_steps(count: int) -> None:
        started = time.perf_counter()
        model.bare_steps(count)
        bare_seconds.append(time.perf_counter() - started)

    def step(state: TrainState, batch: Batch) -> tuple[TrainState, Summary]:
        model.state, summary = model.step(state, batch)
        if between:
            timed_bare_steps(1)
        return model.state, summary

    def loader(first: int, end: int) -> Iterator[Batch]:
        return batches(start_step=first, end_step=end)

    def run() -> dict[str, float]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Checkpoints(Path(folder, "checkpoints")) as checkpoints,
            Monitor(Path(folder), 0, steps) as monitor,
        ):
            loop = Loop(step, loader, checkpoints, monitor, Requests(600))
            train_until(loop, model.state, Progress(), steps)
        if not between:
            timed_bare_steps(steps)
        return {"bare_steps_s": sum(bare_seconds)}

    return {"both": run}
