"""Whose photograph each file is, from DICOM tags, where no table says so."""

import collections
import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from drjax.data.examples import LabelledSet
from drjax.data.tables.cells import plain
from drjax.data.tables.headers import find_header, patient_key
from drjax.data.tables.identity import IDENTITY, Identity, names_nobody
from drjax.fundus.decode import SUFFIXES

DICOM_TAGS = "the DICOM tags"
CAMERA = "camera"
_NOT_DICOM = SUFFIXES - {".dcm", ".dicom"}


def tagged_identity(files: Sequence[Path], known: Identity) -> Identity:
    """What is `known` of each file, with whatever its tags say in its place, and the camera."""
    tags, columns, source = _tag_columns(files), dict(known.columns), known.patient_source
    for role, cells in tags.items():
        before = columns.get(role, [""] * len(files))
        columns[role] = [cell or old for cell, old in zip(cells, before, strict=True)]
    if "patient" in tags:
        alone = columns["patient"] == tags["patient"]
        source = DICOM_TAGS if alone else f"{DICOM_TAGS} and {source}"
    return Identity(columns, source)


def _tag_columns(files: Sequence[Path]) -> dict[str, list[str]]:
    """The columns `patient`, `eye`, `visit` and `camera`, as far as any file's tags fill them.

    An ID that may hold a name or a birth date gives way to a stand-in that is made of neither.
    An ID that several people share, such as a camera's default, names no patient.
    """
    if all(file.suffix.lower() in _NOT_DICOM for file in files):
        return {}
    from drjax.fundus.dicom import Tags, read_tags  # pydicom is slow to import

    tags = [Tags() if file.suffix.lower() in _NOT_DICOM else read_tags(file) for file in files]
    by_id = collections.defaultdict(list)
    for found in tags:
        if not names_nobody(found.patient) and plain(found.patient).strip("0"):
            by_id[patient_key(found.patient)].append(found)
    patients = {}
    for key, own in by_id.items():
        names = {found.name_digest for found in own} - {None}
        births = {found.birth_digest for found in own} - {None}
        if len(names) == 1 or len(births) == 1 or max(len(names), len(births)) == 0:
            private = any(found.patient_is_private for found in own)
            patients[key] = (
                f"withheld {min(found.digest for found in own)}" if private else own[0].patient
            )
    columns = {
        "patient": [patients.get(patient_key(found.patient), "") for found in tags],
        "eye": [found.eye for found in tags],
        "visit": [found.date for found in tags],
        CAMERA: [found.camera for found in tags],
    }
    return {role: cells for role, cells in columns.items() if any(cells)}


def with_tags(labelled: LabelledSet, settled: Collection[str] = ()) -> LabelledSet:
    """The set with what its files' tags say, apart from the roles that its table has `settled`."""
    if "patient" in settled:
        return labelled
    rows = [*labelled.examples, *labelled.unreferenced]
    known = {role: [getattr(row, role) for row in rows] for role in IDENTITY}
    files, before = [row.path for row in rows], Identity(known, labelled.patient_source)
    if (found := tagged_identity(files, before)) == before:
        return labelled
    for index, row in enumerate(rows):
        cells: dict[str, Any] = {
            role: found.columns[role][index] for role in IDENTITY if role not in settled
        }
        if CAMERA in found.columns and find_header(CAMERA, list(dict(row.other))) is None:
            cells["other"] = (*row.other, (CAMERA, found.columns[CAMERA][index]))
        rows[index] = dataclasses.replace(row, **cells)
    count = len(labelled.examples)
    return dataclasses.replace(
        labelled,
        examples=tuple(rows[:count]),
        unreferenced=tuple(rows[count:]),
        patient_source=found.patient_source,
    )
