"""From a predictions table to its metrics, with intervals."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions, read_predictions
from drjax.errors import UserError
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.scoring import unit_metrics
from drjax.scoring.flow import flow, human_ungradable, refusal_reasons
from drjax.scoring.groups import unit_groups
from drjax.scoring.operating_points import at_threshold
from drjax.scoring.results import (
    AtPrevalence,
    Benchmark,
    IntervalMethods,
    Metrics,
    Refused,
    Score,
    Screening,
)
from drjax.scoring.second_grader import Grader, compare, paired
from drjax.scoring.subgroups import score_groups
from drjax.scoring.tasks import score_tasks
from drjax.scoring.unit_metrics import intervals_of, metric_fields
from drjax.scoring.units import IMAGE, PATIENT, by_unit, check_unit, patients_of, unread
from drjax.stats import estimates, percentile, screening
from drjax.stats.estimates import Estimates
from drjax.stats.prevalence import predictive_values
from drjax.stats.resampling import DESIGN_EFFECT


@dataclasses.dataclass(frozen=True)
class ScoreOptions:
    """What a screening programme may ask beyond the metrics by image.

    Attributes:
        unit: What is counted: "image", "eye" or "patient".
        by: The headers of the columns to give results by, such as `("camera",)`.
        prevalence: The share of units with referable disease, for predictive values.
        against: A second grader of the same images, from `second_grader.read_grader`.
        threshold: Refers from this `p_referable` up, in place of the table's own referrals. The
            second grader's stay as they are.
    """

    unit: str = IMAGE
    by: Sequence[str] = ()
    prevalence: float | None = None
    against: Grader | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.by, str):
            raise TypeError(f"by must be a sequence of headers; got the string {self.by!r}")
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise ValueError(f"prevalence must lie between 0 and 1; got {self.prevalence!r}")

    def checked(self, images: Predictions) -> tuple[Predictions, Predictions | None]:
        """The images and the second grader's, if the table can answer. Reads no grade."""
        images = at_threshold(images, self.threshold)
        images, second = paired(images, self.against) if self.against else (images, None)
        check_unit(images, self.unit)
        for header in self.by:
            unit_groups(images, header, np.arange(len(images)))
        return images, second


BY_IMAGE = ScoreOptions()


def read_scorable(path: Path, columns: Mapping[str, str]) -> Predictions:
    """Reads a predictions table, and refuses one that holds nothing to score."""
    predictions = read_predictions(path, columns, need_labels=True)
    if not len(unit_metrics.graded(predictions)):
        raise UserError(
            f"{path} has nothing to score, because no row has both a label and a grade. Of its "
            f"{len(predictions)} rows, {predictions.referenced.sum()} have a label, and "
            f"{predictions.graded.sum()} have a grade and the status ok. If its status column is "
            "about something else, ignore that column with `status_column=`."
        )
    return predictions


def score_table(
    predictions: Predictions, replicates: int = 5000, options: ScoreOptions = BY_IMAGE
) -> Score:
    """Every metric of a table, and all that the options ask for."""
    unit_metrics.check_scorable(predictions, replicates)
    images, second = options.checked(predictions)
    unit, paper = options.unit, unit_metrics.percentile_estimates(images, replicates)
    return dataclasses.replace(
        score_units(images, unit, replicates, options.prevalence),
        threshold=options.threshold,
        by_image=Metrics(**metric_fields(intervals_of(paper))),
        by=score_groups(images, unit, options.by, replicates) or None,
        against=None if second is None else compare(images, second, unit, replicates),
    )


def score_units(
    images: Predictions, unit: str, replicates: int, prevalence: float | None = None
) -> Score:
    """The metrics by one unit. A patient or an eye that is not understood counts as blank."""
    units = by_unit(images, unit)
    table = units.table
    noun = f"{unit} visit" if unit != IMAGE and any(table.text("visit")) else unit
    scored, graded = unit_metrics.scored(table, unit), unit_metrics.graded(table)
    reasons, patients = refusal_reasons(table), patients_of(scored)

    of_graded = unit_metrics.graded_estimates(table, replicates)
    of_all = unit_metrics.referral_estimates(table, replicates) if reasons else of_graded
    headline = of_graded if unit == IMAGE else of_graded | of_all
    return Score(
        n=len(scored),
        unit=unit,
        unit_name=noun,
        **metric_fields(intervals_of(headline)),
        **_grade_counts(table),
        referral=unit_metrics.referral_counts(scored),
        benchmark=Benchmark(
            verdict=_screening(headline)["verdict"],
            sensitivity=screening.TARGET_SENSITIVITY,
            specificity=screening.TARGET_SPECIFICITY,
        ),
        replicates=replicates,
        resampled=IMAGE if patients.unknown.all() else PATIENT,
        units=len(patients.unknown),
        patient_source=images.patient_source or None,
        intervals=IntervalMethods(
            method=estimates.METHOD,
            by_image=percentile.METHOD,
            without_patient=int(patients.unknown.sum()),
            design_effect=DESIGN_EFFECT,
        ),
        rows=len(table),
        unlabelled=int(np.sum(~table.referenced)),
        refused=Refused(
            n=sum(reasons.values()),
            reasons=reasons,
            unread=int(np.sum(table.referenced & unread(table))),
            **_screening(of_all),
        ),
        graded=Screening(n=len(graded), **_screening(of_graded)),
        own_threshold=_own_threshold(images),
        flow=flow(units, unit, noun),
        incomplete=units.caveats,
        human_ungradable=human_ungradable(images, units),
        calibration=unit_metrics.calibration_metrics(graded, of_graded),
        at_prevalence=None if prevalence is None else _at_prevalence(headline, prevalence),
        tasks=score_tasks(images, unit, replicates) or None,
    )


def _screening(found: Estimates) -> dict[str, Any]:
    intervals = unit_metrics.referral_intervals(found)
    return intervals | {"verdict": screening.benchmark_verdict(**intervals)}


def _grade_counts(table: Predictions) -> dict[str, Any]:
    if not table.on_five_grades:
        return {"grades": None, "confusion": None}
    graded, confusion = unit_metrics.graded(table), np.zeros((NUM_GRADES, NUM_GRADES), int)
    np.add.at(confusion, (graded.labels, graded.grade), 1)
    rows = tuple(map(tuple, confusion.tolist()))
    return {"grades": tuple(map(sum, rows)), "confusion": rows}


def _own_threshold(images: Predictions) -> int:
    """How many images' referral is not what their grade alone would give."""
    has_grade = images.graded & (images.grade >= 0)
    return int(np.sum(has_grade & (images.referred != (images.grade >= REFERABLE_GRADE))))


def _at_prevalence(found: Estimates, prevalence: float) -> AtPrevalence:
    values = predictive_values(found["sensitivity"], found["specificity"], prevalence)
    return AtPrevalence(prevalence=prevalence, **values)
