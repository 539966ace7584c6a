"""What scoring returns. Each field is a key of the JSON, and its docstring goes into the manual.

A count is of the unit that was scored: images, eyes or patients.
"""

import dataclasses
from collections.abc import Mapping

from drjax.scoring.records import Record
from drjax.stats.intervals import Interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class GradeMetrics(Record):
    """How well one grade is told from the other four."""

    precision: Interval
    """The share of the units given this grade that have it as their label."""
    recall: Interval
    """The share of the units with this label that were given this grade."""
    f1: Interval
    """The harmonic mean of precision and recall."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Metrics(Record):
    """The main metrics, each with its 95% interval.

    The kappas, `accuracy`, `within_one` and `per_grade` need five grades in both the labels and the
    predictions. Otherwise they are `null`.
    """

    qwk: Interval | None
    """Cohen's kappa with quadratic weights, over all five grades whether they occur or not."""
    linear_kappa: Interval | None
    """Cohen's kappa with linear weights, also over all five grades."""
    accuracy: Interval | None
    """The share of units whose grade equals their label."""
    within_one: Interval | None
    """The share of units whose grade is at most one step from their label."""
    sensitivity: Interval
    """The share of units with referable disease (a label of 2 or more) that were referred."""
    specificity: Interval
    """The share of units without referable disease that were not referred."""
    auc: Interval | None = None
    """The area under the ROC curve for referable disease, in which a tie counts half. It needs
    the column `p_referable`."""
    per_grade: tuple[GradeMetrics, ...] | None
    """Precision, recall and F1 for each grade from 0 to 4."""

    @property
    def headline(self) -> dict[str, Interval]:
        """The metrics of the whole table that there are, by name."""
        return {name: found for name in HEADLINE if (found := getattr(self, name))}


OF_GRADES = ("qwk", "linear_kappa", "accuracy", "within_one")
OF_REFERRAL = ("sensitivity", "specificity")  # the two that the benchmark judges
HEADLINE = (*OF_GRADES, *OF_REFERRAL, "auc")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReferralCounts(Record):
    """The scored units, counted by their reference and by the decision to refer."""

    true_positive: int
    """Units with referable disease that were referred."""
    false_negative: int
    """Units with referable disease that were missed."""
    false_positive: int
    """Units without referable disease that were referred."""
    true_negative: int
    """Units without referable disease that were not referred."""

    @property
    def diseased(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def healthy(self) -> int:
        return self.true_negative + self.false_positive


@dataclasses.dataclass(frozen=True, kw_only=True)
class Benchmark(Record):
    """Whether the referrals meet the paper's benchmark for screening."""

    verdict: str
    """It is `met` if both intervals lie at or above their targets, `not met` if either lies
    wholly below its target, and `inconclusive` otherwise."""
    sensitivity: float
    """The sensitivity that the benchmark asks for."""
    specificity: float
    """The specificity that the benchmark asks for."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Screening(Record):
    """The referral metrics of the graded units alone, with every refused unit left out."""

    n: int
    """The number of labelled units that have a grade."""
    sensitivity: Interval
    """The sensitivity on those units."""
    specificity: Interval
    """The specificity on those units."""
    verdict: str
    """The benchmark's verdict on those units."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Refused(Screening):
    """The labelled units that have no grade, and the metrics when they count as referrals."""

    n: int
    """The number of labelled units without a grade."""
    sensitivity: Interval
    """The whole table's sensitivity, with those units counted as referred."""
    specificity: Interval
    """The whole table's specificity, with those units counted as referred."""
    verdict: str
    """The benchmark's verdict, with those units counted as referred."""
    reasons: Mapping[str, int]
    """The number of those units for each status. The numbers add up to `n`."""
    unread: int = 0
    """How many of the `n` have a file that is missing or could not be read. A lost file is not a
    finding, so these are in no metric and do not count as referred."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Stage(Record):
    """One step on the way from what was given to what was scored."""

    stage: str
    """The name of the step, such as `images scored`."""
    n: int
    """The number of images or units at this step."""
    less: Mapping[str, int]
    """How many are left out before the next step, by reason. The next step's `n` is this one's
    minus all of these."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class HumanUngradable(Record):
    """What became of the images that the human grader could not grade."""

    n: int
    """The number of such images."""
    caught: int
    """How many of them the quality check refused too."""
    unread: int
    """How many have a file that is missing or could not be read. They do not count as caught."""
    referred: int
    """How many got a grade and were referred."""
    passed: int
    """How many got a grade and were not referred."""
    units: int
    """The number of units that were left out of the metrics because of such images."""
    units_passed: int
    """How many of those units were not referred."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrationMetrics(Record):
    """Whether `p_referable` can be read as a probability.

    The fits keep each probability at least 0.000001 from 0 and from 1.
    """

    slope: Interval
    """The slope of a logistic fit on the log-odds. The ideal is 1, and below 1 the probabilities
    are too extreme. It is undefined if the probabilities of the two classes do not overlap."""
    intercept: Interval
    """The intercept of that fit with the slope held at 1. The ideal is 0, and above 0 the
    probabilities are too low."""
    joint_intercept: Interval
    """The intercept that is fitted together with the slope."""
    brier: Interval
    """The Brier score, which is the mean squared error of the probabilities. The ideal is 0."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class AtPrevalence(Record):
    """What the sensitivity and specificity would mean in a population with a given prevalence."""

    prevalence: float
    """The share of units that are taken to have referable disease."""
    ppv: Interval
    """The positive predictive value: the share of referred units that have referable disease."""
    npv: Interval
    """The negative predictive value: the share of the other units that are free of it."""
    referred: Interval
    """The share of all units that would be referred."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group(Record):
    """The units that share one value of a column, such as one camera.

    A metric needs 10 patients of the kind that it counts, such as 10 referable ones for
    sensitivity. With fewer, it is `null`.
    """

    value: str
    """The column's value. Empty cells make the group `(blank)`, and a unit whose images disagree
    is in `(mixed)`."""
    rows: int
    """The number of units in the group."""
    patients: int
    """The number of patients in the group."""
    n: int
    """The number of its units that were scored."""
    diseased: int
    """How many of the scored units have referable disease."""
    refused: int
    """How many of its units have no grade, not counting those with a file that was not read."""
    referral: ReferralCounts
    """The group's right and wrong referrals."""
    qwk: Interval | None
    """The group's quadratic kappa."""
    sensitivity: Interval | None
    """The group's sensitivity."""
    specificity: Interval | None
    """The group's specificity."""
    auc: Interval | None
    """The group's AUC."""
    refusal_rate: Interval | None
    """The share of the group's units that have no grade, labelled or not. Units with a file that
    was not read are left out of it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Paired(Record):
    """Two graders compared on the same units."""

    n: int
    """The number of units compared."""
    first: Mapping[str, Interval]
    """The first table's metrics, by name."""
    second: Mapping[str, Interval]
    """The second grader's metrics, by name."""
    difference: Mapping[str, Interval]
    """Each metric of the first minus that of the second, with a paired interval."""
    found_only_by: Mapping[str, int]
    """Under `first` and `second`, the number of units with referable disease that only this
    grader referred."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Against(Record):
    """The comparison with a second grader, made twice so that neither gains by refusing hard
    cases."""

    all: Paired
    """The comparison on all units, in which a refusal counts as a referral."""
    both_graded: Paired
    """The comparison on the units that both graded."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaskScore(Metrics):
    """The metrics of a further task, such as macular oedema.

    Any level above 0 counts as a yes. The kappas, `accuracy` and `within_one` are given for a task
    that has three to five levels.
    """

    n: int
    """The number of units that have both a label and an answer for this task."""
    referral: ReferralCounts
    """The task's right and wrong answers, as yes or no."""
    refused: int
    """The number of units that have a label for this task but no answer."""
    calibration: CalibrationMetrics | None = None
    """Whether the task's probability can be read as one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class IntervalMethods(Record):
    """How the intervals were made. [Statistics](statistics.md) explains the methods."""

    method: str
    """The name of the method behind every interval except those under `by_image`."""
    by_image: str
    """The name of the method behind the intervals under `by_image`."""
    without_patient: int
    """The number of scored units whose patient is unknown."""
    design_effect: float
    """To allow for fellow eyes, the variance of those units is taken to be this many times that
    of independent ones."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _WithPercentile(Metrics):
    by_image: Metrics | None = None
    """The metrics of the images with the paper's intervals, which come from a percentile
    bootstrap over images."""

    @property
    def percentile(self) -> Metrics:
        """With the paper's intervals. An old result without `by_image` has them as its own."""
        return self.by_image or self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gap(_WithPercentile):
    """Each metric of one set minus that of another set."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Score(_WithPercentile):
    """Every metric of one predictions table.

    Each count is of the `unit`, unless it says otherwise. A result that an early version of drjax
    wrote may lack some keys.
    """

    n: int
    """The number of units that were scored. For eyes and patients, it includes those that were
    refused for their quality, which count as referred."""
    unit: str = "image"
    """What was counted: `image`, `eye` or `patient`."""
    unit_name: str = "image"
    """The unit in words, such as `patient visit`."""
    grades: tuple[int, ...] | None
    """The number of graded units that have each label from 0 to 4. It needs five grades on both
    sides."""
    confusion: tuple[tuple[int, ...], ...] | None
    """The confusion matrix of the graded units, with a row for each label and a column for each
    grade. It needs five grades on both sides."""
    referral: ReferralCounts
    """The numbers of right and wrong referrals."""
    benchmark: Benchmark
    """The verdict on the screening benchmark, and the benchmark's targets."""
    replicates: int
    """The number of bootstrap replicates behind each interval."""
    resampled: str
    """What the bootstrap resampled: `patient`, or `image` if no patient is known."""
    units: int
    """The number of patients or images that the bootstrap resampled."""
    patient_source: str | None = None
    """How the patients were known, in words, such as `the file names`. It is absent if they were
    not known."""
    intervals: IntervalMethods | None = None
    """How the intervals were made."""
    rows: int
    """The number of units given. For images, `rows = n + unlabelled + refused.n`. For eyes and
    patients, `rows = n + unlabelled + refused.unread`."""
    unlabelled: int
    """The number of units that have no reference."""
    refused: Refused
    """The labelled units without a grade, and the metrics when they count as referred."""
    graded: Screening | None = None
    """The referral metrics with all of those units left out."""
    threshold: float | None = None
    """The referral threshold, if one was given in place of the table's own referrals."""
    own_threshold: int = 0
    """The number of images whose referral differs from the rule that a grade of 2 or more is
    referred."""
    flow: tuple[Stage, ...] = ()
    """The steps from what was given to what was scored, with every exclusion."""
    incomplete: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """When eyes or patients are scored, this counts the images `without_patient`, `without_eye`
    and `without_visit`, the patients with only `one_eye`, and the units that are
    `partly_referenced`, which means that one of their images has no reference."""
    human_ungradable: HumanUngradable | None = None
    """What became of the images that the human grader could not grade."""
    calibration: CalibrationMetrics | None = None
    """The calibration metrics. They need the column `p_referable`."""
    at_prevalence: AtPrevalence | None = None
    """The predictive values, if a prevalence was given."""
    by: Mapping[str, tuple[Group, ...]] | None = None
    """The groups of each column that was asked for. A table of several sites also has `site`."""
    against: Against | None = None
    """The comparison with a second grader, if one was given."""
    tasks: Mapping[str, TaskScore] | None = None
    """The metrics of each further task, by name."""
    other: "Score | None" = None
    """The other table's result, if the gap to another table was asked for."""
    gap: Gap | None = None
    """Each metric of this table minus that of the other table."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference(Metrics):
    """Each metric of one variant minus another's, paired by image and by training seed."""

    within_noise: Mapping[str, bool]
    """For each main metric, whether its interval includes 0."""
    seeds: int
    """The number of training seeds that were paired."""
    covers: str
    """What the intervals allow for: `images and seeds`, or `images only` if there is one seed."""
