"""Recalibrates a saved model on a labelled sample, into a new folder."""

import collections
from pathlib import Path
from typing import Any

import numpy as np

from drjax.calibration.calibrated_model import cases_of, top_of, with_top
from drjax.calibration.fitting import (
    UNCHANGED,
    Plan,
    check_enough_patients,
    cross_validate,
    recalibrate,
)
from drjax.calibration.logistic import mostly_graded
from drjax.data.examples import LabelledSet
from drjax.data.images import Images
from drjax.data.predictions import of_examples, write_predictions
from drjax.errors import UserError
from drjax.files import filled_whole, write_json
from drjax.grades import NOTICE
from drjax.inference.forward import with_ranks
from drjax.inference.model import Model
from drjax.inference.saved_model import SavedModel, write_model
from drjax.report.review_text import counted
from drjax.runs.labelled_sample import open_sample
from drjax.runs.results import labelled_predictions
from drjax.scoring.score import score_unit
from drjax.scoring.units import IMAGE, any_in, by_unit, check_unit, patient_numbers


def calibrate(
    model: Model,
    labelled: LabelledSet,
    folder: Path,
    plan: Plan,
    unit: str = IMAGE,
    replicates: int = 5000,
) -> dict[str, Any]:
    """Writes `model/`, `before.csv`, `after.csv` and calibration.json, and returns the last."""
    saved = model.saved
    check_unit(of_examples(labelled.examples), unit)
    with filled_whole(folder) as draft:
        sample, left_out = _usable(labelled, saved, unit)
        cases = cases_of(sample, unit)
        try:  # before the slow part
            check_enough_patients(cases, plan.target, cross_validated=True)
        except UserError as error:
            raise UserError(f"{error} Left out ({counted(left_out) or 'nothing'}).") from None
        before = model.infer_crops(sample.crops, features=True)
        cases = cases._replace(features=np.asarray(before.features))

        top, change = recalibrate(top_of(saved), cases, plan)
        ranks, referred, changes = cross_validate(top_of(saved), cases, plan)
        after = with_ranks(before, ranks, where=changes != UNCHANGED)._replace(referable=referred)
        calibrated = with_top(saved, top, change, plan, sample, unit)
        record: dict[str, Any] = {
            "notice": NOTICE,
            "model": calibrated.origin,
            "patients": len(np.unique(cases.patients)),
            "without_patient": sum(not example.patient for example in sample.examples),
            "tuned_on": sum(map(bool, sample.leaks)),
            "graded": mostly_graded(cases.truths),
            "left_out": left_out,
            "calibration": top.calibration._asdict(),
        }
        for name, inferred in (("before", before), ("after", after)):
            table = labelled_predictions(sample, inferred)
            write_predictions(draft / f"{name}.csv", table)
            record[name] = score_unit(table, unit, replicates)
        write_model(draft / "model", calibrated)
        write_json(draft / "calibration.json", record)
    return record


def _usable(labelled: LabelledSet, saved: SavedModel, unit: str) -> tuple[Images, dict[str, int]]:
    """The images that may teach the model, and the number of others by reason."""
    sample = open_sample(labelled, saved)
    reasons = [f"{status} files" for status in sample.images.statuses]
    for row in sample.readable:
        reasons[row] = ""
    # It is too sure of these, so they would set a threshold that fails on new patients.
    patients = patient_numbers(of_examples(labelled.examples))
    for row in np.flatnonzero(any_in(patients, sample.seen["trained_on"])[patients]).tolist():
        reasons[row] = "images of patients that the model trained on"
    units = by_unit(of_examples([*labelled.examples, *labelled.unreferenced]), unit)
    for row in np.flatnonzero(~units.table.referenced[units.of_row[: len(reasons)]]).tolist():
        reasons[row] = reasons[row] or "images whose fellow eye is unlabelled or ungradable"
    left_out = collections.Counter(filter(None, reasons)) + collections.Counter(
        {
            "rows unlabelled or ungradable": len(labelled.unreferenced),
            "files without a row": len(labelled.unlabelled),
            "repeated rows": len(labelled.repeated),
        }
    )
    kept = sample.images.select(row for row, reason in enumerate(reasons) if not reason)
    if not kept:
        raise UserError(f"No image of {labelled.name} can be used. Left out ({counted(left_out)}).")
    return kept, dict(left_out)
