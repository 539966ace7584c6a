"""Scores a saved model on a labelled set, into a folder like a run's."""

import dataclasses
from pathlib import Path

import numpy as np

from drjax.data.examples import Example, LabelledSet, fingerprint
from drjax.data.images import Images
from drjax.data.predictions import of_examples
from drjax.data.tables.headers import patient_key
from drjax.files import filled_whole
from drjax.fundus.dirt import spot_map
from drjax.grades import NOTICE
from drjax.inference.model import Model
from drjax.inference.robustness import measure_robustness
from drjax.inference.saved_model import SavedModel, describe
from drjax.runs.folder import RunFolder
from drjax.runs.labelled_sample import check_any_graded, open_sample
from drjax.runs.report import write_run_report
from drjax.runs.results import labelled_predictions, save_samples, save_set, score_set
from drjax.scoring.camera_dirt import CHECKED_FOR_DIRT, CameraDirt, camera_dirt
from drjax.scoring.results import Stage
from drjax.scoring.run_metrics import RunMetrics, Seen
from drjax.scoring.score import BY_IMAGE, ScoreOptions


def evaluate(
    model: Model,
    labelled: LabelledSet,
    folder: Path,
    replicates: int = 5000,
    options: ScoreOptions = BY_IMAGE,
    robustness_images: int = 0,
) -> RunMetrics:
    """Scores every labelled row, whatever split it names. Returns what metrics.json holds."""
    saved, name = model.saved, labelled.name
    examples = (*labelled.examples, *_worth_grading(labelled, saved, options))
    options.checked(of_examples(examples))  # before the hours of grading
    with filled_whole(folder) as path:
        draft, sample = RunFolder(path), open_sample(name, examples, saved)
        images, judged = sample.images, model.judge.of_images(sample.images)
        inferred = sample.spread(model.infer_crops(sample.read.crops))
        table = labelled_predictions(images, judged, inferred, labelled.patient_source)
        check_any_graded(name, table.status.tolist())
        gradable = images.select(np.flatnonzero(table.graded))
        table, _ = options.checked(table)

        result = score_set(saved, images, inferred, table, replicates, options)
        left_out = _left_out(labelled, len(examples))
        given = len(examples) + sum(left_out.values())
        less = {reason: count for reason, count in left_out.items() if count}
        result = dataclasses.replace(
            result,
            seen=Seen(trained_on=int(sample.trained_on.sum()), tuned_on=int(sample.tuned_on.sum())),
            left_out=left_out,
            camera_dirt=_dirt(gradable),
            flow=(Stage(stage="rows and files given", n=given, less=less), *result.flow),
        )
        if robustness_images:
            found = measure_robustness(model.infer_crops, gradable.crops, robustness_images)
            result = dataclasses.replace(result, steadiness=found)
        metrics = RunMetrics(origin=saved.origin, notice=NOTICE, sets={name: result}, gaps={})

        read = sample.read
        scored = read.select(row for row, e in enumerate(read.examples) if e.diseased is not None)
        data = fingerprint(scored.examples, scored.crops.digests)
        draft.write_record(saved.origin["name"], saved.origin["seed"], data, model=describe(saved))
        draft.write_splits(images.examples, images.splits)
        save_set(draft, name, images, inferred, table)
        save_samples(draft, gradable, saved.preprocessing, augmentation=None)
        draft.write_metrics(metrics.to_json())
    write_run_report(RunFolder(folder))
    return metrics


def _worth_grading(
    labelled: LabelledSet, saved: SavedModel, options: ScoreOptions
) -> list[Example]:
    """The rows without a reference that test the quality check or a task, or refer a patient."""
    judged = [*labelled.examples, *(e for e in labelled.unreferenced if e.ungradable)]
    patients = {patient_key(example.patient) for example in judged} - {""}
    return [
        example
        for example in labelled.unreferenced
        if example.ungradable
        or patient_key(example.patient) in patients
        or any(task in example.task_labels for task, _ in saved.architecture.tasks)
        or options.against
    ]


def _dirt(images: Images) -> CameraDirt | None:
    by_name = sorted(range(len(images)), key=lambda row: images.examples[row].image)
    return camera_dirt(images.crops.select(by_name[:CHECKED_FOR_DIRT]).measured(spot_map))


def _left_out(labelled: LabelledSet, graded: int) -> dict[str, int]:
    return {
        "rows without a grade": len(labelled.examples) + len(labelled.unreferenced) - graded,
        "files without a row": len(labelled.unlabelled),
        "repeated rows": len(labelled.repeated),
    }
