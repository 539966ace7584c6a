"""Between a saved model with its labelled images, and the plain arrays that recalibration takes."""

import dataclasses

import numpy as np

from drjax.calibration.fitting import HEAD, CalibratedHead, Cases, Plan
from drjax.calibration.logistic import truths_of
from drjax.data.examples import fingerprint
from drjax.data.images import Images
from drjax.data.leaks import find_copies, tied_groups
from drjax.data.predictions import of_examples
from drjax.fundus.quality import OK
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.scoring.units import IMAGE, any_in, by_unit, eye_numbers
from drjax.stats.calibration import Calibration


def top_of(model: SavedModel) -> CalibratedHead:
    params = model.variables["params"]["head"]
    return CalibratedHead(
        model.architecture.find_head(), params, model.calibration or Calibration()
    )


def cases_of(images: Images, unit: str = IMAGE) -> Cases:
    """Their features are still to be filled in. Until then they can only be counted."""
    patients = np.empty(len(images), int)
    for number, group in enumerate(tied_groups(images.examples, find_copies(images.crops))):
        patients[group] = number
    table, graded = of_examples(images.examples), np.array(images.statuses) == OK
    eyes = np.arange(len(images)) if unit == IMAGE else eye_numbers(table)
    return Cases(
        features=np.empty((len(images), 0)),
        truths=truths_of(images.labels, np.array([e.diseased for e in images.examples], bool)),
        patients=patients,
        units=by_unit(table, unit).of_row,
        graded=graded,
        blind=~any_in(eyes, graded)[eyes],
    )


def with_top(
    model: SavedModel,
    top: CalibratedHead,
    change: str,
    plan: Plan,
    sample: Images,
    unit: str = IMAGE,
) -> SavedModel:
    """The recalibrated model. It remembers the sample, so that no evaluation passes it for new."""
    sites = sorted({example.dataset for example in sample.examples})
    record = {
        "sites": sites,
        "images": len(sample),
        "fingerprint": fingerprint(sample.examples, sample.crops.digests),
        "change": change,
        "target": plan.target and plan.target._asdict(),
        "unit": unit,
        "threshold": top.calibration.threshold,
    }
    params = model.variables["params"] | {"head": top.params}
    seen = ImageSet.of(sample.crops)
    return dataclasses.replace(
        model,
        variables=model.variables | {"params": params},
        trained_on=model.trained_on.joined(seen) if change == HEAD else model.trained_on,
        tuned_on=model.tuned_on.joined(seen),
        origin=model.origin
        | {"sites": sorted({*model.origin["sites"], *sites}), "calibrated": record},
        calibration=top.calibration,
    )
