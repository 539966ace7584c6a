"""What study.json holds. docs/study.md describes each key."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from drjax.scoring.records import Record
from drjax.scoring.results import Metrics
from drjax.scoring.run_metrics import RunMetrics

POOLED = "pooled"  # the set of all the images of a cross-validation


def run_title(variant: str, seed: int, part: str | None) -> str:
    return f"{variant}, seed {seed}" + (f", {part}" if part else "")


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyRun(Record):
    """A finished run: its config.json, and its results."""

    format: int
    name: str
    seed: int
    config: Mapping[str, Any]
    data_fingerprint: str
    crop_version: int | None = None
    versions: Mapping[str, str]
    devices: str
    part: str | None = None  # of a cross-validation, such as "fold 2" or "without idrid"
    folder: str  # from the study's
    metrics: RunMetrics
    validation_qwk: tuple[float | None, ...]  # after each epoch
    published: Mapping[str, Any]  # the paper's metrics by set, if this is one of its runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pooled(Record):
    """One seed's cross-validation, in which each image is scored by the run that held it out."""

    seed: int
    predictions: str  # the table, from the study's folder
    metrics: RunMetrics  # of `POOLED`, and then of each site


@dataclasses.dataclass(frozen=True, kw_only=True)
class Missing(Record):
    variant: str
    seed: int
    part: str | None = None
    reason: str

    def __str__(self) -> str:
        return run_title(self.variant, self.seed, self.part)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison(Metrics):
    """Each metric of a variant minus the reference's, paired by image and by seed."""

    variant: str
    set: str
    seeds: tuple[int, ...]
    within_noise: Mapping[str, bool]
    covers: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unpaired(Record):
    variant: str
    set: str
    reason: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study(Record):
    format: int
    reference: str  # the first variant
    variants: Mapping[str, tuple[StudyRun, ...]]
    pooled: Mapping[str, tuple[Pooled, ...]] | None = None  # in a cross-validation, by variant
    missing: tuple[Missing, ...]
    differences: tuple[Comparison, ...]
    unpaired: tuple[Unpaired, ...]

    @property
    def by_seed(self) -> Mapping[str, tuple[StudyRun | Pooled, ...]]:
        """Each variant's one result for each seed."""
        return self.pooled or self.variants

    @property
    def synthetic(self) -> bool:
        return any(runs[0].metrics.origin["synthetic"] for runs in self.variants.values())
