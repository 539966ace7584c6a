"""One run, from a config to a scored model in its folder. Running it again resumes it."""

import dataclasses
from pathlib import Path

import jax
from ml_collections import ConfigDict

from drjax.config import flatten
from drjax.data.examples import TRAIN, VALIDATION
from drjax.data.images import Images
from drjax.inference.model import Model
from drjax.inference.saved_model import SavedModel, read_model, write_model
from drjax.runs.batches import batches_of
from drjax.runs.config import augmentation_of, check_config, plan_of, recipe_of, schedule_of
from drjax.runs.data import Sources, assemble, open_sets
from drjax.runs.folder import RunFolder, RunState
from drjax.runs.images import check_images, describe_images, run_images
from drjax.runs.report import write_run_report
from drjax.runs.results import save_samples
from drjax.runs.scoring import calibrate_run, is_scored, score_run
from drjax.runs.starting_point import first_variables, starting_model, untrained_model
from drjax.runs.validation import validator
from drjax.runtime.devices import check_batch_size, is_first_host, loader_workers
from drjax.runtime.memory import explain_out_of_memory
from drjax.scoring.run_metrics import RunMetrics
from drjax.training.checkpoints import Checkpoints
from drjax.training.interruptions import Requests
from drjax.training.loop import Loop, compile_step, eval_variables, onto_devices, train_epoch
from drjax.training.monitor import Monitor, say
from drjax.training.step import init_state


def train(
    config: ConfigDict, seed: int, workdir: Path, sources: Sources, name: str
) -> RunMetrics | None:
    """Trains the run in `workdir`, resumes it, or finds it finished.

    Returns its metrics on the first host. Ctrl-C saves the training so far, then raises as usual.
    """
    folder = RunFolder(workdir)
    check_config(config)
    check_batch_size(config.batch_size, config.optimizer.accumulation_steps)
    folder.check_same_run(config, seed)
    trained = folder.state is RunState.FINISHED  # though a test set may be left to score
    sets, start = open_sets(config, sources), starting_model(config)
    init_key, dropout_key = jax.random.split(jax.random.key(seed))
    variables = {} if trained else first_variables(config, start, init_key)

    with folder.claimed(), explain_out_of_memory(config.batch_size, "config.batch_size"):
        images = run_images(folder, config, seed, sets, start)
        if is_scored(folder, config, images):
            say(f"The run in {folder} is already finished.")
            if is_first_host() and not folder.report_file.exists():
                write_run_report(folder)
            return RunMetrics.from_json(folder.read_metrics()) if is_first_host() else None
        say(describe_images(sets, images))
        if trained:
            return score_run(folder, config, _on_jax(config, read_model(folder.model)), images, sets)

        check_images(config, images)
        model = _on_jax(config, untrained_model(config, images, start, variables, name=name, seed=seed))
        model = model.with_saved(_fit(config, seed, folder, images, model, dropout_key))
        model = model.with_saved(calibrate_run(config, model, images))
        if is_first_host():
            write_model(folder.model, model.saved)
            preprocessing, augmentation = model.saved.preprocessing, augmentation_of(config)
            save_samples(folder, images.usable(TRAIN), preprocessing, augmentation)
        return score_run(folder, config, model, images, sets)


def _fit(
    config: ConfigDict, seed: int, folder: RunFolder, images: Images, model: Model, key: jax.Array
) -> SavedModel:
    """Trains on from the latest checkpoint, if there is one, and returns the best epoch's model."""
    training, saved, runtime = images.usable(TRAIN), model.saved, config.runtime
    plan = plan_of(config, len(training))
    recipe, schedule = recipe_of(config, plan.steps), schedule_of(config, plan.steps)
    workers = runtime.workers or loader_workers()
    batches = batches_of(config, training, saved.preprocessing, seed, workers)
    validate = validator(config, recipe, model, images.usable(VALIDATION))
    folder.begin(saved.origin["name"], config, seed, images)  # nothing is left to refuse

    with Checkpoints(folder.checkpoints, plan) as checkpoints:
        first, progress = checkpoints.latest_or(init_state(recipe, saved.variables, key))
        if progress.step:
            say(f"Resuming {folder} from step {progress.step} of {plan.steps}.")
        state, settings = onto_devices(recipe, first), flatten(config.to_dict()) | {"seed": seed}
        with Monitor(
            folder.tensorboard, progress.step, plan.steps, schedule, settings, runtime.profile_steps
        ) as monitor:
            requests = Requests(runtime.checkpoint_seconds)
            loop = Loop(compile_step(recipe), batches, checkpoints, monitor, requests)
            while not plan.is_over(progress.history):
                end = (len(progress.history) + 1) * plan.steps_per_epoch
                state = train_epoch(loop, state, progress, end)  # it saves, so a stop loses nothing
                validation = validate(eval_variables(state))
                progress = progress.next_epoch(plan, validation.columns())
                monitor.epoch(progress.history[-1], validation)
                if is_first_host():
                    folder.write_history(progress.history)
        best = plan.best_epoch(progress.history)
        if progress.step < plan.steps:
            say(f"Stopping early: no epoch has improved on epoch {best['epoch']}.")
        variables = checkpoints.restore(best["step"], like=first)[0].eval_variables
    return dataclasses.replace(saved, variables=variables, origin=saved.origin | {"epoch": best["epoch"]})


def _on_jax(config: ConfigDict, saved: SavedModel) -> Model:
    """In float32 whatever the training's precision, so that `predict` gives the saved grades."""
    batch_size = config.batch_size // config.optimizer.accumulation_steps
    workers = config.runtime.workers or loader_workers()
    return Model(saved, batch_size, "jax", layout=config.runtime.layout, workers=workers)
