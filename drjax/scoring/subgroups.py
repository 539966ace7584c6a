"""Counts, figures and refusal rates for each camera, sex or other group."""

from typing import Any

from drjax.data.predictions import Predictions
from drjax.scoring import unit_metrics
from drjax.scoring.groups import BLANK, FEWEST_PATIENTS, MIXED, unit_groups
from drjax.scoring.units import by_unit, patient_numbers
from drjax.stats.estimates import Estimate, estimate_share

_FIGURES = ("qwk", "sensitivity", "specificity", "auc")


def score_groups(
    images: Predictions, unit: str, header: str, replicates: int
) -> list[dict[str, Any]]:
    units = by_unit(images, unit)
    groups = unit_groups(images, header, units.of_row)
    values = sorted(set(groups.tolist()), key=lambda value: (value in (BLANK, MIXED), value))
    by_grade = units.table.on_five_grades
    return [
        {"value": value, **_score(units.table.select(groups == value), unit, by_grade, replicates)}
        for value in values
    ]


def _score(table: Predictions, unit: str, by_grade: bool, replicates: int) -> dict[str, Any]:
    scored, refused = unit_metrics.scored(table, unit), ~table.graded
    estimates = unit_metrics.headline_estimates(table, unit, replicates)
    if not by_grade:
        estimates.pop("qwk", None)
    estimates["refusal_rate"] = estimate_share(refused, patient_numbers(table), replicates)
    return {
        "rows": len(table),
        "patients": unit_metrics.count_patients(table),
        "n": len(scored),
        "diseased": int(scored.diseased.sum()),
        "refused": int(refused.sum()),
        "referral": unit_metrics.referral_counts(scored),
        **{name: _if_enough(estimates.get(name)) for name in (*_FIGURES, "refusal_rate")},
    }


def _if_enough(estimate: Estimate | None) -> dict[str, Any] | None:
    return estimate.interval.as_json() if estimate and estimate.trials >= FEWEST_PATIENTS else None
