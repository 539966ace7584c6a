"""A run's epochs: train, validate and save, until the plan is over."""

import dataclasses

import jax
from ml_collections import ConfigDict

from drjax.config import flatten
from drjax.data.examples import TRAIN, VALIDATION
from drjax.data.images import Images
from drjax.inference.model import Model
from drjax.inference.saved_model import SavedModel
from drjax.runs.batches import batches_of
from drjax.runs.config import plan_of, recipe_of, schedule_of
from drjax.runs.folder import RunFolder
from drjax.runs.validation import validator
from drjax.runtime.devices import is_first_host, loader_workers
from drjax.training.checkpoints import Checkpoints
from drjax.training.interruptions import Requests
from drjax.training.loop import Loop, compile_step, eval_variables, onto_devices, train_epoch
from drjax.training.monitor import Monitor, say
from drjax.training.step import init_state


def fit(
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
            say(f"Stopping early: no later epoch has improved on epoch {best['epoch']}.")
        variables = checkpoints.restore(best["step"], like=first)[0].eval_variables
    origin = saved.origin | {"epoch": best["epoch"]}
    return dataclasses.replace(saved, variables=variables, origin=origin)
