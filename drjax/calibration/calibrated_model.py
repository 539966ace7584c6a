"""Between a saved model with its labelled images, and the plain arrays that recalibration takes."""

import dataclasses

import numpy as np

from drjax.calibration.cases import Cases
from drjax.calibration.fitting import HEAD, Outcome
from drjax.calibration.head_refit import CalibratedHead
from drjax.calibration.logistic import truths_of
from drjax.data.examples import fingerprint
from drjax.data.images import Images
from drjax.data.leaks import find_copies, tied_groups
from drjax.data.predictions import of_examples
from drjax.inference.outputs import Inferred
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.scoring.units import IMAGE, any_in, by_unit, eye_numbers
from drjax.stats.calibration import Calibration
from drjax.stats.thresholds import Target
from drjax.status import Status


def head_of(model: SavedModel) -> CalibratedHead:
    params, calibration = model.variables["params"]["head"], model.calibration or Calibration()
    return CalibratedHead(model.architecture.find_head(), params, calibration)


def cases_of(images: Images, unit: str = IMAGE) -> Cases:
    """Until `with_features` has filled them in, they can only be counted."""
    patients = np.empty(len(images), int)
    for number, group in enumerate(tied_groups(images.examples, find_copies(images.crops))):
        patients[group] = number
    table = of_examples(images.examples)
    graded = np.array([status == Status.OK for status in images.statuses])
    eyes = np.arange(len(images)) if unit == IMAGE else eye_numbers(table)
    return Cases(
        features=np.empty((len(images), 0)),
        truths=truths_of(table.labels, table.diseased),
        patients=patients,
        units=by_unit(table, unit).of_row,
        graded=graded,
        blind=~any_in(eyes, graded)[eyes],
    )


def with_features(cases: Cases, inferred: Inferred) -> Cases:
    """A yes-or-no model learns only on which side of referral each case lies."""
    graded = inferred.p_grade is not None
    truths = cases.truths if graded else cases.diseased[:, None].astype(float)
    return cases._replace(features=np.asarray(inferred.features), truths=truths)


def calibrated_model(
    model: SavedModel, outcome: Outcome, target: Target | None, sample: Images, unit: str = IMAGE
) -> SavedModel:
    """It remembers the sample, so that no evaluation passes that for new.

    Only the main task's head changes. The backbones and every further task stay as they were.
    """
    sites, calibration = {e.site_name for e in sample.examples}, outcome.head.calibration
    record = {
        "sites": sorted(sites),
        "images": len(sample),
        "fingerprint": fingerprint(sample.examples, sample.crops.digests),
        "change": outcome.change,
        "target": target and target.to_json(),
        "target_proved": outcome.target_proved,
        "shortfall": "" if outcome.target_proved else outcome.shortfall,
        "unit": unit,
        "threshold": calibration.threshold,
        "cutpoints": list(calibration.cutpoints),
    }
    params = model.variables["params"] | {"head": outcome.head.params}
    seen = ImageSet.of(sample.crops)
    return dataclasses.replace(
        model,
        variables=model.variables | {"params": params},
        trained_on=model.trained_on.joined(seen) if outcome.change == HEAD else model.trained_on,
        tuned_on=model.tuned_on.joined(seen),
        origin={key: value for key, value in model.origin.items() if key != "threshold"}
        | {"sites": sorted({*model.origin["sites"], *sites}), "calibrated": record},
        calibration=calibration,
    )
