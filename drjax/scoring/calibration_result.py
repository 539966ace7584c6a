"""What `calibrate` did: the content of calibration.json. docs/calibrating.md describes each key."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from drjax.scoring.records import Record
from drjax.scoring.results import Score


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrationResult(Record):
    notice: str
    model: Mapping[str, Any]  # the new model's origin, whose `calibrated` says what changed
    changed: bool  # whether the new model gives any other answer than the old
    threshold_before: float
    patients: int
    without_patient: int  # images
    tuned_on: int  # images whose patients were among the model's validation images already
    graded: bool  # whether the labels could check the grades, and not only the referrals
    left_out: Mapping[str, int]
    calibration: Mapping[str, Any]
    before: Score
    after: Score  # cross-validated
