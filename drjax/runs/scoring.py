"""What follows a run's last epoch: calibrating the kept weights, and scoring the held-out sets.

With several hosts, each calls these functions alike, and only the first writes.
"""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np
from ml_collections import ConfigDict

from drjax.calibration.calibrated_model import calibrated_model, cases_of, head_of, with_features
from drjax.calibration.cases import Cases, check_enough_patients
from drjax.calibration.fitting import BOUNDARIES, THRESHOLD, Plan, recalibrate
from drjax.calibration.sites import Sites, calibrate_by_site, check_each_site
from drjax.data.examples import TEST, TRAIN, VALIDATION, LabelledSet
from drjax.data.images import Images
from drjax.errors import UserError
from drjax.fundus.gradability import Judged
from drjax.grades import NOTICE
from drjax.inference.gradability import Judge, threshold_for
from drjax.inference.model import Model
from drjax.inference.robustness import measure_robustness
from drjax.inference.saved_model import SavedModel
from drjax.runs.data import checked_rows
from drjax.runs.folder import RunFolder, RunState
from drjax.runs.report import write_run_report
from drjax.runs.results import (
    as_judged,
    gaps_between,
    joined_sources,
    labelled_predictions,
    save_set,
    score_set,
)
from drjax.runtime.devices import is_first_host
from drjax.scoring.run_metrics import RunMetrics, SetResult
from drjax.stats.calibration import DEFAULT_THRESHOLD
from drjax.stats.thresholds import SENSITIVITY, Target
from drjax.status import Status


def check_calibration_sample(config: ConfigDict, images: Images) -> None:
    """Refuses before the training what would fail after it. `images` are all of the run's."""
    if not config.calibration.fit:
        return
    sample, target = _calibration_sample(images), _target(config)
    cases = _cases(config, sample)
    check_enough_patients(cases, target, cross_validated=False)
    if config.calibration.by_site:
        held_out = images.select(np.flatnonzero(np.array(images.splits) == VALIDATION))
        if lost := set(_sites(held_out).tolist()) - set(_sites(sample).tolist()):
            raise UserError(
                f"`config.calibration.by_site` cannot weigh the site {min(lost)}, because each of "
                "its validation images leaks, is refused or has no label. Add other patients of "
                "that site, or take it out of the validation."
            )
        check_each_site(cases, _sites(sample), target)


def check_quality(config: ConfigDict, images: Images) -> None:
    """Refuses before the training a held-out set that would have nothing to score after it."""
    for name, members in images.held_out().items():
        judged = (_judged(config, members.select([row]))[0] for row in range(len(members)))
        if not any(row.status == Status.OK for row in judged):
            faults = ", ".join(sorted({row.status for row in _judged(config, members)}))
            raise UserError(
                f"No photograph of {name} passes the quality check ({faults}), so the run could "
                "not be scored. Use the original photographs. To train and score on these as they "
                "are, set `config.data.keep_refused=true`."
            )


def calibrate_run(config: ConfigDict, model: Model, images: Images) -> SavedModel:
    """Calibrates as `calibrate` does, if the config asks, but never refits the head.

    A trained model is never refused. Where the validation images cannot prove the sensitivity, the
    model's origin says why. The threshold then moves only as far as cross-validation shows a gain
    or, with `by_site`, as far as it can without referring half of any site's healthy.
    """
    if not config.calibration.fit:
        return model.saved
    sample, target = _calibration_sample(images), _target(config)
    cases = with_features(_cases(config, sample), model.infer_crops(sample.crops, features=True))
    if config.calibration.by_site:
        outcome = calibrate_by_site(head_of(model.saved), cases, _sites(sample), target)
    else:
        plan = Plan(target, target is not None, DEFAULT_THRESHOLD, (THRESHOLD, BOUNDARIES))
        outcome, _ = recalibrate(head_of(model.saved), cases, plan)
    return calibrated_model(model.saved, outcome, target, sample)


def is_scored(folder: RunFolder, config: ConfigDict, images: Images) -> bool:
    """Whether metrics.json holds all that the config asks for."""
    scored = _scored(folder)
    return all(
        name in scored and (scored[name].steadiness or not _robustness_images(config, members))
        for name, members in _sets_to_score(folder, config, images).items()
    )


def score_run(
    folder: RunFolder,
    config: ConfigDict,
    model: Model,
    images: Images,
    sets: Mapping[str, LabelledSet],
) -> RunMetrics | None:
    """Scores each held-out set and writes the results and the report. Other hosts get None."""
    held_out = _sets_to_score(folder, config, images)
    robustness = {name: result.steadiness for name, result in _scored(folder).items()}
    inferred = {name: model.infer_crops(members.crops) for name, members in held_out.items()}
    for name, members in held_out.items():
        if most := _robustness_images(config, members):
            crops = members.usable(VALIDATION).crops
            robustness[name] = measure_robustness(model.infer_crops, crops, most)
    if not is_first_host():
        return None

    patient_sources = {labelled.name: labelled.patient_source for labelled in sets.values()}
    # The patients of a model that the run started from are not on record.
    run = images if len(model.saved.trained_on.digests) <= len(images.usable(TRAIN)) else None
    unlabelled = [example for labelled in sets.values() for example in labelled.unreferenced]
    tables, results = {}, {}
    for name, members in held_out.items():
        source = joined_sources(patient_sources[example.dataset] for example in members.examples)
        table = labelled_predictions(members, _judged(config, members), inferred[name], source)
        # A run's tables may be published, so the user's other columns stay out of them.
        tables[name] = table = dataclasses.replace(table, other=None)
        save_set(folder, name, members, inferred[name], table)
        result = score_set(
            model.saved,
            members,
            inferred[name],
            table,
            config.replicates,
            run=run,
            unlabelled=unlabelled,
        )
        results[name] = dataclasses.replace(result, steadiness=robustness.get(name))
    metrics = RunMetrics(
        origin=model.saved.origin,
        notice=NOTICE,
        sets=results,
        gaps=gaps_between(tables, config.replicates),
        without_patient=collections.Counter(e.dataset for e in images.examples if not e.patient),
    )
    folder.write_metrics(metrics.to_json())
    write_run_report(folder)
    return metrics


def _judged(config: ConfigDict, images: Images) -> list[Judged]:
    rows = checked_rows(config, images.examples)
    return Judge(threshold_for(images.crops.size) if rows else None).of_images(images, rows)


def _cases(config: ConfigDict, sample: Images) -> Cases:
    return cases_of(as_judged(sample, _judged(config, sample)))


def _target(config: ConfigDict) -> Target | None:
    wanted = config.calibration
    return (
        Target(SENSITIVITY, wanted.sensitivity, wanted.confidence) if wanted.sensitivity else None
    )


def _calibration_sample(images: Images) -> Images:
    validation = images.usable(VALIDATION)
    rows = enumerate(zip(validation.examples, validation.leaks, strict=True))
    return validation.select(row for row, (e, leak) in rows if e.diseased is not None and not leak)


def _sites(images: Images) -> Sites:
    return np.array([example.site_name for example in images.examples])


def _sets_to_score(folder: RunFolder, config: ConfigDict, images: Images) -> dict[str, Images]:
    """A test set that has been scored stays on record."""
    scored = _scored(folder)
    return {
        name: members
        for name, members in images.held_out().items()
        if config.runtime.score_test or members.splits[0] != TEST or name in scored
    }


def _scored(folder: RunFolder) -> Mapping[str, SetResult]:
    finished = folder.state is RunState.FINISHED
    return RunMetrics.from_json(folder.read_metrics()).sets if finished else {}


def _robustness_images(config: ConfigDict, images: Images) -> int:
    return min(config.runtime.steadiness_images, len(images.usable(VALIDATION)))
