"""What the metrics.json of a run or of an evaluation holds. docs/runs.md describes each key."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any, Self

from drjax.scoring.records import Record
from drjax.scoring.results import Gap, Score
from drjax.stats.calibration import DEFAULT_THRESHOLD


class Role(enum.StrEnum):
    """What a set or a site is to a model, from the word that claims least."""

    VALIDATION = "tuning"  # it chose the epoch or calibrated the model
    INTERNAL = "internal"
    EXTERNAL = "external"


class PatientLeak(enum.StrEnum):
    """Whether the model has met other photographs of a set's patients."""

    FOUND = "found"
    UNKNOWN = "unknown"
    NONE = "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Seen(Record):
    """The images that the model has met, as the same file or as a copy."""

    trained_on: int
    tuned_on: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class SetResult(Score):
    """One set's score, with what it takes to trust it."""

    role: str  # a `Role`. Of several sites, the one that claims least
    site_roles: Mapping[str, str] | None = None
    graded_images: int | None = None
    out_of_order: int = 0  # images whose cumulative probabilities rise somewhere
    leaks: Mapping[str, int]  # images, by reason. If empty, see `patient_leak`
    patient_leak: str = PatientLeak.UNKNOWN
    without_patient: int | None = None  # images
    leak_free: Score | None = None
    per_patient: Score | None = None
    steadiness: Mapping[str, Any] | None = None  # from inference/robustness.py
    seen: Seen | None = None  # this and the next are an evaluation's
    left_out: Mapping[str, int] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunMetrics(Record):
    """In the JSON, the keys of `origin` stand beside the other fields."""

    origin: Mapping[str, Any]  # the model's: name, seed, epoch, sites, synthetic, calibrated
    notice: str | None = None
    sets: Mapping[str, SetResult]
    gaps: Mapping[str, Gap]  # under "first - second"
    without_patient: Mapping[str, int] | None = None  # a run's images by set, training included

    @property
    def is_evaluation(self) -> bool:
        return any(result.seen for result in self.sets.values())

    @property
    def recalibrated(self) -> bool:
        """Whether a calibration changed any answer of the model."""
        how = self.origin.get("calibrated")
        if how is None:
            return False
        moved = how["threshold"] != DEFAULT_THRESHOLD
        return bool(how["change"] != "unchanged" or moved or how.get("cutpoints"))

    def to_json(self) -> dict[str, Any]:
        data = super().to_json()
        return data.pop("origin") | data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        own = {field.name for field in dataclasses.fields(cls)}
        return super().from_json({**data, "origin": {k: data[k] for k in data if k not in own}})
