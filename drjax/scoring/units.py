"""From a row for each image to a row for each eye or patient. docs/validating.md has the rules."""

import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Shaped

from drjax.data.examples import NO_GRADE
from drjax.data.predictions import IDENTITY, UNKNOWN, Predictions
from drjax.data.tables import EYES, TEXT
from drjax.data.tables.headers import patient_key
from drjax.errors import UserError
from drjax.stats.resampling import Patients, number_units
from drjax.status import Status

IMAGE, EYE, PATIENT = UNITS = ("image", "eye", "patient")
_NEEDS = {IMAGE: (), EYE: ("patient", "eye"), PATIENT: ("patient",)}
_UNREAD = {status.value for status in Status if status.unread}
_TIME = re.compile(r"(?<=\d)[ ,T]+\d\d?:\d\d.*")  # two eyes are photographed minutes apart

Numbers = Int[np.ndarray, " n"]  # each row's group, counted from 0 as they first appear
Mask = Bool[np.ndarray, " n"]


class Units(NamedTuple):
    table: Predictions  # a row for each unit, named after its worst image
    of_row: Numbers
    caveats: dict[str, int]  # how often each rule for incomplete records was used


def check_unit(images: Predictions, unit: str) -> None:
    """Refuses a table that does not say which images belong together."""
    if unit not in UNITS:
        raise ValueError(f"unit must be one of {', '.join(UNITS)}; got {unit!r}")
    for role in _NEEDS[unit]:
        if not any(images.text(role)):
            raise UserError(
                f"`unit={unit}` needs the column {role!r}, which is missing or empty. "
                f"Add it, or name it with `{role}_column=HEADER`."
            )
    eyes = [] if unit == IMAGE else images.text("eye")
    if wrong := [row for row, eye in enumerate(eyes) if eye and eye not in EYES]:
        row, words = wrong[0], sorted({eyes[row][:80] for row in wrong})[:10]
        raise UserError(
            f"The eye of {images.image[row] or f'image {row + 1}'!r} is {eyes[row][:80]!r}. The "
            f"eye column has values that drjax does not know in {len(wrong):,} rows: "
            f"{', '.join(map(repr, words))}. Use left and right, L and R, or OS and OD, translate "
            "them as in `values=eye:1=right,2=left`, or turn the column off with `eye_column=`."
        )


def by_unit(images: Predictions, unit: str) -> Units:
    if unit == IMAGE:
        return Units(images, np.arange(len(images)), {})
    eyes = eye_numbers(images)
    units = eyes if unit == EYE else number_units(_visit_keys(images))
    reference = _reference(images, eyes, units)
    status = _status(images, eyes, units)
    graded = status == Status.OK

    # An image without a reference can raise a false alarm, but must not make up for a miss.
    confirmed = (reference == 1) & any_in(units, images.graded & images.referenced)
    counts = images.graded & (images.referenced | ~confirmed[units])
    risks = np.zeros(len(images)) if images.p_referable is None else images.p_referable
    risks = np.where(counts, risks, -np.inf)
    referred = counts & images.referred
    worst = _last_in(units, np.lexsort((risks, images.grade, referred, counts)))
    labels = largest_in(units, images.labels, NO_GRADE)
    by_grade = (reference != UNKNOWN) & ~any_in(units, images.referenced & (images.labels < 0))

    named = images.select(worst)
    table = Predictions(
        image=named.image,
        status=status,
        grade=np.where(
            graded, largest_in(units, np.where(counts, images.grade, NO_GRADE), NO_GRADE), NO_GRADE
        ),
        referable=any_in(units, referred) | ~graded,
        p_referable=None
        if images.p_referable is None
        else np.where(graded, largest_in(units, risks, -np.inf), np.nan),
        label=None if images.label is None else np.where(by_grade, labels, NO_GRADE),
        referable_label=reference,
        ungradable=(reference == UNKNOWN) & any_in(units, _ungradable_eye(images, eyes)),
        patient=named.patient,
        eye=named.eye if unit == EYE else None,
        visit=named.visit,
        site=named.site,
    )
    return Units(table, units, _caveats(images, unit, units, table))


def eye_numbers(images: Predictions) -> Numbers:
    """An image whose patient or eye is unknown may be the only one of its eye, so it is one."""
    keys = zip(_visit_keys(images), images.text("eye"), strict=True)
    return number_units((visit, eye) if visit and eye in EYES else None for visit, eye in keys)


def patients_of(rows: Predictions) -> Patients:
    """What the bootstrap resamples."""
    return Patients.of(map(patient_key, rows.text("patient")))


def unread(rows: Predictions) -> Mask:
    """The images whose file is missing or was not read, or the units with such an eye.

    That is no finding. They are left out of every metric, whatever a fellow eye shows: to keep
    only those whom the fellow eye refers would flatter the sensitivity.
    """
    return np.array([status in _UNREAD for status in rows.status.tolist()], bool)


def any_in(groups: Numbers, mask: Mask) -> Bool[np.ndarray, " groups"]:
    return np.bincount(groups, mask) > 0


def largest_in(
    groups: Numbers, values: Shaped[np.ndarray, " n"], least: float
) -> Shaped[np.ndarray, " groups"]:
    largest = np.full(groups.max(initial=-1) + 1, least, values.dtype)
    np.maximum.at(largest, groups, values)
    return largest


def _last_in(groups: Numbers, order: Int[np.ndarray, " n"]) -> Int[np.ndarray, " groups"]:
    return order[largest_in(groups[order], np.arange(len(order)), 0)]


def _visit_keys(images: Predictions) -> list[tuple[str, ...] | None]:
    """Each site may number its patients from 1."""
    rows = zip(images.text("site"), images.text("patient"), images.text("visit"), strict=True)
    return [
        tuple(map(patient_key, (where, who, _TIME.sub("", when)))) if who else None
        for where, who, when in rows
    ]


def _reference(images: Predictions, eyes: Numbers, units: Numbers) -> Int[np.ndarray, " units"]:
    """One referable image settles it. To be clear of disease, every eye needs a reference."""
    unseen = any_in(units, ~any_in(eyes, images.referenced)[eyes])
    return np.select([any_in(units, images.diseased), unseen], [1, UNKNOWN], 0).astype(np.int8)


def _ungradable_eye(images: Predictions, eyes: Numbers) -> Mask:
    return images.marked_ungradable & ~any_in(eyes, images.referenced)[eyes]


def _status(images: Predictions, eyes: Numbers, units: Numbers) -> Shaped[np.ndarray, " units"]:
    """`ok`, or why an eye has no grade. An eye that nobody saw outranks one that was refused."""
    blind, seen = ~any_in(eyes, images.graded)[eyes], ~unread(images)
    rank = np.where(any_in(eyes, seen)[eyes], blind & seen, 2)
    telling = _last_in(units, np.argsort(rank, kind="stable"))
    return np.where(blind[telling], np.asarray(images.status, TEXT)[telling], Status.OK)


def _caveats(images: Predictions, unit: str, units: Numbers, table: Predictions) -> dict[str, int]:
    patient, eye, visit = (np.array(images.text(role), TEXT) for role in IDENTITY)
    left, right = (eye == side for side in EYES)
    sided = (left | right) & (patient != "")
    one_eye = (any_in(units, left) != any_in(units, right)) & ~any_in(units, ~sided)
    found = {
        "without_patient": patient == "",
        "without_eye": (patient != "") & ~sided,
        "without_visit": (patient != "") & (visit == "") & (visit != "").any(),
        "one_eye": one_eye & (unit == PATIENT),
        "partly_referenced": table.referenced & any_in(units, ~images.referenced),
    }
    return {name: int(mask.sum()) for name, mask in found.items()}
