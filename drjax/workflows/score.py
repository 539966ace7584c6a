"""From predictions to figures with intervals, as plain values that JSON can hold."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from drjax.data.predictions import NO_GRADE, Predictions, read_predictions
from drjax.data.table_headers import patient_key
from drjax.errors import UserError
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.stats import screening
from drjax.stats.differences import gap, paired_difference
from drjax.stats.estimates import Estimate, estimate_auc, estimate_grading
from drjax.stats.intervals import Interval
from drjax.stats.resampling import number_units

HEADLINE = ("qwk", "linear_kappa", "accuracy", "within_one", "sensitivity", "specificity", "auc")
PER_GRADE = ("precision", "recall", "f1")


def read_scorable(path: Path, columns: Mapping[str, str]) -> Predictions:
    """Reads a predictions table, and refuses one that holds nothing to score."""
    predictions = read_predictions(path, columns, need_labels=True)
    if not len(_scored(predictions)):
        raise UserError(
            f"{path} has nothing to score: of {len(predictions)} rows, "
            f"{len(_labelled(predictions))} have a label and {predictions.graded.sum()} a grade "
            "with status ok. Fill in both. If its status column means something else, "
            "turn it off with --status_column="
        )
    return predictions


def score_predictions(predictions: Predictions, replicates: int = 5000) -> dict[str, Any]:
    """What `drjax score --json` prints. docs/scoring.md describes each key."""
    labelled = _labelled(predictions)
    scored = _scored(predictions)
    units = _units(scored)
    intervals = _intervals(_estimates(scored, units, replicates))
    result = {
        "n": len(scored),
        **_figures(intervals),
        **_counts(scored),
        "benchmark": {
            "verdict": _verdict(intervals),
            "sensitivity": screening.TARGET_SENSITIVITY,
            "specificity": screening.TARGET_SPECIFICITY,
        },
        "replicates": replicates,
        "resampled": _unit_name(scored),
        "units": len(np.unique(units)),
        "rows": len(predictions),
        "unlabelled": len(predictions) - len(labelled),
        "refused": _refusals(labelled, intervals, replicates),
    }
    if result["resampled"] == "patient":
        by_image = _estimates(scored, np.arange(len(scored)), replicates)
        result["by_image"] = _figures(_intervals(by_image))
    return result


def score_gap(first: Predictions, second: Predictions, replicates: int = 5000) -> dict[str, Any]:
    """Every figure of the first set minus the second's, each set resampled on its own."""
    sets = [_scored(first), _scored(second)]

    def gaps(units: Sequence[np.ndarray]) -> dict[str, Any]:
        a, b = (_estimates(sets[i], units[i], replicates, seed=i) for i in range(2))
        return _figures({name: gap(a[name], b[name]) for name in a if name in b})

    result = gaps([_units(scored) for scored in sets])
    if "patient" in map(_unit_name, sets):
        result["by_image"] = gaps([np.arange(len(scored)) for scored in sets])
    return result


def score_difference(
    first: Sequence[Predictions], second: Sequence[Predictions], replicates: int = 5000
) -> dict[str, Any]:
    """Every figure of one variant minus another's, paired by image and by training seed.

    Each variant gives one table for each seed, in the same order of seeds.
    """
    if not first or len(first) != len(second):
        raise UserError(
            f"cannot pair {len(first)} runs with {len(second)}. Run both with the same seeds."
        )
    runs = [_scored(run) for run in (*first, *second)]
    runs = [run.select(np.argsort(run.image, kind="stable")) for run in runs]
    for run in runs[1:]:
        _check_same_images(runs[0], run)
    estimates = [_estimates(run, _units(runs[0]), replicates) for run in runs]
    seeds = len(first)
    differences = {
        name: paired_difference(
            [run[name] for run in estimates[:seeds]], [run[name] for run in estimates[seeds:]]
        )
        for name in estimates[0]
        if all(name in run for run in estimates)
    }
    return {
        **_figures(differences),
        "within_noise": {
            name: not (interval.low > 0 or interval.high < 0)
            for name, interval in differences.items()
            if name in HEADLINE
        },
        "seeds": seeds,
        "covers": "images and seeds" if seeds > 1 else "images only",
    }


def _check_same_images(first: Predictions, second: Predictions) -> None:
    a, b = (
        collections.Counter(zip(run.image.tolist(), _labels(run).tolist(), strict=True))
        for run in (first, second)
    )
    if unmatched := sorted({image for image, _ in (a - b) + (b - a)}):
        raise UserError(
            f"the runs cannot be paired: {len(unmatched)} images, such as {unmatched[0]!r}, are "
            "scored in only one of them or labelled differently. Compare runs on one test set."
        )


def _labels(predictions: Predictions) -> Int[np.ndarray, " n"]:
    if predictions.label is None:
        raise UserError("these predictions have no labels to score against. Add a label column.")
    return predictions.label


def _labelled(predictions: Predictions) -> Predictions:
    return predictions.select(_labels(predictions) != NO_GRADE)


def _scored(predictions: Predictions) -> Predictions:
    return predictions.select((_labels(predictions) != NO_GRADE) & predictions.graded)


def _units(predictions: Predictions) -> Int[np.ndarray, " n"]:
    if predictions.patient is None:
        return np.arange(len(predictions))
    return number_units(patient_key(str(patient)) for patient in predictions.patient)


def _unit_name(predictions: Predictions) -> str:
    patients = [] if predictions.patient is None else predictions.patient.tolist()
    return "patient" if any(patient != "" for patient in patients) else "image"


def _estimates(
    scored: Predictions, units: Int[np.ndarray, " n"], replicates: int, seed: int = 0
) -> dict[str, Estimate]:
    labels = _labels(scored)
    estimates = estimate_grading(labels, scored.grade, scored.referred, units, replicates, seed)
    if scored.p_referable is not None:
        diseased = labels >= REFERABLE_GRADE
        estimates["auc"] = estimate_auc(diseased, scored.p_referable, units, replicates, seed)
    return estimates


def _intervals(estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
    return {name: estimate.interval for name, estimate in estimates.items()}


def _figures(intervals: Mapping[str, Interval]) -> dict[str, Any]:
    return {
        **{name: intervals[name].as_json() for name in HEADLINE if name in intervals},
        "per_grade": [
            {name: intervals[f"{name}_{grade}"].as_json() for name in PER_GRADE}
            for grade in range(NUM_GRADES)
        ],
    }


def _verdict(intervals: Mapping[str, Interval]) -> str:
    return screening.benchmark_verdict(intervals["sensitivity"], intervals["specificity"])


def _counts(scored: Predictions) -> dict[str, Any]:
    confusion = np.zeros((NUM_GRADES, NUM_GRADES), int)
    np.add.at(confusion, (_labels(scored), scored.grade), 1)
    diseased, referred = _labels(scored) >= REFERABLE_GRADE, scored.referred
    return {
        "grades": confusion.sum(1).tolist(),
        "confusion": confusion.tolist(),
        "referral": {
            "true_positive": int(np.sum(diseased & referred)),
            "false_negative": int(np.sum(diseased & ~referred)),
            "false_positive": int(np.sum(~diseased & referred)),
            "true_negative": int(np.sum(~diseased & ~referred)),
        },
    }


def _refusals(
    labelled: Predictions, intervals: Mapping[str, Interval], replicates: int
) -> dict[str, Any]:
    """How many images got no grade and why, and the screening figures with those referred."""
    reasons = collections.Counter(labelled.status[~labelled.graded].tolist())
    if reasons:
        grades = np.where(labelled.graded, labelled.grade, 0)  # only referrals are read below
        intervals = _intervals(
            estimate_grading(
                _labels(labelled), grades, labelled.referred, _units(labelled), replicates
            )
        )
    return {
        "n": reasons.total(),
        "reasons": dict(sorted(reasons.items())),
        "sensitivity": intervals["sensitivity"].as_json(),
        "specificity": intervals["specificity"].as_json(),
        "verdict": _verdict(intervals),
    }
