"""What study.json holds. Each field is a key, and its docstring goes into the manual."""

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
    """One finished run, with what its `config.json` holds and its results."""

    format: int
    """The version of the run folder's format."""
    name: str
    """The name of the run's config."""
    seed: int
    """The run's seed."""
    config: Mapping[str, Any]
    """Every key of the run's config."""
    data_fingerprint: str
    """A digest of the run's images, labels and split."""
    crop_version: int | None = None
    """The version of the crop that the run used."""
    versions: Mapping[str, str]
    """The versions of Python and of the main packages."""
    devices: str
    """The number and the kind of the devices that the run began on."""
    part: str | None = None
    """The run's place in a cross-validation, such as `fold 2` or `without idrid`."""
    folder: str
    """The run's folder, relative to the study's."""
    metrics: RunMetrics
    """What the run's `metrics.json` holds."""
    validation_qwk: tuple[float | None, ...]
    """The quadratic kappa on the validation images after each epoch."""
    published: Mapping[str, Any]
    """The paper's own metrics by set, if this is one of the paper's runs."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pooled(Record):
    """One seed's cross-validation, in which each image is scored by the run that held it out."""

    seed: int
    """The seed of these runs."""
    predictions: str
    """The path of the pooled predictions table, relative to the study's folder."""
    metrics: RunMetrics
    """The metrics of all the images together, as the set `pooled`, and then of each site."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Missing(Record):
    """A run that is left out of the tables, because it failed or has not finished."""

    variant: str
    """The name of the run's config."""
    seed: int
    """The run's seed."""
    part: str | None = None
    """The run's place in a cross-validation."""
    reason: str
    """Why it is left out."""

    def __str__(self) -> str:
        return run_title(self.variant, self.seed, self.part)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison(Metrics):
    """Each metric of a variant minus the reference's, paired by image and by seed."""

    variant: str
    """The name of the config that is compared with the reference."""
    set: str
    """The set on which the two are compared."""
    seeds: tuple[int, ...]
    """The seeds that both configs finished."""
    within_noise: Mapping[str, bool]
    """For each main metric, whether its interval includes 0."""
    covers: str
    """What the intervals allow for: `images and seeds`, or `images only` if there is one seed."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unpaired(Record):
    """A comparison that could not be made, as when two variants were scored on different images."""

    variant: str
    """The name of the config."""
    set: str
    """The set on which it could not be compared with the reference."""
    reason: str
    """Why not."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study(Record):
    """All the results of a study. A variant is one of the configs that it compares."""

    format: int
    """The version of this file's format."""
    reference: str
    """The name of the first variant, with which the others are compared."""
    variants: Mapping[str, tuple[StudyRun, ...]]
    """Each variant's finished runs."""
    pooled: Mapping[str, tuple[Pooled, ...]] | None = None
    """In a cross-validation, each variant's pooled result for each seed."""
    missing: tuple[Missing, ...]
    """The runs that are left out."""
    differences: tuple[Comparison, ...]
    """Each variant minus the reference, on each set."""
    unpaired: tuple[Unpaired, ...]
    """The comparisons that could not be made."""

    @property
    def by_seed(self) -> Mapping[str, tuple[StudyRun | Pooled, ...]]:
        """Each variant's one result for each seed."""
        return self.pooled or self.variants

    @property
    def synthetic(self) -> bool:
        return any(runs[0].metrics.origin["synthetic"] for runs in self.variants.values())
