"""From predictions to figures with intervals, as plain values that JSON can hold."""

import collections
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
from drjax.scoring.results import Difference, Gap, Score
from drjax.scoring.second_grader import Grader, compare, paired
from drjax.scoring.subgroups import score_groups
from drjax.scoring.unit_metrics import HEADLINE, Estimates, as_figures, intervals_of
from drjax.scoring.units import IMAGE, PATIENT, by_unit, check_unit, patient_numbers
from drjax.stats import screening
from drjax.stats.differences import gap, paired_difference
from drjax.stats.prevalence import predictive_values
from drjax.stats.reliability import estimate_reliability


@dataclasses.dataclass(frozen=True)
class ScoreOptions:
    """What a screening programme may ask beyond the figures by image."""

    unit: str = IMAGE
    by: Sequence[str] = ()  # headers of the columns to group by
    prevalence: float | None = None
    against: Grader | None = None

    def checked(self, images: Predictions) -> tuple[Predictions, Predictions | None]:
        """The images and the second grader's, if the table can answer. Reads no grade."""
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
            f"{path} has nothing to score: of {len(predictions)} rows, "
            f"{predictions.referenced.sum()} have a label and {predictions.graded.sum()} a grade "
            "with status ok. Fill in both. If its status column means something else, "
            "turn it off with --status_column="
        )
    return predictions


def score_predictions(
    predictions: Predictions, replicates: int = 5000, questions: ScoreOptions = BY_IMAGE
) -> dict[str, Any]:
    """What `drjax score --json` prints. docs/scoring.md describes each key."""
    images, second = questions.checked(_with_reference(predictions))
    unit = questions.unit
    result = score_unit(images, unit, replicates, questions.prevalence)
    if questions.by:
        result["by"] = {by: score_groups(images, unit, by, replicates) for by in questions.by}
    if second is not None:
        result["against"] = compare(images, second, unit, replicates)
    return result


def score_unit(
    images: Predictions, unit: str, replicates: int, prevalence: float | None = None
) -> dict[str, Any]:
    """Refuses nothing: a patient or an eye that is not understood counts as blank."""
    units = by_unit(images, unit)
    table = units.table
    noun = f"{unit} visit" if unit != IMAGE and any(table.text("visit")) else unit
    scored, graded = unit_metrics.scored(table, unit), unit_metrics.graded(table)
    reasons = refusal_reasons(table)

    of_graded = unit_metrics.graded_estimates(table, replicates)
    of_all = unit_metrics.referral_estimates(table, replicates) if reasons else of_graded
    headline = of_graded if unit == IMAGE else of_graded | of_all
    result = {
        "n": len(scored),
        "unit": unit,
        "unit_name": noun,
        **as_figures(intervals_of(headline)),
        **_grade_counts(table),
        "referral": unit_metrics.referral_counts(scored),
        "benchmark": {
            "verdict": unit_metrics.referral_figures(headline)["verdict"],
            "sensitivity": screening.TARGET_SENSITIVITY,
            "specificity": screening.TARGET_SPECIFICITY,
        },
        "replicates": replicates,
        "resampled": PATIENT if any(scored.text("patient")) else IMAGE,
        "units": unit_metrics.count_patients(scored),
        "rows": len(table),
        "unlabelled": int(np.sum(~table.referenced)),
        "refused": {
            "n": sum(reasons.values()),
            "reasons": reasons,
            **unit_metrics.referral_figures(of_all),
        },
        "graded": {"n": len(graded), **unit_metrics.referral_figures(of_graded)},
        "own_threshold": _own_threshold(images),
        "flow": flow(units, unit, noun),
        "incomplete": units.caveats,
        "human_ungradable": human_ungradable(images, units),
    }
    if graded.p_referable is not None:
        found = estimate_reliability(graded.diseased, graded.p_referable, patient_numbers(graded))
        result["calibration"] = {name: figure.as_json() for name, figure in found._asdict().items()}
    if unit == IMAGE and result["resampled"] == PATIENT:
        alone = unit_metrics.graded_estimates(_without_patients(table), replicates)
        result["by_image"] = as_figures(intervals_of(alone))
    if prevalence is not None:
        result["at_prevalence"] = _at_prevalence(headline, prevalence)
    return result


def score_gap(
    first: Predictions, second: Predictions, replicates: int = 5000, unit: str = IMAGE
) -> dict[str, Any]:
    """Every figure of the first set minus the second's, each set resampled on its own."""
    sets = [by_unit(_with_reference(images), unit).table for images in (first, second)]

    def gaps(tables: Sequence[Predictions]) -> dict[str, Any]:
        a, b = (unit_metrics.headline_estimates(tables[i], unit, replicates, i) for i in range(2))
        return as_figures({name: gap(a[name], b[name]) for name in a if name in b})

    result = gaps(sets)
    if unit == IMAGE and any(any(unit_metrics.graded(table).text("patient")) for table in sets):
        result["by_image"] = gaps([_without_patients(table) for table in sets])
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
    runs = [unit_metrics.graded(_with_reference(run)) for run in (*first, *second)]
    runs = [run.select(np.argsort(run.image, kind="stable")) for run in runs]
    for run in runs[1:]:
        _check_same_images(runs[0], run)
    runs = [dataclasses.replace(run, patient=runs[0].patient) for run in runs]
    estimates = [unit_metrics.graded_estimates(run, replicates) for run in runs]
    seeds = len(first)
    differences = {
        name: paired_difference(
            [run[name] for run in estimates[:seeds]], [run[name] for run in estimates[seeds:]]
        )
        for name in estimates[0]
        if all(name in run for run in estimates)
    }
    return {
        **as_figures(differences),
        "within_noise": {
            name: not (interval.low > 0 or interval.high < 0)
            for name, interval in differences.items()
            if name in HEADLINE
        },
        "seeds": seeds,
        "covers": "images and seeds" if seeds > 1 else "images only",
    }


def score_table(
    predictions: Predictions, replicates: int = 5000, options: ScoreOptions = BY_IMAGE
) -> Score:
    return Score.from_json(score_predictions(predictions, replicates, options))


def score_units(images: Predictions, unit: str, replicates: int) -> Score:
    return Score.from_json(score_unit(images, unit, replicates))


def gap_between(
    first: Predictions, second: Predictions, replicates: int = 5000, unit: str = IMAGE
) -> Gap:
    return Gap.from_json(score_gap(first, second, replicates, unit))


def difference_between(
    first: Sequence[Predictions], second: Sequence[Predictions], replicates: int = 5000
) -> Difference:
    return Difference.from_json(score_difference(first, second, replicates))


def _check_same_images(first: Predictions, second: Predictions) -> None:
    a, b = (
        collections.Counter(zip(run.image.tolist(), run.labels.tolist(), strict=True))
        for run in (first, second)
    )
    if unmatched := sorted({image for image, _ in (a - b) + (b - a)}):
        raise UserError(
            f"the runs cannot be paired: {len(unmatched)} images, such as {unmatched[0]!r}, are "
            "scored in only one of them or labelled differently. Compare runs on one test set."
        )


def _with_reference(predictions: Predictions) -> Predictions:
    if predictions.label is None and predictions.referable_label is None:
        raise UserError("these predictions have no labels to score against. Add a label column.")
    return predictions


def _without_patients(table: Predictions) -> Predictions:
    return dataclasses.replace(table, patient=None)


def _grade_counts(table: Predictions) -> dict[str, Any]:
    if not table.on_five_grades:
        return {"grades": None, "confusion": None}
    graded, confusion = unit_metrics.graded(table), np.zeros((NUM_GRADES, NUM_GRADES), int)
    np.add.at(confusion, (graded.labels, graded.grade), 1)
    return {"grades": confusion.sum(1).tolist(), "confusion": confusion.tolist()}


def _own_threshold(images: Predictions) -> int:
    """How many images' referral is not what their grade alone would give."""
    has_grade = images.graded & (images.grade >= 0)
    return int(np.sum(has_grade & (images.referred != (images.grade >= REFERABLE_GRADE))))


def _at_prevalence(estimates: Estimates, prevalence: float) -> dict[str, Any]:
    values = predictive_values(estimates["sensitivity"], estimates["specificity"], prevalence)
    return {"prevalence": prevalence, **{name: value.as_json() for name, value in values.items()}}
