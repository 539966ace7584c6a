"""Scores a saved model on a labelled set, into a folder like a run's."""

import dataclasses
from pathlib import Path
from typing import Any

from drjax.data.examples import TEST, LabelledSet, fingerprint
from drjax.data.splits import write_splits
from drjax.files import filled_whole, write_json
from drjax.workflows.labelled_sample import open_sample
from drjax.workflows.loaded_model import Model
from drjax.workflows.report import write_report
from drjax.workflows.results import Evaluated, role_of, save_results, save_samples
from drjax.workflows.run_data import Images
from drjax.workflows.run_folder import FORMAT, environment
from drjax.workflows.saved_model import SavedModel


def evaluate(
    model: Model, labelled: LabelledSet, folder: Path, replicates: int = 5000
) -> dict[str, Any]:
    """Scores every graded row, whatever split it names. Returns what metrics.json holds."""
    saved = model.saved
    with filled_whole(folder) as draft:
        sample = open_sample(labelled, saved)
        images = sample.images
        inferred = sample.spread(model.infer_crops(sample.read.crops))

        evaluated = Evaluated(images, inferred, role_of(images, saved))
        metrics = saved.origin | save_results(draft, {labelled.name: evaluated}, replicates)
        metrics["sets"][labelled.name] |= {
            "seen": {how: int(rows.sum()) for how, rows in sample.seen.items()},
            "left_out": {
                "rows without a grade": len(labelled.ungraded),
                "files without a row": len(labelled.unlabelled),
                "repeated rows": len(labelled.repeated),
            },
        }
        write_json(draft / "metrics.json", metrics)
        write_json(draft / "config.json", _record(saved, sample.read))
        write_splits(draft / "splits.csv", images.examples, images.splits)
        save_samples(draft, images.usable(TEST), saved.preprocessing, augmentation=None)
    write_report(folder)
    return metrics


def _record(saved: SavedModel, read: Images) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": saved.origin["name"],
        "seed": saved.origin["seed"],
        "model": {
            "architecture": dataclasses.asdict(saved.architecture),
            "views": saved.preprocessing.views,
            "origin": saved.origin,
        },
        "data_fingerprint": fingerprint(read.examples, read.crops.digests),
        **environment(),
    }
