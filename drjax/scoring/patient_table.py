"""The table of patients that `predict` writes, from a table that says whose photograph is whose."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from drjax.data.examples import NO_GRADE
from drjax.data.image_names import ImageNames
from drjax.data.predictions import IDENTITY, Predictions, read_identity
from drjax.data.tables import EYES, TEXT, read_table, write_table
from drjax.data.tables.headers import patient_key
from drjax.grades import NOTICE
from drjax.scoring.units import EYE, PATIENT, Units, any_in, by_unit, check_unit, largest_in

HEADERS = (
    *("patient", "visit", "status", "grade", "referable", "p_referable"),
    *("left_status", "left_grade", "right_status", "right_grade", "images", "worst_image"),
    "notice",
)
NOT_PHOTOGRAPHED = "not photographed"


class Roster(NamedTuple):
    """Every photograph in order, then each row of the table that found none."""

    rows: Predictions  # as yet without grades
    photographs: int

    @property
    def absent(self) -> int:
        return len(self.rows) - self.photographs


def read_roster(path: Path, columns: Mapping[str, str], names: Sequence[str]) -> Roster:
    table = read_table(path, ("image", "patient"), ("eye", "visit"), columns)
    identity, known = read_identity(table), ImageNames(names)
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
            "any other row. Check the column, or name another with --image_column.",
        )
    entries = np.append(entries, absent).astype(int)
    whose: dict[str, Any] = {
        role: np.append(cells, "")[entries] for role, cells in identity.items()
    }
    rows = Predictions(
        image=np.array([*names, *np.array(table.text("image"), TEXT)[absent]], TEXT),
        status=np.full(len(entries), "missing", TEXT),
        grade=np.full(len(entries), NO_GRADE),
        **whose,
    )
    check_unit(rows, PATIENT)
    return Roster(rows, len(names))


def write_patients(path: Path, roster: Roster, graded: Predictions) -> Units:
    """`graded` has a row for each of the roster's photographs."""

    def padded(column: Any, filler: Any) -> np.ndarray:
        return np.concatenate([column, np.full(roster.absent, filler, column.dtype)])

    images = dataclasses.replace(
        roster.rows,
        status=padded(np.asarray(graded.status, TEXT), "missing"),
        grade=padded(graded.grade, NO_GRADE),
        referable=padded(graded.referred, True),
        p_referable=padded(graded.p_referable, np.nan),
    )
    patients = by_unit(images, PATIENT)
    table = patients.table
    # Beside a refused eye, the other's disease must show and its health must not.
    known = table.graded | any_in(patients.of_row, images.graded & images.referred)
    risks = np.where(images.graded, np.asarray(images.p_referable), 0)
    grade, risk = (largest_in(patients.of_row, column, 0) for column in (images.grade, risks))
    columns = {
        **{role: table.text(role) for role in IDENTITY},
        "status": table.status,
        "grade": _shown(np.where(known, grade, NO_GRADE)),
        "referable": table.referred,
        "p_referable": np.where(known, risk, np.nan),
        **_eye_columns(images, patients),
        "images": np.bincount(patients.of_row),
        "worst_image": table.image,
        "notice": [NOTICE] * len(table),
    }
    write_table(path, {header: columns[header] for header in HEADERS})
    return patients


def _eye_columns(images: Predictions, patients: Units) -> dict[str, Any]:
    eyes, sides = by_unit(images, EYE), np.array(images.text("eye"), TEXT)
    columns: dict[str, Any] = {}
    for side in EYES:
        status = np.full(len(patients.table), NOT_PHOTOGRAPHED, TEXT)
        status[patients.of_row[sides == ""]] = ""  # an image of either eye
        grade = np.full(len(status), NO_GRADE)
        patient, eye = patients.of_row[sides == side], eyes.of_row[sides == side]
        status[patient], grade[patient] = eyes.table.status[eye], eyes.table.grade[eye]
        columns |= {f"{side}_status": status, f"{side}_grade": _shown(grade)}
    return columns


def _shown(grades: Int[np.ndarray, " n"]) -> list[int | None]:
    return [None if grade == NO_GRADE else grade for grade in grades.tolist()]
