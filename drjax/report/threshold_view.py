"""The part of a page in which a reader moves the threshold.

Every number and word is made here. The page's script only picks which of them to show.
"""

import math
import shlex
from collections.abc import Callable, Mapping
from typing import NamedTuple

from drjax.data.predictions import Predictions
from drjax.report.review_text import referral_threshold
from drjax.report.scores import error_counts
from drjax.scoring.operating_points import OperatingPoint, operating_points
from drjax.scoring.results import Score
from drjax.scoring.run_metrics import RunMetrics, SetResult
from drjax.stats.intervals import Interval

# Above 0.9 a model would refuse some poor photographs that the table holds as graded.
THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.04, 0.075, *(k / 20 for k in range(1, 19)))
PREVALENCES = (0.02, 0.05, 0.1, 0.2)


class Shown(NamedTuple):
    """A number as a page gives it."""

    value: str
    range: str = ""


class SetView(NamedTuple):
    score: Score  # by patient, where they are known
    prevalence: float  # the set's own
    cells: dict[str, list[list[Shown]]]  # for each prevalence, then each threshold
    commands: list[str]  # that score the set at each threshold


class ThresholdView(NamedTuple):
    thresholds: list[str]
    in_use: int  # the place of the threshold that the rest of the page is about
    prevalences: list[str]  # the first stands for each set's own
    commands: list[str]  # that grade new photographs at each threshold
    sets: dict[str, SetView]  # those that have units both with and without disease


def programme_score(result: SetResult) -> Score:
    """A programme refers patients, so they are counted wherever some could be scored."""
    return result.per_patient if result.per_patient and result.per_patient.n else result


def threshold_view(
    metrics: RunMetrics, tables: Mapping[str, Predictions], shipped: bool
) -> ThresholdView:
    """`shipped` says that the model is the one that comes with drjax, so no command names it."""
    in_use, given = referral_threshold(metrics.origin), metrics.origin.get("threshold")
    stops = sorted({*THRESHOLDS, in_use})
    thresholds = [None if stop == in_use else stop for stop in stops]
    asked = (s.at_prevalence.prevalence for s in metrics.sets.values() if s.at_prevalence)
    prevalences = sorted({*PREVALENCES, *asked})

    sets = {}
    for name, result in metrics.sets.items():
        score, table = programme_score(result), tables[name]
        if table.p_referable is None or not (score.referral.diseased and score.referral.healthy):
            continue
        own = score.referral.diseased / score.n
        points = operating_points(
            table, score.unit, thresholds, [own, *prevalences], score.replicates
        )
        grid = [[_cells(point, row) for point in points] for row in range(1 + len(prevalences))]
        cells = {key: [[found[key] for found in row] for row in grid] for key in grid[0][0]}
        command = f"drjax score {shlex.quote(f'predictions/{name}.csv')} --unit={score.unit}"
        sets[name] = SetView(score, own, cells, [command + _flag(t) for t in thresholds])

    predict = "drjax predict PHOTOGRAPHS" + ("" if shipped else " --model=MODEL")
    return ThresholdView(
        thresholds=[f"{stop:.3g}" if stop != given else f"{stop}" for stop in stops],
        in_use=stops.index(in_use),
        prevalences=["As in the set", *(f"{100 * share:.4g}%" for share in prevalences)],
        commands=[predict + _flag(threshold or given) for threshold in thresholds],
        sets=sets,
    )


def percent(share: Interval) -> Shown:
    return _shown(share, "{:.1%}".format)


def _cells(point: OperatingPoint, prevalence: int) -> dict[str, Shown]:
    workload, (missed, false_alarms) = point.workloads[prevalence], error_counts(point.counts)
    counted = ("referred", "found", "false_alarms", "missed")
    return {
        **{key: _shown(getattr(workload, key), _per_thousand) for key in counted},
        "ppv": percent(workload.ppv),
        "sensitivity": percent(point.sensitivity),
        "specificity": percent(point.specificity),
        "missed_here": Shown(missed),
        "false_alarms_here": Shown(false_alarms),
    }


def _shown(metric: Interval, written: Callable[[float], str]) -> Shown:
    if math.isnan(metric.value + metric.low):
        return Shown("undefined")
    return Shown(written(metric.value), f"({written(metric.low)} to {written(metric.high)})")


def _per_thousand(share: float) -> str:
    """A miss must not be rounded away."""
    count = 1000 * share
    return f"{count:.1g}" if 0 < count < 0.95 else f"{count:,.0f}"


def _flag(threshold: float | None) -> str:
    return "" if threshold is None else f" --threshold={threshold}"
