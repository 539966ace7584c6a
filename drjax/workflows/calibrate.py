"""Recalibrates a saved model on a labelled sample, into a new folder."""

import dataclasses
from pathlib import Path

import numpy as np

from drjax.calibration.calibrated_model import calibrated_model, cases_of, head_of, with_features
from drjax.calibration.cases import check_direction, check_enough_patients
from drjax.calibration.fitting import UNCHANGED, Plan, recalibrate
from drjax.calibration.logistic import mostly_graded
from drjax.data.examples import LabelledSet
from drjax.data.predictions import of_examples, write_predictions
from drjax.errors import UserError
from drjax.files import filled_whole, write_json
from drjax.grades import NOTICE
from drjax.inference.model import Model
from drjax.inference.saved_model import write_model
from drjax.report.text import counts_text
from drjax.runs.labelled_sample import teaching_images
from drjax.runs.results import as_judged, labelled_predictions
from drjax.runs.roles import names_no_site
from drjax.scoring.calibration_result import CalibrationResult
from drjax.scoring.score import score_units
from drjax.scoring.units import IMAGE, check_unit


def calibrate(
    model: Model,
    labelled: LabelledSet,
    folder: Path,
    plan: Plan,
    unit: str = IMAGE,
    replicates: int = 5000,
) -> CalibrationResult:
    """Writes `model/`, `before.csv`, `after.csv` and calibration.json, and returns the last."""
    check_unit(of_examples(labelled.examples), unit)
    with filled_whole(folder) as draft:
        sample, left_out = teaching_images(labelled, model.saved, unit)
        judged = model.judge.of_images(sample)
        cases = cases_of(as_judged(sample, judged), unit)
        try:  # before the slow part
            check_enough_patients(cases, plan.target, cross_validated=True)
        except UserError as error:
            default = plan.target is not None and not plan.required
            hint = " This target is the default, and `no_target` does without one." * default
            raise UserError(
                f"{error}{hint} Left out of the sample ({counts_text(left_out) or 'nothing'})."
            ) from None

        before = model.infer_crops(sample.crops, features=True)
        head, cases = head_of(model.saved), with_features(cases, before)
        check_direction(cases, before.p_referable)
        outcome, unseen = recalibrate(head, cases, plan)
        if plan.required and outcome.shortfall:
            raise UserError(f"{outcome.shortfall} Label more patients, or lower the target.")
        changed = outcome.change != UNCHANGED or outcome.head.calibration != head.calibration
        answers = {name: x for name, x in unseen._asdict().items() if x is not None and changed}
        after = before._replace(**answers)

        saved = calibrated_model(model.saved, outcome, plan.target, sample, unit)
        if names_no_site(sample):
            saved = dataclasses.replace(saved, origin=saved.origin | {"unnamed_site": True})
        tables = [
            labelled_predictions(sample, judged, x, labelled.patient_source)
            for x in (before, after)
        ]
        result = CalibrationResult(
            notice=NOTICE,
            model=saved.origin,
            changed=changed,
            threshold_before=head.calibration.threshold,
            patients=len(np.unique(cases.patients)),
            without_patient=sum(not example.patient for example in sample.examples),
            tuned_on=sum(map(bool, sample.leaks)),
            graded=mostly_graded(cases.truths),
            left_out=left_out,
            calibration=outcome.head.calibration._asdict(),
            before=score_units(tables[0], unit, replicates),
            after=score_units(tables[1], unit, replicates),
        )
        write_predictions(draft / "before.csv", tables[0])
        write_predictions(draft / "after.csv", tables[1])
        write_model(draft / "model", saved)
        write_json(draft / "calibration.json", result.to_json())
    return result
