"""What the metrics.json of a run or of an evaluation holds."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any, Self

from drjax.scoring.camera_dirt import CameraDirt
from drjax.scoring.records import Record
from drjax.scoring.results import Gap, Score

# The keys of `SetResult.steadiness`, which inference/robustness.py fills.
ROBUSTNESS_KEYS = {
    "images": "The number of images that were graded again.",
    "referred": "How many of them were referred before any change.",
    "shots": (
        "The four measures below for each change: `softer`, `sharper`, `noisier`, `warmer`, "
        "`cooler`, `darker`, `brighter` and `cropped`."
    ),
    "mean": "The four measures below over all the changes together.",
    "mean.grade_changed": "The share of images whose grade changed.",
    "mean.referral_lost": "The share of referred images that were no longer referred.",
    "mean.referral_gained": "The share of the other images that became referred.",
    "mean.risk_moved": "The mean distance by which `p_referable` moved.",
}


class Role(enum.StrEnum):
    """What a set or a site is to a model. Each gets the first role that fits."""

    VALIDATION = "tuning"
    """Some of its photographs, or copies of them, chose the epoch or calibrated the model, so
    its metrics are optimistic. Reports call this a validation set."""
    INTERNAL = "internal"
    """The model was trained, validated or calibrated on a site of this name, or the site's
    images or patients leak."""
    EXTERNAL = "external"
    """The model has met neither the site's name nor, as far as drjax can tell, its images or
    patients."""


class PatientLeak(enum.StrEnum):
    """Whether the model has met other photographs of a set's patients."""

    FOUND = "found"
    UNKNOWN = "unknown"
    NONE = "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Seen(Record):
    """The images that the model has met before, as the same file or as a copy."""

    trained_on: int
    """The number of images that the model was trained on. A calibration sample counts here if it
    refitted the head."""
    tuned_on: int
    """The number of other images that the model was validated or calibrated on."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SetResult(Score):
    """One set's score, with what you need to know before you trust it."""

    role: str
    """The set's [role](reference/formats.md#roles). A set of several sites is `tuning` if any
    site is, and `external` only if all are."""
    site_roles: Mapping[str, str] | None = None
    """Each site's role, if the set has several. The sites' metrics are under `by.site`."""
    graded_images: int | None = None
    """The number of images that got a grade."""
    out_of_order: int = 0
    """The number of images whose cumulative probabilities P(grade > k) rise somewhere, although
    they should fall as k grows."""
    leaks: Mapping[str, int]
    """The number of leaking images, by reason. An image leaks if the model has met it, a copy of
    it, or another image of its patient. If this is empty, read `patient_leak` too."""
    patient_leak: str = PatientLeak.UNKNOWN
    """Whether the model has met the set's patients: `found`, `unknown` or `none`. Only a run can
    say `none`, and only if it knows every patient who could leak."""
    without_patient: int | None = None
    """The number of images whose patient is unknown."""
    leak_free: Score | None = None
    """Every metric without the leaks, if some images leak and others are left."""
    per_patient: Score | None = None
    """Every metric by patient, where patients are known and are not already the unit."""
    steadiness: Mapping[str, Any] | None = None
    """The [robustness check](reference/formats.md#robustness-check), if it was asked for."""
    seen: Seen | None = None
    """In an evaluation, the numbers of images that the model has met before."""
    left_out: Mapping[str, int] | None = None
    """In an evaluation, the numbers of rows without a grade, files without a row, and repeated
    rows."""
    camera_dirt: CameraDirt | None = None
    """In an evaluation whose camera seems dirty, how many photographs were `checked`, and how many
    of them are `dirty`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunMetrics(Record):
    """The results of one run or one evaluation."""

    origin: Mapping[str, Any]
    """The model's [origin](reference/formats.md#origin), such as the kept `epoch` and whether any
    data were `synthetic`. In the JSON, its keys stand at the top level, and not under `origin`."""
    notice: str | None = None
    """A reminder that the results are for research only."""
    sets: Mapping[str, SetResult]
    """The result on each scored set, by name, such as `messidor2_test`."""
    gaps: Mapping[str, Gap]
    """The gap between each two sets, under the name `FIRST - SECOND`."""
    without_patient: Mapping[str, int] | None = None
    """In a run, the number of images whose patient is unknown in each set, training images
    included."""

    @property
    def is_evaluation(self) -> bool:
        return any(result.seen for result in self.sets.values())

    def to_json(self) -> dict[str, Any]:
        data = super().to_json()
        return data.pop("origin") | data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        own = {field.name for field in dataclasses.fields(cls)}
        return super().from_json({**data, "origin": {k: data[k] for k in data if k not in own}})
