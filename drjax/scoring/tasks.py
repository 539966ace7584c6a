"""The metrics of a further task, such as macular oedema."""

import dataclasses

import numpy as np
from jaxtyping import Int

from drjax.data.examples import NO_GRADE
from drjax.data.predictions import UNKNOWN, Predictions
from drjax.data.tables import TEXT
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.scoring import unit_metrics
from drjax.scoring.results import OF_GRADES, TaskScore
from drjax.scoring.units import Units, by_unit, largest_in, patients_of
from drjax.stats.estimates import Estimates, estimate_metrics
from drjax.stats.tallies import Outcomes
from drjax.status import Status

Levels = Int[np.ndarray, " n"]


def score_tasks(images: Predictions, unit: str, replicates: int) -> dict[str, TaskScore]:
    """Each task that has both answers and labels."""
    scores = {}
    for task, (answer, probability, label) in images.tasks.items():
        if answer is None or label is None or (label == UNKNOWN).all():
            continue
        unanswered = images.graded & (answer == UNKNOWN)
        # As a table of yes and no, the task follows the grade's rules for eyes and patients.
        yes_or_no = dataclasses.replace(
            images,
            status=np.where(unanswered, Status.NO_GRADE, np.asarray(images.status, TEXT)),
            grade=np.full(len(images), NO_GRADE),
            referable=answer > 0,
            p_referable=probability,
            label=None,
            referable_label=np.minimum(label, 1),
            ungradable=None,
        )
        units = by_unit(yes_or_no, unit)
        graded = unit_metrics.graded(units.table)
        estimates = unit_metrics.graded_estimates(graded, replicates)
        estimates |= _of_levels(units, label, np.where(images.graded, answer, UNKNOWN), replicates)
        scores[task] = TaskScore(
            **unit_metrics.metric_fields(unit_metrics.intervals_of(estimates)),
            n=len(graded),
            referral=unit_metrics.referral_counts(graded),
            refused=int(units.table.referenced.sum()) - len(graded),
            calibration=unit_metrics.calibration_metrics(graded, estimates),
        )
    return scores


def _of_levels(units: Units, label: Levels, answer: Levels, replicates: int) -> Estimates:
    """Agreement on the level, where both sides have three to five. A unit takes its highest."""
    if not all(1 < levels.max() < NUM_GRADES for levels in (label, answer)):
        return {}
    both = (label != UNKNOWN) & (answer != UNKNOWN)
    labels, answers = (
        largest_in(units.of_row, np.where(both, levels, UNKNOWN), UNKNOWN)
        for levels in (label, answer)
    )
    rows = units.table.referenced & units.table.graded & (labels != UNKNOWN)
    labels, answers = labels[rows], answers[rows]
    outcomes = Outcomes(labels >= REFERABLE_GRADE, answers >= REFERABLE_GRADE, labels, answers)
    estimates = estimate_metrics(outcomes, patients_of(units.table.select(rows)), replicates)
    return {name: estimates[name] for name in OF_GRADES}
