"""Whose photograph is whose, for `predict`: from a table, or from the files themselves."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drjax.data.dicom_tags import CAMERA, tagged_identity
from drjax.data.examples import NO_GRADE
from drjax.data.image_names import ImageNames
from drjax.data.predictions import Predictions
from drjax.data.tables import EYES, TEXT, Table, parse_table
from drjax.data.tables.faults import read_together, refuse_all
from drjax.data.tables.headers import VALUES, choice, patient_key
from drjax.data.tables.identity import identity_in_names, read_identity, read_sites
from drjax.errors import UserError
from drjax.status import Status


class Roster(NamedTuple):
    """Every photograph in order, then each row of the table that found none."""

    rows: Predictions  # as yet without grades
    photographs: int

    @property
    def absent(self) -> int:
        return len(self.rows) - self.photographs


def read_roster(path: Path, columns: Mapping[str, str], names: Sequence[str]) -> Roster:
    """Matches a table, with a row for each photograph or each patient, to photographs' names."""
    match = functools.partial(_matched, names=names)
    return parse_table(match, path, ("image", "patient"), ("eye", "visit", "site"), columns)


def find_roster(names: Sequence[str], files: Sequence[Path]) -> Roster:
    """What the photographs' DICOM tags say, or else their names. It may name nobody."""
    return _roster(names, len(names), *tagged_identity(files, identity_in_names(names)))


def _matched(table: Table, names: Sequence[str]) -> Roster:
    table.refuse_blank_choices()
    identity, source = read_identity(table)
    if not any(identity.get("patient", ())):
        raise UserError(
            f"{table.path} has no patient IDs. Fill in its patient column, or name another column "
            f"with {choice('patient')}."
        )
    if any(sites := read_sites(table)):  # each site may number its patients from 1
        identity = {**identity, "site": sites}
    (entries, absent), _ = read_together(
        lambda: _entries(table, identity, names),
        lambda: table.refuse(
            [eye not in ("", *EYES) for eye in identity.get("eye", ())] if "eye" in table else [],
            "eye",
            "does not say which eye it is. Use left and right, L and R, or OS and OD, or translate "
            f"it, as in `{VALUES}=eye:1=right,2=left`.",
        ),
    )
    if max(entries) < 0:
        raise UserError(
            f"{table.place(0)}: {table.text('image')[0]!r} does not match any of the photographs, "
            f"which have names such as {names[0]!r}. No other row matches one either. Check the "
            "image column, or name another with `image_column`."
        )
    images, order = table.text("image"), [*entries, *absent]
    whose = {role: [cells[i] if i >= 0 else "" for i in order] for role, cells in identity.items()}
    return _roster([*names, *(images[index] for index in absent)], len(names), whose, source)


def _entries(
    table: Table, identity: Mapping[str, list[str]], names: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Each photograph's entry in the table, or -1, and the entries that found no photograph."""
    owners = list(zip(*(map(patient_key, cells) for cells in identity.values()), strict=True))
    known, entries, absent, faults = ImageNames(names), [-1] * len(names), [], []
    for index, image in enumerate(table.text("image")):
        fits = known.find(image)
        if len(fits) > 1:
            both = " and ".join(repr(names[fit]) for fit in fits[:2])
            problem = f"fits {both}. Write it with its folder and extension."
            faults.append(table.error(index, "image", problem))
        elif not fits:
            absent += [index] if image or identity["patient"][index] else []
        elif (first := entries[fits[0]]) < 0:
            entries[fits[0]] = index
        elif owners[first] != owners[index]:
            row = table.rows[first]
            problem = (
                f"also has a different site, patient, eye or visit in row {row}. Keep one row for "
                "each image."
            )
            faults.append(table.error(index, "image", problem))
    refuse_all(faults)
    return entries, absent


def _roster(
    images: Sequence[str], photographs: int, whose: Mapping[str, list[str]], source: str
) -> Roster:
    columns: dict[str, Any] = {role: np.array(cells, TEXT) for role, cells in whose.items()}
    other = {CAMERA: columns.pop(CAMERA)} if CAMERA in columns else None
    rows = Predictions(
        image=np.array(images, TEXT),
        status=np.full(len(images), Status.MISSING, TEXT),
        grade=np.full(len(images), NO_GRADE),
        other=other,
        patient_source=source,
        **columns,
    )
    return Roster(rows, photographs)
