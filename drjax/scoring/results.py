"""What scoring returns. Each field is a key of the JSON, which docs/scoring.md describes.

A count is of the unit that was scored: images, eyes or patients.
"""

import dataclasses
from collections.abc import Mapping

from drjax.scoring.records import Record
from drjax.stats.intervals import Interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class GradeMetrics(Record):
    precision: Interval
    recall: Interval
    f1: Interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class Metrics(Record):
    """The metrics of grades are None unless both the labels and the predictions are grades."""

    qwk: Interval | None
    linear_kappa: Interval | None
    accuracy: Interval | None
    within_one: Interval | None
    sensitivity: Interval
    specificity: Interval
    auc: Interval | None = None  # needs probabilities
    per_grade: tuple[GradeMetrics, ...] | None

    @property
    def headline(self) -> dict[str, Interval]:
        """The metrics of the whole table that there are, by name."""
        return {name: found for name in HEADLINE if (found := getattr(self, name))}


OF_GRADES = ("qwk", "linear_kappa", "accuracy", "within_one")
OF_REFERRAL = ("sensitivity", "specificity")
HEADLINE = (*OF_GRADES, *OF_REFERRAL, "auc")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReferralCounts(Record):
    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int

    @property
    def diseased(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def healthy(self) -> int:
        return self.true_negative + self.false_positive


@dataclasses.dataclass(frozen=True, kw_only=True)
class Benchmark(Record):
    verdict: str  # met, not met or inconclusive
    sensitivity: float  # the targets
    specificity: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Screening(Record):
    n: int
    sensitivity: Interval
    specificity: Interval
    verdict: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Refused(Screening):
    """The `n` labelled units without a grade, and the whole table's metrics with them referred."""

    reasons: Mapping[str, int]  # by status; they add up to `n`
    unread: int = 0  # of the `n`, those with a missing or unread file, which are in no metric


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage(Record):
    """The next stage's `n` is this one's, less all that `less` counts."""

    stage: str
    n: int
    less: Mapping[str, int]


@dataclasses.dataclass(frozen=True, kw_only=True)
class HumanUngradable(Record):
    """What became of the `n` images that the human grader could not grade, and of their units."""

    n: int
    caught: int
    unread: int
    referred: int
    passed: int
    units: int
    units_passed: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrationMetrics(Record):
    slope: Interval  # 1 is ideal. Below it, the probabilities are too extreme
    intercept: Interval  # with the slope held at 1. 0 is ideal. Above it, they are too low
    joint_intercept: Interval  # fitted along with the slope
    brier: Interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtPrevalence(Record):
    prevalence: float
    ppv: Interval
    npv: Interval
    referred: Interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group(Record):
    """The units that share one value of a column. Too few patients make a metric None."""

    value: str
    rows: int
    patients: int
    n: int
    diseased: int
    refused: int
    referral: ReferralCounts
    qwk: Interval | None
    sensitivity: Interval | None
    specificity: Interval | None
    auc: Interval | None
    refusal_rate: Interval | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Paired(Record):
    """Two graders of the same `n` units. Each mapping holds the same metrics, by name."""

    n: int
    first: Mapping[str, Interval]
    second: Mapping[str, Interval]
    difference: Mapping[str, Interval]
    found_only_by: Mapping[str, int]  # the referable units, under `first` and `second`


@dataclasses.dataclass(frozen=True, kw_only=True)
class Against(Record):
    all: Paired  # a refusal is a referral
    both_graded: Paired


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskScore(Metrics):
    """A further task, on the `n` graded units that have its label. Any level above 0 is a yes.

    The kappas, `accuracy` and `within_one` are there for a task of three to five levels.
    """

    n: int
    referral: ReferralCounts
    refused: int  # labelled for this task, but without an answer
    calibration: CalibrationMetrics | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class IntervalMethods(Record):
    method: str  # of every interval but those below
    by_image: str  # of the paper's intervals
    without_patient: int  # scored units whose patient is unknown
    design_effect: float  # their variance is taken to be this many times that of independent ones


@dataclasses.dataclass(frozen=True, kw_only=True)
class _WithPercentile(Metrics):
    by_image: Metrics | None = None

    @property
    def percentile(self) -> Metrics:
        """With the paper's intervals. An old result without `by_image` has them as its own."""
        return self.by_image or self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gap(_WithPercentile):
    """Each metric of one set minus another's."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Score(_WithPercentile):
    """Every metric of one table. The oldest results lack the fields that have a default."""

    n: int
    unit: str = "image"
    unit_name: str = "image"
    grades: tuple[int, ...] | None
    confusion: tuple[tuple[int, ...], ...] | None
    referral: ReferralCounts
    benchmark: Benchmark
    replicates: int
    resampled: str
    units: int
    patient_source: str | None = None  # in words, such as "the file names"
    intervals: IntervalMethods | None = None
    rows: int
    unlabelled: int
    refused: Refused
    graded: Screening | None = None
    threshold: float | None = None  # if one was given in place of the table's own referrals
    own_threshold: int = 0
    flow: tuple[Stage, ...] = ()
    incomplete: Mapping[str, int] = dataclasses.field(default_factory=dict)
    human_ungradable: HumanUngradable | None = None
    calibration: CalibrationMetrics | None = None
    at_prevalence: AtPrevalence | None = None
    by: Mapping[str, tuple[Group, ...]] | None = None
    against: Against | None = None
    tasks: Mapping[str, TaskScore] | None = None
    other: "Score | None" = None  # another set's, with the gap to it
    gap: Gap | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference(Metrics):
    """Each metric of one variant minus another's, paired by image and by training seed."""

    within_noise: Mapping[str, bool]  # whether each headline metric's interval holds 0
    seeds: int
    covers: str  # "images only", or "images and seeds"
