"""Whose photograph is whose in a job of `predict`, and the table of patients that it writes."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from drjax.data.examples import NO_GRADE
from drjax.data.image_names import ImageNames
from drjax.data.predictions import UNKNOWN, Predictions, TaskColumns
from drjax.data.tables import EYES, TEXT, read_table
from drjax.data.tables.headers import patient_key
from drjax.data.tables.identity import IDENTITY, identity_in_names, read_identity
from drjax.grades import NOTICE
from drjax.scoring.units import (
    EYE,
    PATIENT,
    Units,
    any_in,
    by_unit,
    check_unit,
    largest_in,
)
from drjax.status import Status


class Roster(NamedTuple):
    """Every photograph in order, then each row of the table that found none."""

    rows: Predictions  # as yet without grades
    photographs: int

    @property
    def absent(self) -> int:
        return len(self.rows) - self.photographs


class Patients(NamedTuple):
    units: Units
    columns: dict[str, Any]  # the table, by header
    absent: int  # the roster's rows whose photograph was not given
    findings: dict[str, Bool[np.ndarray, " patients"]]  # by further task: who has it in any image


def read_roster(path: Path, columns: Mapping[str, str], names: Sequence[str]) -> Roster:
    table = read_table(path, ("image", "patient"), ("eye", "visit"), columns)
    table.refuse_blank_choices()
    identity, known = read_identity(table).columns, ImageNames(names)
    owners = list(zip(*(map(patient_key, cells) for cells in identity.values()), strict=True))
    entries, absent = np.full(len(names), -1), []
    for index, image in enumerate(table.text("image")):
        fits = known.find(image)
        if len(fits) > 1:
            both = " and ".join(repr(names[fit]) for fit in fits[:2])
            raise table.error(index, "image", f"fits {both}. Write it with folder and extension.")
        if not fits:
            absent += [index] if image or identity["patient"][index] else []
        elif (first := entries[fits[0]]) < 0:
            entries[fits[0]] = index
        elif owners[first] != owners[index]:
            raise table.error(
                index,
                "image",
                f"has another patient, eye or visit in row {table.rows[first]}. Keep one row.",
            )
    if (entries < 0).all():
        raise table.error(
            0,
            "image",
            f"names no photograph given, such as {names[0]!r}. Nor does "
            "any other row. Check the column, or name another with `image_column`.",
        )
    entries = np.append(entries, absent).astype(int)
    whose = {role: np.array([*cells, ""], TEXT)[entries] for role, cells in identity.items()}
    rows = _ungraded([*names, *np.array(table.text("image"), TEXT)[absent]], whose)
    check_unit(rows, PATIENT)
    return Roster(rows, len(names))


def find_roster(names: Sequence[str]) -> Roster:
    """What the photographs say of themselves, where there is no table. It may name nobody."""
    return Roster(_ungraded(names, identity_in_names(names).columns), len(names))


def _ungraded(names: Sequence[str], whose: Mapping[str, Any]) -> Predictions:
    columns: dict[str, Any] = {role: np.array(cells, TEXT) for role, cells in whose.items()}
    return Predictions(
        image=np.array(names, TEXT),
        status=np.full(len(names), Status.MISSING, TEXT),
        grade=np.full(len(names), NO_GRADE),
        **columns,
    )


def with_grades(roster: Roster, graded: Predictions) -> Predictions:
    """The roster's rows with the model's columns. `graded` has a row for each photograph."""
    absent = np.arange(len(roster.rows)) >= roster.photographs
    rows = graded.select(np.where(absent, 0, np.arange(len(absent))))
    return dataclasses.replace(
        rows,
        **{role: getattr(roster.rows, role) for role in ("image", *IDENTITY)},
        status=np.where(absent, roster.rows.status, np.asarray(rows.status, TEXT)),
        grade=np.where(absent, NO_GRADE, rows.grade),
        referable=absent | rows.referred,
        p_referable=np.where(absent, np.nan, np.asarray(rows.p_referable)),
    )


def patients_of(roster: Roster, graded: Predictions) -> Patients:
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
    columns |= {
        "images": np.bincount(patients.of_row),
        "worst_image": table.image,
        "notice": [NOTICE] * len(table),
    }
    return Patients(patients, columns, roster.absent, findings)


def _shown(answers: Int[np.ndarray, " n"]) -> list[int | None]:
    return [None if answer < 0 else answer for answer in answers.tolist()]
