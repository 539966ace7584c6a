"""Scores a saved model on a labelled set, into a folder like a run's."""

import dataclasses
from pathlib import Path
from typing import Any

from drjax.data.examples import TEST, Example, LabelledSet, fingerprint
from drjax.data.images import Images
from drjax.data.predictions import of_examples
from drjax.data.splits import write_splits
from drjax.data.tables.headers import patient_key
from drjax.files import filled_whole, write_json
from drjax.inference.model import Model
from drjax.inference.robustness import measure_steadiness
from drjax.inference.saved_model import SavedModel
from drjax.runs.folder import FORMAT, environment
from drjax.runs.labelled_sample import open_sample
from drjax.runs.report import write_report
from drjax.runs.results import Evaluated, role_of, save_results, save_samples
from drjax.scoring.flow import stage
from drjax.scoring.score import BY_IMAGE, ScoreOptions


def evaluate(
    model: Model,
    labelled: LabelledSet,
    folder: Path,
    replicates: int = 5000,
    questions: ScoreOptions = BY_IMAGE,
    steadiness_images: int = 0,
) -> dict[str, Any]:
    """Scores every labelled row, whatever split it names. Returns what metrics.json holds."""
    saved = model.saved
    examples = (*labelled.examples, *_worth_grading(labelled, questions))
    questions.checked(of_examples(examples))  # before the hours of grading
    with filled_whole(folder) as draft:
        sample = open_sample(dataclasses.replace(labelled, examples=examples), saved)
        images = sample.images
        inferred = sample.spread(model.infer_crops(sample.read.crops))

        evaluated = {labelled.name: Evaluated(images, inferred, role_of(images, saved))}
        metrics = saved.origin | save_results(draft, evaluated, replicates, questions)
        figures, left_out = metrics["sets"][labelled.name], _left_out(labelled, len(examples))
        given = stage("rows and files given", len(examples) + sum(left_out.values()), left_out)
        figures |= {
            "seen": {how: int(rows.sum()) for how, rows in sample.seen.items()},
            "left_out": left_out,
            "flow": [given, *figures["flow"]],
        }
        if steadiness_images:
            crops = images.usable(TEST).crops
            figures["steadiness"] = measure_steadiness(model.infer_crops, crops, steadiness_images)
        write_json(draft / "metrics.json", metrics)
        write_json(draft / "config.json", _record(saved, sample.read))
        write_splits(draft / "splits.csv", images.examples, images.splits)
        save_samples(draft, images.usable(TEST), saved.preprocessing, augmentation=None)
    write_report(folder)
    return metrics


def _worth_grading(labelled: LabelledSet, questions: ScoreOptions) -> list[Example]:
    """The rows without a reference that test the quality check, or may refer a patient."""
    judged = [*labelled.examples, *(e for e in labelled.unreferenced if e.ungradable)]
    patients = {patient_key(example.patient) for example in judged} - {""}
    return [
        example
        for example in labelled.unreferenced
        if example.ungradable or patient_key(example.patient) in patients or questions.against
    ]


def _left_out(labelled: LabelledSet, graded: int) -> dict[str, int]:
    return {
        "rows without a grade": len(labelled.examples) + len(labelled.unreferenced) - graded,
        "files without a row": len(labelled.unlabelled),
        "repeated rows": len(labelled.repeated),
    }


def _record(saved: SavedModel, read: Images) -> dict[str, Any]:
    scored = read.select(row for row, e in enumerate(read.examples) if e.diseased is not None)
    return {
        "format": FORMAT,
        "name": saved.origin["name"],
        "seed": saved.origin["seed"],
        "model": {
            "architecture": dataclasses.asdict(saved.architecture),
            "views": saved.preprocessing.views,
            "origin": saved.origin,
        },
        "data_fingerprint": fingerprint(scored.examples, scored.crops.digests),
        **environment(),
    }
