"""One run, from a config to a scored model in its folder. Running it again resumes it."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.experimental import multihost_utils
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from drjax.data.cache.crops import Crops
from drjax.data.examples import SPLITS, TRAIN, VALIDATION, LabelledSet
from drjax.data.images import Images
from drjax.data.loader import evaluation_batches, training_batches
from drjax.data.sets.opening import GENERATED_SITES
from drjax.data.splits import write_splits
from drjax.data.tables import write_table
from drjax.errors import UserError
from drjax.files import read_json
from drjax.fundus.field import Crop
from drjax.fundus.pipeline import Preprocessing
from drjax.fundus.quality import OK
from drjax.inference.forward import Inferred, compile_inference, infer_all
from drjax.inference.model import Model
from drjax.inference.saved_model import ImageSet, SavedModel, read_model, write_model
from drjax.model.grader import Compute, Variables
from drjax.runs.config import (
    architecture_of,
    augmentation_of,
    check_config,
    recipe_of,
    views_of,
)
from drjax.runs.data import (
    Sources,
    assemble,
    check_training_labels,
    histogram_reference,
    open_sets,
)
from drjax.runs.folder import RunFolder
from drjax.runs.report import REPORT, write_report
from drjax.runs.results import save_samples
from drjax.runs.scoring import (
    calibrate_run,
    check_calibration_sample,
    is_scored,
    score_run,
)
from drjax.runs.starting_point import first_variables, starting_model
from drjax.runtime.devices import (
    Pmapped,
    check_batch_size,
    loader_workers,
)
from drjax.runtime.memory import explain_out_of_memory
from drjax.stats.metrics import quadratic_kappa
from drjax.training.checkpoints import Checkpoints, Epoch, Progress, best_epoch
from drjax.training.interruptions import Requests
from drjax.training.loop import Loop, fit
from drjax.training.monitor import Monitor
from drjax.training.step import TrainState, init_state, train_step


def train(
    config: ConfigDict, seed: int, folder: Path, sources: Sources, name: str
) -> dict[str, Any] | None:
    """Trains, resumes or finds finished the run in `folder`.

    Returns what metrics.json holds, on the first host. Ctrl-C saves, then raises as usual.
    """
    check_config(config)
    check_batch_size(config.batch_size)
    RunFolder(folder).check_same_run(config, seed)
    sets = open_sets(config.data, sources)
    start = starting_model(config)
    init_key, dropout_key = jax.random.split(jax.random.key(seed))
    trained = (folder / "metrics.json").exists()
    if trained:  # though a set may be left to score
        variables = {}
    elif start:
        variables = start.variables
    else:
        variables = first_variables(architecture_of(config), config.model.weights, init_key)

    with (
        RunFolder(folder).claimed(),
        explain_out_of_memory(config.batch_size, "config.batch_size"),
    ):
        images = assemble(config, sets, start)
        RunFolder(folder).check_same_run(config, seed, images.fingerprint())
        if is_scored(RunFolder(folder), config, images):
            _say(f"The run in {folder} is already finished.")
            if _writes() and not (folder / REPORT).exists():
                write_report(folder)
            return read_json(folder / "metrics.json") if _writes() else None
        _describe(sets, images)
        run = _Run(config, seed, folder, name, images, start)
        multihost_utils.sync_global_devices("every host has checked the folder")
        if _writes():
            if not (folder / "config.json").exists():
                RunFolder(folder).write_record(
                    name, seed, images.fingerprint(), config=config.to_dict()
                )
            write_splits(folder / "splits.csv", images.examples, images.splits)
        if trained:
            return run.score(read_model(folder / "model"), sets)
        return run.score(run.trained_model(variables, dropout_key), sets)


class _Run:
    def __init__(
        self,
        config: ConfigDict,
        seed: int,
        folder: Path,
        name: str,
        images: Images,
        start: SavedModel | None,
    ) -> None:
        self.config, self.seed, self.folder, self.name = config, seed, folder, name
        self.images, self.start = images, start
        self.training, self.validation = images.usable(TRAIN), images.usable(VALIDATION)
        if len(self.training) < config.batch_size or len(set(self.validation.labels)) < 2:
            raise UserError(
                f"Too few usable images: {len(self.training)} for training, which needs a batch of "
                f"{config.batch_size}, and {len(self.validation)} for validation, which needs two "
                "different grades. Add images, or lower --config.batch_size."
            )
        check_training_labels(self.training.labels)  # the split may have taken the last of a kind
        check_calibration_sample(config, images)
        self.steps_per_epoch = len(self.training) // config.batch_size
        self.recipe = recipe_of(config, config.epochs * self.steps_per_epoch)
        if start:
            self.preprocessing = start.preprocessing
        else:
            reference = histogram_reference(config.preprocessing.histogram, self.training.crops)
            self.preprocessing = Preprocessing(views_of(config), reference)
        # In float32 whatever the training's precision, so that `predict` gives the saved grades.
        self.compute = Compute(config.runtime.layout)
        self.inference = compile_inference(self.recipe.architecture, self.compute)
        # Averaging over flips after every epoch would take a third of a run's time.
        unflipped = dataclasses.replace(self.recipe.architecture, flips=1)
        self.validating = self.inference
        if unflipped != self.recipe.architecture:
            self.validating = compile_inference(unflipped, self.compute)
        self.loading: dict[str, Any] = {
            "batch_size": config.batch_size,
            "host": jax.process_index(),
            "hosts": jax.process_count(),
            "workers": config.runtime.workers or loader_workers(),
        }

    def _fit(self, state: TrainState) -> tuple[Variables, list[Epoch]]:
        """The best epoch's variables, and every epoch's figures."""
        config, steps_per_epoch = self.config, self.steps_per_epoch
        steps, progress = config.epochs * steps_per_epoch, Progress()
        with Checkpoints(self.folder / "checkpoints") as checkpoints:
            if checkpoints.latest_step is not None:
                state, progress = checkpoints.restore(checkpoints.latest_step, like=state)
                _say(f"Resuming {self.folder} from step {progress.step} of {steps}.")
            profile_steps = config.runtime.profile_steps
            with Monitor(self.folder / "tensorboard", progress.step, steps, profile_steps) as shown:
                loop = Loop(
                    step=Pmapped(functools.partial(train_step, self.recipe), donate=True),
                    batches=self._batches,
                    checkpoints=checkpoints,
                    monitor=shown,
                    requests=Requests(config.runtime.checkpoint_seconds),
                )
                try:
                    history = fit(
                        loop,
                        state,
                        progress,
                        epochs=config.epochs,
                        steps_per_epoch=steps_per_epoch,
                        validate=self._validate,
                        record=self._record,
                    )
                except FloatingPointError as error:
                    raise UserError(
                        f"{error}, so the run stops. Its checkpoints are as they were. Try a lower "
                        "--config.learning_rate, in another --workdir."
                    ) from None
            best, _ = checkpoints.restore(best_epoch(history)["step"], like=state)
        return best.eval_variables, history

    def trained_model(self, variables: Variables, key: PRNGKeyArray) -> SavedModel:
        best, history = self._fit(init_state(self.recipe, variables, key))
        model = self._model(best, best_epoch(history)["epoch"])
        model = calibrate_run(self.config, self._grader(model), self.images)
        if _writes():
            write_model(self.folder / "model", model)
            augmentation = augmentation_of(self.config)
            save_samples(RunFolder(self.folder), self.training, self.preprocessing, augmentation)
        return model

    def score(self, model: SavedModel, sets: Mapping[str, LabelledSet]) -> dict[str, Any] | None:
        folder = RunFolder(self.folder)
        metrics = score_run(folder, self.config, self._grader(model), self.images, sets)
        return metrics and metrics.to_json()

    def _grader(self, model: SavedModel) -> Model:
        return Model(model, self.config.batch_size, "jax", layout=self.config.runtime.layout)

    def _model(self, variables: Variables, epoch: int) -> SavedModel:
        seen = self.training.examples + self.validation.examples
        sites = {example.site_name for example in seen}
        trained_on, tuned_on = ImageSet.of(self.training.crops), ImageSet.of(self.validation.crops)
        if self.start:
            sites |= set(self.start.origin["sites"])
            trained_on = trained_on.joined(self.start.trained_on)
            tuned_on = tuned_on.joined(self.start.tuned_on)
        origin = {
            "name": self.name,
            "seed": self.seed,
            "epoch": epoch,
            "sites": sorted(sites),
            "synthetic": any(e.dataset in GENERATED_SITES for e in self.images.examples),
        }
        architecture = self.recipe.architecture
        return SavedModel(architecture, self.preprocessing, variables, trained_on, tuned_on, origin)

    def _batches(self, start_step: int, end_step: int) -> Any:
        return training_batches(
            self.training.crops,
            self.training.labels,
            self.preprocessing,
            augmentation_of(self.config),
            seed=self.seed,
            sampling=self.config.sampling,
            sets=[example.dataset for example in self.training.examples],
            start_step=start_step,
            end_step=end_step,
            **self.loading,
        )

    def _infer(
        self, inference: Pmapped, variables: Variables, crops: Crops | Sequence[Crop]
    ) -> Inferred:
        batches = evaluation_batches(crops, self.preprocessing, **self.loading)
        return infer_all(inference, variables, batches, len(crops))

    def _validate(self, variables: Variables) -> float:
        grades = self._infer(self.validating, variables, self.validation.crops).grade
        return float(quadratic_kappa(self.validation.labels, grades))

    def _record(self, history: list[Epoch]) -> None:
        if _writes():
            columns = {key: [epoch[key] for epoch in history] for key in history[0]}
            write_table(self.folder / "history.csv", columns)


def _describe(sets: Mapping[str, LabelledSet], images: Images) -> None:
    """Says where every image went, those left out included."""
    names = (example.dataset for example in images.examples)
    counts = collections.Counter(zip(names, images.splits, strict=True))
    refused = collections.Counter(
        example.dataset
        for example, status in zip(images.examples, images.statuses, strict=True)
        if status != OK
    )
    for found in sets.values():
        parts = [f"{counts[found.name, s]:,} {s}" for s in SPLITS if counts[found.name, s]]
        asides = {
            "of these refused by the quality check": refused[found.name],
            "more rows without a grade": len(found.ungraded),
            "more files without a row": len(found.unlabelled),
            "repeated rows counted once": len(found.repeated),
        }
        notes = [f"{count:,} {what}" for what, count in asides.items() if count]
        _say(f"{found.name}: {'; '.join([', '.join(parts), *notes])}")


def _writes() -> bool:
    return jax.process_index() == 0


def _say(message: str) -> None:
    if _writes():
        print(message, flush=True)
