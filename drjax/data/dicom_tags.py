"""Whose photograph each file is, from DICOM tags, where no table says so."""

import collections
import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from drjax.data.examples import Example, LabelledSet
from drjax.data.tables.cells import plain
from drjax.data.tables.headers import find_header, patient_key
from drjax.data.tables.identity import names_nobody
from drjax.fundus.decode import SUFFIXES

DICOM_TAGS = "the DICOM tags"
CAMERA = "camera"
_NOT_DICOM = SUFFIXES - {".dcm", ".dicom"}


def identity_in_tags(files: Sequence[Path]) -> dict[str, list[str]]:
    """The columns `patient`, `eye`, `visit` and `camera`, as far as any file's tags fill them.

    An ID that may hold a name or a birth date is replaced by a number, which holds for these
    files alone. An ID that several people share, such as a camera's default, names no patient.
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
    for number, (key, own) in enumerate(by_id.items(), 1):
        names = {found.name_digest for found in own} - {None}
        births = {found.birth_digest for found in own} - {None}
        if len(names) == 1 or len(births) == 1 or max(len(names), len(births)) == 0:
            private = any(found.patient_is_private for found in own)
            patients[key] = f"withheld {number}" if private else own[0].patient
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
    columns = identity_in_tags([row.path for row in rows])

    def tagged(index: int, row: Example) -> Example:
        cells = {role: cells[index] for role, cells in columns.items() if role not in settled}
        camera = cells.pop(CAMERA, None)
        if camera is not None and find_header(CAMERA, [h for h, _ in row.other]) is None:
            row = dataclasses.replace(row, other=(*row.other, (CAMERA, camera)))
        return dataclasses.replace(row, **{role: cell for role, cell in cells.items() if cell})  # type: ignore[arg-type]

    if not columns:
        return labelled
    source, patients = labelled.patient_source, columns.get("patient")
    if patients:
        untagged = any(row.patient and not tag for row, tag in zip(rows, patients, strict=True))
        source = f"{DICOM_TAGS} and {source}" if untagged else DICOM_TAGS
    rows, count = [tagged(*pair) for pair in enumerate(rows)], len(labelled.examples)
    return dataclasses.replace(
        labelled,
        examples=tuple(rows[:count]),
        unreferenced=tuple(rows[count:]),
        patient_source=source,
    )
