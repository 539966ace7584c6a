"""What `calibrate` did: the content of calibration.json."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from drjax.scoring.records import Record
from drjax.scoring.results import Score

# What the command writes in its output folder.
FILES = {
    "model/": (
        "The new model, for `predict`, `evaluate` and `load_model`. It holds no names or "
        "photographs."
    ),
    "before.csv": "The old model's predictions for the sample.",
    "after.csv": (
        "The new model's predictions for the sample. If the model changed, they are "
        "cross-validated by patient."
    ),
    "calibration.json": "What was changed, with the metrics before and after.",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrationResult(Record):
    """What a calibration changed, and what it gained."""

    notice: str
    """A reminder that the results are for research only."""
    model: Mapping[str, Any]
    """The new model's [origin](reference/formats.md#origin). Its `calibrated` entry gives the
    change, the threshold, the target and whether the target was proved."""
    changed: bool
    """Whether the new model gives any other answer than the old one."""
    threshold_before: float
    """The old model's referral threshold."""
    patients: int
    """The number of patients in the sample."""
    without_patient: int
    """The number of the sample's images whose patient is unknown."""
    tuned_on: int
    """The number of images whose patients were already among the model's validation images."""
    graded: bool
    """Whether the labels could check the grades. It is false if most of them are only yes or no."""
    left_out: Mapping[str, int]
    """The number of images that were left out of the sample, by reason."""
    calibration: Mapping[str, Any]
    """The new model's [calibration numbers](reference/formats.md#calibration-numbers)."""
    before: Score
    """The old model's metrics on the sample."""
    after: Score
    """The new model's metrics on the sample. If the model changed, they are cross-validated by
    patient."""
