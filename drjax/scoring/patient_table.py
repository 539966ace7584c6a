"""The table of patients that `predict` writes."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from drjax.data.examples import NO_GRADE
from drjax.data.predictions import UNKNOWN, Predictions, TaskColumns
from drjax.data.roster import Roster
from drjax.data.tables import EYES, TEXT
from drjax.data.tables.identity import IDENTITY
from drjax.grades import NOTICE
from drjax.scoring.notices import row_notices
from drjax.scoring.units import (
    EYE,
    PATIENT,
    Units,
    any_in,
    by_unit,
    largest_in,
)
from drjax.status import Status

# What each column of the table means. TASK stands for the name of a further task.
COLUMNS = {
    "patient, visit": "The patient and the visit, as they were given.",
    "status": (
        "It is `ok`, or the [reason](reference/statuses.md) why one of the patient's eyes has no "
        "grade."
    ),
    "grade, p_referable": (
        "The worst value among the patient's images. Both are empty if `status` is not `ok`, "
        "unless a graded image is referable."
    ),
    "referable": (
        "It is 1 if the patient should be referred, and otherwise 0. It is always 1 where "
        "`status` is not `ok`."
    ),
    "TASK, p_TASK": (
        "For each further task of the model, such as `oedema`, the worst answer and probability "
        "among the patient's images. If one eye has no gradable image, a finding in the other eye "
        "still shows, but the lack of one leaves the cells empty."
    ),
    "left_status, right_status": (
        "Each eye's status. An eye that has no row is `not photographed`, which does not refer "
        "the patient."
    ),
    "left_grade, right_grade": "Each eye's grade.",
    "left_TASK, right_TASK": "Each eye's answer to a further task, as in `left_oedema`.",
    "camera": "The camera that took the patient's first photograph, if its DICOM tags name one.",
    "images": "The number of the patient's images.",
    "worst_image": "The name of the worst image.",
    "notice": (
        "A reminder that the table is for research only, and is not a diagnosis. As in the "
        "predictions table, it also explains a referral that does not follow the grade, and flags "
        "macular oedema in a patient who is not referred."
    ),
    "site": (
        "The patient's site, if your own table names sites. The same ID at two sites means two "
        "patients."
    ),
}


class PatientTable(NamedTuple):
    units: Units
    columns: dict[str, Any]  # the table, by header
    source: str  # how they were known, in words
    absent: int  # the roster's rows whose photograph was not given
    findings: dict[str, Bool[np.ndarray, " patients"]]  # by further task: who has it in any image


def with_grades(roster: Roster, graded: Predictions) -> Predictions:
    """The roster's rows with the model's columns. `graded` has a row for each photograph."""
    absent = np.arange(len(roster.rows)) >= roster.photographs
    rows = graded.select(np.where(absent, 0, np.arange(len(absent))))
    known = ("image", *IDENTITY, "site", "patient_source")
    return dataclasses.replace(
        rows,
        **{role: getattr(roster.rows, role) for role in known},
        status=np.where(absent, roster.rows.status, np.asarray(rows.status, TEXT)),
        grade=np.where(absent, NO_GRADE, rows.grade),
        referable=absent | rows.referred,
        p_referable=np.where(absent, np.nan, np.asarray(rows.p_referable)),
    )


def patient_table(roster: Roster, graded: Predictions, notice: str = NOTICE) -> PatientTable:
    """`graded` has a row for each of the roster's photographs."""
    images = with_grades(roster, graded)
    patients, eyes = by_unit(images, PATIENT), by_unit(images, EYE)
    table, sides = patients.table, np.array(images.text("eye"), TEXT)

    def worst(values: Any, diseased: Any, blank: float) -> np.ndarray:
        """Beside a refused eye, the other's disease must show and its health must not."""
        known = table.graded | any_in(patients.of_row, images.graded & diseased)
        found = largest_in(patients.of_row, np.where(images.graded, values, -1), -1)
        return np.where(known, found, blank)

    def of_eye(side: str, by_eye: np.ndarray, blank: Any) -> np.ndarray:
        column = np.full(len(table), blank, by_eye.dtype)
        column[patients.of_row[sides == side]] = by_eye[eyes.of_row[sides == side]]
        return column

    columns: dict[str, Any] = {
        "patient": table.text("patient"),
        "visit": table.text("visit"),
        "status": table.status,
        "grade": _shown(worst(images.grade, images.referred, NO_GRADE)),
        "referable": table.referred,
        "p_referable": worst(images.p_referable, images.referred, np.nan),
    }
    answers, findings = {}, {}
    for task, (answer, probability, _) in images.tasks.items():
        answers[task] = np.where(images.graded, np.asarray(answer), UNKNOWN)
        found, (header, p_header, _) = answers[task] > 0, TaskColumns.headers(task)
        findings[task] = any_in(patients.of_row, found)
        columns[header] = _shown(worst(answers[task], found, UNKNOWN))
        columns[p_header] = worst(probability, found, np.nan)
    # An image that names no eye may be of either.
    unseen = np.where(any_in(patients.of_row, sides == ""), "", Status.NOT_PHOTOGRAPHED)
    for side in EYES:
        columns[f"{side}_status"] = of_eye(side, np.asarray(eyes.table.status, TEXT), unseen)
        columns[f"{side}_grade"] = _shown(of_eye(side, eyes.table.grade, NO_GRADE))
        for task, answer in answers.items():
            by_eye = largest_in(eyes.of_row, answer, UNKNOWN)
            columns[f"{side}_{task}"] = _shown(of_eye(side, by_eye, UNKNOWN))
    first_rows = np.unique(patients.of_row, return_index=True)[1]
    columns |= {header: cells[first_rows] for header, cells in (roster.rows.other or {}).items()}
    columns |= {
        "images": np.bincount(patients.of_row),
        "worst_image": table.image,
        "notice": row_notices(table, findings, notice),
    }
    if any(table.text("site")):
        columns["site"] = table.text("site")
    return PatientTable(patients, columns, roster.rows.patient_source, roster.absent, findings)


def _shown(answers: Int[np.ndarray, " n"]) -> list[int | None]:
    return [None if answer < 0 else answer for answer in answers.tolist()]
