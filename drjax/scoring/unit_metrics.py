"""The estimates of a table with a row for each unit: an image, an eye or a patient."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drjax.data.predictions import Predictions
from drjax.grades import NUM_GRADES
from drjax.scoring.units import IMAGE, patient_numbers
from drjax.stats import screening
from drjax.stats.estimates import Estimate, estimate_auc, estimate_grading, estimate_referral
from drjax.stats.intervals import Interval

OF_GRADES = ("qwk", "linear_kappa", "accuracy", "within_one")
OF_REFERRAL = ("sensitivity", "specificity")
HEADLINE = (*OF_GRADES, *OF_REFERRAL, "auc")
PER_GRADE = ("precision", "recall", "f1")

Estimates = dict[str, Estimate]


def referenced(table: Predictions) -> Predictions:
    return table.select(table.referenced)


def graded(table: Predictions) -> Predictions:
    """The units that have both a reference and the model's answer."""
    return table.select(table.referenced & table.graded)


def scored(table: Predictions, unit: str) -> Predictions:
    """A refused image is taken again, but an eye or a patient without a grade is referred."""
    return graded(table) if unit == IMAGE else referenced(table)


def graded_estimates(table: Predictions, replicates: int, seed: int = 0) -> Estimates:
    """Every figure that the graded units allow."""
    rows = graded(table)
    draws = patient_numbers(rows), replicates, seed
    if table.on_five_grades:
        estimates = estimate_grading(rows.labels, rows.grade, rows.referred, *draws)
    else:
        estimates = estimate_referral(rows.diseased, rows.referred, *draws)
    if rows.p_referable is not None:
        estimates["auc"] = estimate_auc(rows.diseased, rows.p_referable, *draws)
    return estimates


def referral_estimates(table: Predictions, replicates: int, seed: int = 0) -> Estimates:
    """Sensitivity and specificity, with every refusal counted as a referral."""
    rows = referenced(table)
    return estimate_referral(rows.diseased, rows.referred, patient_numbers(rows), replicates, seed)


def headline_estimates(table: Predictions, unit: str, replicates: int, seed: int = 0) -> Estimates:
    estimates = graded_estimates(table, replicates, seed)
    if unit != IMAGE and not table.graded[table.referenced].all():
        estimates |= referral_estimates(table, replicates, seed)
    return estimates


def intervals_of(estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
    return {name: estimate.interval for name, estimate in estimates.items()}


def as_figures(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    """The headline and per-grade figures for JSON. Those of grades are None without grades."""
    figures: dict[str, Any] = dict.fromkeys(OF_GRADES)
    figures |= {name: intervals[name].as_json() for name in HEADLINE if name in intervals}
    figures["per_grade"] = None
    if "qwk" in intervals:
        figures["per_grade"] = [
            {name: intervals[f"{name}_{grade}"].as_json() for name in PER_GRADE}
            for grade in range(NUM_GRADES)
        ]
    return figures


def referral_figures(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    intervals = [estimates[name].interval for name in OF_REFERRAL]
    figures = {name: found.as_json() for name, found in zip(OF_REFERRAL, intervals, strict=True)}
    return figures | {"verdict": screening.benchmark_verdict(*intervals)}


def referral_counts(rows: Predictions) -> dict[str, int]:
    diseased, referred = rows.diseased, rows.referred
    return {
        "true_positive": int(np.sum(diseased & referred)),
        "false_negative": int(np.sum(diseased & ~referred)),
        "false_positive": int(np.sum(~diseased & referred)),
        "true_negative": int(np.sum(~diseased & ~referred)),
    }


def count_patients(rows: Predictions) -> int:
    """A row without a patient counts as one."""
    return int(patient_numbers(rows).max(initial=-1)) + 1
