"""Which photographs belong together, and who should be seen first."""

import enum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from drjax.data.examples import OEDEMA
from drjax.data.predictions import Predictions
from drjax.grades import SIGHT_THREATENING_GRADE
from drjax.scoring.notices import findings
from drjax.scoring.units import PATIENT, by_unit


class Urgency(enum.IntEnum):
    NOT_GRADED = 0
    NOT_REFERABLE = 1
    OTHER_FINDING = 2
    REFERABLE = 3
    SIGHT_THREATENING = 4


class Patient(NamedTuple):
    """One patient at one visit. A photograph of nobody known is a patient of its own."""

    rows: list[int]  # the most urgent first
    incomplete: bool  # whether an eye has photographs, and none with a grade


def urgencies(rows: Predictions) -> Int[np.ndarray, " n"]:
    """Each row's `Urgency`, by the model's answers."""
    found, none = findings(rows), np.zeros(len(rows), bool)
    levels = {
        Urgency.NOT_GRADED: ~rows.graded,
        Urgency.SIGHT_THREATENING: (rows.grade >= SIGHT_THREATENING_GRADE)
        | found.get(OEDEMA, none),
        Urgency.REFERABLE: rows.referred,
        Urgency.OTHER_FINDING: np.any([none, *found.values()], axis=0),
    }
    return np.select(list(levels.values()), list(map(int, levels)), int(Urgency.NOT_REFERABLE))


def risks(rows: Predictions) -> Float[np.ndarray, " n"]:
    """The chance of grade 3 or 4, or that of oedema if it is greater. A refused row has 0.

    A model that gives no grades has only its chance of referable disease to go by.
    """
    risk = np.asarray(rows.p_referable)
    if rows.p_grade is not None:
        risk = rows.p_grade[:, SIGHT_THREATENING_GRADE:].sum(axis=1)
    if OEDEMA in rows.tasks:
        risk = np.maximum(risk, np.asarray(rows.tasks[OEDEMA].probability))
    return np.where(rows.graded, risk, 0)


def patients_by_urgency(rows: Predictions) -> list[Patient]:
    """Each patient stands where their most urgent photograph does."""
    # The surest probabilities round to 1, and then the grade decides.
    keys = (np.nan_to_num(np.asarray(rows.p_referable)), rows.grade, risks(rows), urgencies(rows))
    units = by_unit(rows, PATIENT)
    members: dict[int, list[int]] = {}
    for row in np.lexsort([-key for key in keys]).tolist():
        members.setdefault(int(units.of_row[row]), []).append(row)
    complete = units.table.graded
    return [Patient(own, not complete[unit]) for unit, own in members.items()]
