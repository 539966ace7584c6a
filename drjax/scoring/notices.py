"""The rows that a reader of `referable` or `grade` alone would misjudge, and what each says."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Shaped

from drjax.data.examples import NO_GRADE, OEDEMA
from drjax.data.predictions import Predictions
from drjax.data.tables import TEXT
from drjax.grades import NOTICE, REFERABLE_GRADE

Mask = Bool[np.ndarray, " n"]

# No number varies in them, so that a spreadsheet can filter by each.
_REFERRED = (
    f" Referred despite a grade below {REFERABLE_GRADE}, because p_referable reaches the threshold."
)
_CLEARED = (
    f" NOT REFERRED despite a grade of {REFERABLE_GRADE} or more, because p_referable is under the "
    "threshold."
)
_OEDEMA = " MACULAR OEDEMA was found and needs review. Referable means retinopathy alone."


def findings(rows: Predictions) -> dict[str, Mask]:
    """For each further task, the graded rows whose answer is above 0."""
    return {
        task: rows.graded & (np.asarray(found.answer) > 0) for task, found in rows.tasks.items()
    }


def referred_despite_grade(rows: Predictions) -> Mask:
    return rows.graded & rows.referred & (rows.grade != NO_GRADE) & (rows.grade < REFERABLE_GRADE)


def cleared_despite_grade(rows: Predictions) -> Mask:
    return ~rows.referred & (rows.grade >= REFERABLE_GRADE)


def with_notices(rows: Predictions, notice: str = NOTICE) -> Predictions:
    return dataclasses.replace(rows, notice=row_notices(rows, findings(rows), notice))


def row_notices(
    rows: Predictions, found: Mapping[str, Mask], notice: str
) -> Shaped[np.ndarray, " n"]:
    """The column `notice`, for photographs or for patients. `found` has their `findings`."""
    notices = np.full(len(rows), notice, TEXT)
    notices[referred_despite_grade(rows)] += _REFERRED
    notices[cleared_despite_grade(rows)] += _CLEARED
    notices[found.get(OEDEMA, False) & ~rows.referred] += _OEDEMA
    return notices
