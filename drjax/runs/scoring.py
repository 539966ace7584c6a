"""What follows a run's last epoch: calibrating the kept weights, and scoring the held-out sets."""

import collections
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from drjax.calibration.calibrated_model import cases_of, top_of, with_top
from drjax.calibration.fitting import (
    BOUNDARIES,
    UNCHANGED,
    Plan,
    check_enough_patients,
    recalibrate,
)
from drjax.data.cache.crops import Crops
from drjax.data.examples import TEST, VALIDATION
from drjax.data.images import Images
from drjax.files import read_json, write_json
from drjax.fundus.field import Crop
from drjax.inference.forward import Inferred
from drjax.inference.robustness import measure_steadiness
from drjax.inference.saved_model import SavedModel
from drjax.runs.config import target_of
from drjax.runs.report import write_report
from drjax.runs.results import Evaluated, role_of, save_results

Infer = Callable[[Crops | Sequence[Crop]], Inferred]
Scored = tuple[Evaluated, dict[str, Any]]  # with the figures that only a model can give


def sets_to_score(folder: Path, config: ConfigDict, images: Images) -> dict[str, Images]:
    """A test set that has been scored stays on record."""
    scored = _scored(folder)
    return {
        name: members
        for name, members in images.held_out().items()
        if config.runtime.score_test or members.splits[0] != TEST or name in scored
    }


def is_scored(folder: Path, config: ConfigDict, images: Images) -> bool:
    """Whether metrics.json holds all that the config asks for."""
    scored = _scored(folder)
    return all(
        name in scored and ("steadiness" in scored[name] or not _steadiness_images(config, members))
        for name, members in sets_to_score(folder, config, images).items()
    )


def check_calibration_sample(config: ConfigDict, sample: Images) -> None:
    """Refuses before the training what would fail after it."""
    check_enough_patients(cases_of(sample), target_of(config), cross_validated=False)


def calibrate_run(
    config: ConfigDict, model: SavedModel, sample: Images, inferred: Inferred
) -> SavedModel:
    plan = Plan(target_of(config), highest_threshold=0.5, changes=(UNCHANGED, BOUNDARIES))
    cases = cases_of(sample)._replace(features=np.asarray(inferred.features))
    top, change = recalibrate(top_of(model), cases, plan)
    return with_top(model, top, change, plan, sample)


def score_set(config: ConfigDict, model: SavedModel, infer: Infer, images: Images) -> Scored:
    evaluated = Evaluated(images, infer(images.crops), role_of(images, model))
    if most := _steadiness_images(config, images):
        crops = images.usable(VALIDATION).crops
        return evaluated, {"steadiness": measure_steadiness(infer, crops, most)}
    return evaluated, {}


def save_scores(
    folder: Path, config: ConfigDict, model: SavedModel, images: Images, sets: dict[str, Scored]
) -> dict[str, Any]:
    evaluated = {name: scored[0] for name, scored in sets.items()}
    metrics = model.origin | save_results(folder, evaluated, config.replicates)
    earlier = _scored(folder)
    for name, (_, more) in sets.items():
        metrics["sets"][name] = earlier.get(name, {}) | metrics["sets"][name] | more
    unnamed = (example.dataset for example in images.examples if not example.patient)
    metrics["without_patient"] = dict(collections.Counter(unnamed))
    write_json(folder / "metrics.json", metrics)  # it marks the run as finished
    write_report(folder)
    return metrics


def _scored(folder: Path) -> dict[str, Any]:
    path = folder / "metrics.json"
    return read_json(path)["sets"] if path.exists() else {}


def _steadiness_images(config: ConfigDict, images: Images) -> int:
    return min(config.runtime.steadiness_images, len(images.usable(VALIDATION)))
