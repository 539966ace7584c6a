"""Graders with random weights, set up as `drjax train` sets them up."""

import dataclasses
import functools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from harness import Work
from workload import BATCH, PAPER, Job, photographs, random_batch

from drjax import base_config, load_model, tune_process
from drjax.data.cache.store import prepare
from drjax.data.loader import training_batches
from drjax.data.sets.synthetic import draw_fundus
from drjax.fundus.augment import Augmentation
from drjax.fundus.histogram import cumulative_histogram
from drjax.fundus.pipeline import Preprocessing, load_crop, make_views
from drjax.inference.saved_model import SHIPPED, SavedModel, read_model
from drjax.model.architecture import Architecture
from drjax.model.grader import init_grader
from drjax.runs.config import recipe_of, views_of
from drjax.runtime.devices import calls_ahead, loader_workers
from drjax.training.checkpoints import Checkpoints
from drjax.training.interruptions import Requests
from drjax.training.loop import Loop, compile_step, onto_devices, train_epoch
from drjax.training.monitor import Monitor
from drjax.training.progress import Plan, Progress
from drjax.training.step import Batch, StepMetrics, TrainState, init_state


def paper_model() -> SavedModel:
    tune_process()
    return dataclasses.replace(
        read_model(SHIPPED),
        architecture=Architecture(),
        preprocessing=Preprocessing(tuple(("plain", size) for size in PAPER.sizes), None),
        variables=jax.jit(init_grader, static_argnums=0)(Architecture(), jax.random.key(0)),
    )


class _Training:
    def __init__(self, job: Job = PAPER, layout: str = "auto") -> None:
        tune_process()
        config = base_config()
        config.precision, config.runtime.layout = job.precision, layout
        config.model.backbones = tuple(job.backbones)
        config.model.fusion = "gate" if len(job.backbones) == 2 else "concat"
        recipe, rng = recipe_of(config, steps=1), np.random.default_rng(0)

        def random(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
            if leaf.ndim == 1:
                return rng.uniform(0.1, 1, leaf.shape).astype(np.float32)
            return rng.normal(0, leaf.shape[0] ** -0.5 / 3, leaf.shape).astype(np.float32)

        shapes = jax.eval_shape(lambda: init_grader(recipe.architecture, jax.random.key(0)))
        state = init_state(recipe, jax.tree.map(random, shapes), jax.random.key(0))
        self.state, self.step = onto_devices(recipe, state), compile_step(recipe)
        self._batch = random_batch(job) | {"request": np.zeros(job.batch, np.int32)}

    def bare_steps(self, count: int) -> dict[str, float]:
        for _ in range(count):
            self.state, metrics = self.step(self.state, self._batch)
        jax.block_until_ready(self.state)
        assert np.isfinite(metrics.loss)
        return {"loss": float(metrics.loss), "gradient_norm": float(metrics.gradient_norm)}


def training(fields: Sequence, layout: str = "auto") -> Work:
    job = Job(*fields)
    return {"drjax": functools.partial(_Training(job, layout).bare_steps, job.steps)}


def exact_step(fields: Sequence) -> Work:
    """One step without TF32, so that two devices differ by float32's rounding alone."""
    jax.config.update("jax_default_matmul_precision", "float32")
    return training(fields)


def grading(count: int) -> Work:
    """The shipped model's answers in JAX, on generated photographs."""
    tune_process()
    model, rng = load_model(engine="jax"), np.random.default_rng(0)
    preprocessing = model.saved.preprocessing
    drawn = (draw_fundus(n % 5, rng, 512, site=1)[0] for n in range(count))
    rows = [make_views(load_crop(image, preprocessing.crop_size), preprocessing) for image in drawn]
    views = tuple(map(np.stack, zip(*rows, strict=True)))

    def answers() -> dict:
        probs = np.asarray(model.apply(model.variables, views).cumulative_probs)
        return {"device": jax.devices()[0].device_kind, "probabilities": probs.tolist()}

    return {"drjax": answers}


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

    def step(state: TrainState, batch: Batch) -> tuple[TrainState, StepMetrics]:
        model.state, metrics = model.step(state, batch)
        if between:
            timed_bare_steps(1)
        return model.state, metrics

    def loader(first: int, end: int) -> Iterator[Batch]:
        return batches(start_step=first, end_step=end)

    def run() -> dict[str, float]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Checkpoints(Path(folder, "checkpoints"), Plan(1, steps, BATCH)) as checkpoints,
            Monitor(Path(folder), 0, steps) as monitor,
        ):
            loop = Loop(step, loader, checkpoints, monitor, Requests(600))
            train_epoch(loop, model.state, Progress(), steps)
        if not between:
            timed_bare_steps(steps)
        return {"bare_steps_s": sum(bare_seconds)}

    return {"both": run}
