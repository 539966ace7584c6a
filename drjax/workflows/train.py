"""One run, from a config to a scored model in its folder. Running it again resumes it."""

from pathlib import Path

import jax
from ml_collections import ConfigDict

from drjax.data.examples import TRAIN
from drjax.inference.model import Model
from drjax.inference.saved_model import SavedModel, read_model, write_model
from drjax.runs.config import augmentation_of, check_config
from drjax.runs.data import Sources, open_sets
from drjax.runs.fit import fit
from drjax.runs.folder import RunFolder, RunState
from drjax.runs.images import check_images, describe_images, run_images
from drjax.runs.report import write_run_report
from drjax.runs.results import save_samples
from drjax.runs.scoring import calibrate_run, is_scored, score_run
from drjax.runs.starting_point import first_variables, starting_model, untrained_model
from drjax.runtime.devices import check_batch_size, is_first_host, loader_workers
from drjax.runtime.memory import explain_out_of_memory
from drjax.scoring.run_metrics import RunMetrics
from drjax.training.monitor import say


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
            model = _on_jax(config, read_model(folder.model))
            return score_run(folder, config, model, images, sets)

        check_images(config, images)
        untrained = untrained_model(config, images, start, variables, name=name, seed=seed)
        model = _on_jax(config, untrained)
        model = model.with_saved(fit(config, seed, folder, images, model, dropout_key))
        model = model.with_saved(calibrate_run(config, model, images))
        if is_first_host():
            write_model(folder.model, model.saved)
            preprocessing, augmentation = model.saved.preprocessing, augmentation_of(config)
            save_samples(folder, images.usable(TRAIN), preprocessing, augmentation)
        return score_run(folder, config, model, images, sets)


def _on_jax(config: ConfigDict, saved: SavedModel) -> Model:
    """In float32 whatever the training's precision, so that `predict` gives the saved grades."""
    batch_size = config.batch_size // config.optimizer.accumulation_steps
    workers = config.runtime.workers or loader_workers()
    return Model(saved, batch_size, "jax", layout=config.runtime.layout, workers=workers)
