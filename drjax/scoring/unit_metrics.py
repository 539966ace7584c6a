"""The estimates of a table with a row for each unit: an image, an eye or a patient."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.grades import NUM_GRADES
from drjax.scoring.results import (
    HEADLINE,
    OF_REFERRAL,
    CalibrationMetrics,
    GradeMetrics,
    ReferralCounts,
)
from drjax.scoring.units import IMAGE, patients_of, unread
from drjax.stats.checks import check_whole_number
from drjax.stats.estimates import Estimate, Estimates, estimate_metrics, estimate_share
from drjax.stats.intervals import Interval
from drjax.stats.percentile import percentile_metrics
from drjax.stats.reliability import calibration_line
from drjax.stats.tallies import Outcomes


def check_scorable(predictions: Predictions, replicates: int) -> None:
    check_whole_number("replicates", replicates, least=1)
    if not isinstance(predictions, Predictions):
        raise TypeError(
            "predictions must be a table from read_predictions; "
            f"got {type(predictions).__name__}. For arrays, use score_arrays."
        )
    if predictions.label is None and predictions.referable_label is None:
        raise UserError("These predictions have no labels to score against. Add a label column.")


def judged(table: Predictions) -> Predictions:
    """The units that have a reference, and that the grader saw: it graded or refused them."""
    return table.select(table.referenced & ~unread(table))


def graded(table: Predictions) -> Predictions:
    """The units that have both a reference and the grader's answer."""
    return table.select(table.referenced & table.graded)


def scored(table: Predictions, unit: str) -> Predictions:
    """A refused image is taken again, but an eye or a patient without a grade is referred."""
    return graded(table) if unit == IMAGE else judged(table)


def graded_estimates(table: Predictions, replicates: int, seed: int = 0) -> Estimates:
    """Every metric that the graded units allow."""
    return estimate_metrics(_outcomes(table), patients_of(graded(table)), replicates, seed)


def percentile_estimates(images: Predictions, replicates: int, seed: int = 0) -> Estimates:
    return percentile_metrics(_outcomes(images), replicates, seed)


def _outcomes(table: Predictions) -> Outcomes:
    rows = graded(table)
    outcomes = Outcomes(rows.diseased, rows.referred, p_referable=rows.p_referable)
    if not table.on_five_grades:
        return outcomes
    return outcomes._replace(labels=rows.labels, grades=rows.grade)


def referral_estimates(table: Predictions, replicates: int, seed: int = 0) -> Estimates:
    """Sensitivity and specificity, with every refusal counted as a referral."""
    rows = judged(table)
    outcomes = Outcomes(rows.diseased, rows.referred)
    return estimate_metrics(outcomes, patients_of(rows), replicates, seed)


def headline_estimates(table: Predictions, unit: str, replicates: int, seed: int = 0) -> Estimates:
    estimates = graded_estimates(table, replicates, seed)
    if not scored(table, unit).graded.all():
        estimates |= referral_estimates(table, replicates, seed)
    return estimates


def refusal_rate(table: Predictions, replicates: int) -> Estimate:
    """Among the units that the grader saw, with a reference or without."""
    seen = table.select(~unread(table))
    return estimate_share(~seen.graded, patients_of(seen), replicates)


def calibration_metrics(rows: Predictions, estimates: Estimates) -> CalibrationMetrics | None:
    """Of graded rows, given their estimates."""
    if rows.p_referable is None:
        return None
    line = calibration_line(rows.diseased, rows.p_referable, patients_of(rows))
    return CalibrationMetrics(**line, brier=estimates["brier"].interval)


def intervals_of(estimates: Estimates) -> dict[str, Interval]:
    return {name: estimate.interval for name, estimate in estimates.items()}


def metric_fields(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    """The fields of `Metrics`."""
    per_grade = None
    if "f1_0" in intervals:
        per_grade = tuple(
            GradeMetrics(
                **{name: intervals[f"{name}_{k}"] for name in ("precision", "recall", "f1")}
            )
            for k in range(NUM_GRADES)
        )
    return {name: intervals.get(name) for name in HEADLINE} | {"per_grade": per_grade}


def referral_intervals(estimates: Estimates) -> dict[str, Any]:
    return {name: estimates[name].interval for name in OF_REFERRAL}


def referral_counts(rows: Predictions) -> ReferralCounts:
    diseased, referred = rows.diseased, rows.referred
    return ReferralCounts(
        true_positive=int(np.sum(diseased & referred)),
        false_negative=int(np.sum(diseased & ~referred)),
        false_positive=int(np.sum(~diseased & referred)),
        true_negative=int(np.sum(~diseased & ~referred)),
    )
