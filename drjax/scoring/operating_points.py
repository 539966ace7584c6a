"""What a table's referrals would be at other thresholds, and what they mean for a programme."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.scoring import unit_metrics
from drjax.scoring.results import ReferralCounts
from drjax.scoring.units import by_unit, patients_of
from drjax.stats.decisions import checked_threshold, refer
from drjax.stats.estimates import Estimates, estimate_referrals
from drjax.stats.intervals import Interval
from drjax.stats.prevalence import predictive_values


class Workload(NamedTuple):
    """Shares of all who are screened, where a given share has referable disease."""

    referred: Interval
    found: Interval
    false_alarms: Interval
    missed: Interval
    ppv: Interval


class OperatingPoint(NamedTuple):
    counts: ReferralCounts
    sensitivity: Interval
    specificity: Interval
    workloads: tuple[Workload, ...]  # for each prevalence


def at_threshold(table: Predictions, threshold: float | None) -> Predictions:
    """The table with the referrals that `threshold` gives. None keeps its own."""
    if threshold is None:
        return table
    if table.p_referable is None:
        raise UserError(
            "`threshold` needs each image's probability of referable disease, and the table has no "
            "column 'p_referable'. Add it, or name it with `p_referable_column=HEADER`."
        )
    # A model compares in float32, and its table holds only the digits that float32 needs.
    referable = refer(table.p_referable.astype(np.float32), checked_threshold(threshold))
    return dataclasses.replace(table, referable=referable)


def operating_points(
    images: Predictions,
    unit: str,
    thresholds: Sequence[float | None],
    prevalences: Sequence[float],
    replicates: int,
) -> list[OperatingPoint]:
    """For each threshold, the sensitivity and specificity of `score_units`, and the workloads."""
    units = unit_metrics.scored(by_unit(images, unit).table, unit)
    tables = [at_threshold(units, threshold) for threshold in thresholds]
    distinct = {rows.referred.tobytes(): rows for rows in tables}  # many refer the same units
    referrals = [rows.referred for rows in distinct.values()]
    estimates = estimate_referrals(units.diseased, referrals, patients_of(units), replicates)
    points = {
        key: OperatingPoint(
            counts=unit_metrics.referral_counts(rows),
            **unit_metrics.referral_intervals(found),
            workloads=tuple(_workload(found, prevalence) for prevalence in prevalences),
        )
        for (key, rows), found in zip(distinct.items(), estimates, strict=True)
    }
    return [points[rows.referred.tobytes()] for rows in tables]


def _workload(found: Estimates, prevalence: float) -> Workload:
    sensitivity, specificity = found["sensitivity"], found["specificity"]
    values = predictive_values(sensitivity, specificity, prevalence)
    return Workload(
        referred=values["referred"],
        found=_part(prevalence, sensitivity.interval),
        false_alarms=_part(1 - prevalence, _complement(specificity.interval)),
        missed=_part(prevalence, _complement(sensitivity.interval)),
        ppv=values["ppv"],
    )


def _part(whole: float, share: Interval) -> Interval:
    return Interval(whole * share.value, whole * share.low, whole * share.high)


def _complement(share: Interval) -> Interval:
    return Interval(1 - share.value, 1 - share.high, 1 - share.low)
