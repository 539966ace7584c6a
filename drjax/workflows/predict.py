"""Grades files and folders into a table, and if asked a table of patients and a page to review."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drjax.data.predictions import Predictions, TaskColumns, table_name, write_predictions
from drjax.data.roster import Roster, find_roster, read_roster
from drjax.data.tables import TEXT, write_table
from drjax.errors import UserError
from drjax.files import is_folder, write_output
from drjax.fundus.dirt import SpotMap, spot_map
from drjax.fundus.field import Crop
from drjax.inference.model import Model
from drjax.inference.photographs import (
    Photograph,
    check_any_exists,
    check_output_beside,
    find_photographs,
)
from drjax.inference.progress import Columns, finish, progress_file
from drjax.inference.trees import flatten, unflatten
from drjax.report.review_text import row_notice
from drjax.report.worklist.maps import Maps, summed_maps
from drjax.scoring.camera_dirt import CHECKED_FOR_DIRT, CameraDirt, camera_dirt
from drjax.scoring.notices import with_notices
from drjax.scoring.patient_table import PatientTable, patient_table, with_grades

_MAPS = "maps"  # their name among the columns that a stopped job keeps
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


class PatientFiles(NamedTuple):
    roster: Path | None = None  # says whose photograph is whose; else their tags or names do
    columns: Mapping[str, str] = {}  # its unusual headers, by role
    output: Path | None = None  # for a row per patient


_NO_PATIENT_FILES = PatientFiles()


class Predicted(NamedTuple):
    rows: Predictions
    passed_over: Mapping[str, int]  # what the folders held besides
    resumed: int  # the rows that a stopped job had graded
    camera_dirt: CameraDirt | None
    patients: PatientTable | None


def predict(
    model: Model,
    paths: Sequence[Path | str],
    table: Path,
    page: Path | None = None,
    patient_files: PatientFiles = _NO_PATIENT_FILES,
) -> Predicted:
    """Grades photographs and writes the outputs, each whole. A stopped job goes on.

    Args:
        model: The grader.
        paths: Photographs, and folders to search.
        table: The CSV file for a row per photograph.
        page: The HTML file for the worklist, if one is wanted.
        patient_files: The tables of patients to read and to write, if any.

    Raises:
        UserError: Before any grading, if an output cannot be written or is a file of the user's.
    """
    photographs, passed_over = find_photographs(paths, repeats=False)
    check_any_exists(paths)
    names = [table_name(photograph.name) for photograph in photographs]
    _check_outputs(table, page, patient_files, photographs)
    files = [Path(str(photograph.source)) for photograph in photographs]
    roster = _roster(patient_files, names, files) if page or patient_files.output else None

    model = model.for_job(len(photographs))
    spots: dict[str, SpotMap] = {}

    def look_for_dirt(photograph: Photograph, crop: Crop) -> None:
        if len(spots) < CHECKED_FOR_DIRT:
            spots[photograph.name] = spot_map(crop)

    def grade(left: Sequence[Photograph]) -> Iterator[Columns]:
        if not page:
            return map(_as_columns, model.stream_predictions(left, look_for_dirt))
        return (
            {**_as_columns(batch), **flatten({_MAPS: summed_maps(*evidence)})}
            for batch, evidence in model.stream_evidence(left, look_for_dirt)
        )

    # Rows that were kept without their maps are of no use to a page.
    columns, resumed = finish(grade, photographs, f"{model.identity} {bool(page)}", table)
    outputs = unflatten(columns)
    maps = outputs.pop(_MAPS, {})
    notice = row_notice(model.saved.origin)
    rows = with_notices(_as_predictions(names, outputs), notice)
    with write_output(table) as draft:
        write_predictions(draft, rows)

    patients, dirt = None, camera_dirt([spots[name] for name in sorted(spots)])
    if roster and patient_files.output:
        patients = patient_table(roster, rows, notice)
        with write_output(patient_files.output) as draft:
            write_table(draft, patients.columns)
    if roster and page:
        from drjax.report.worklist.page import write_worklist  # only a page pays for Jinja

        shown, origin = with_grades(roster, rows), model.saved.origin
        write_worklist(
            page,
            shown,
            files,
            Maps(**maps),
            origin,
            passed_over,
            _source(paths),
            model.min_quality,
            dirt,
        )
    progress_file(table).unlink(missing_ok=True)
    return Predicted(rows, passed_over, resumed, dirt, patients)


def _check_outputs(
    table: Path,
    page: Path | None,
    patient_files: PatientFiles,
    photographs: Sequence[Photograph],
) -> None:
    roster, _, patient_table = patient_files
    files = {"output": table, "report": page, "patient_output": patient_table, "patients": roster}
    settings: dict[str, str] = {}
    for setting, path in files.items():
        if path and (first := settings.setdefault(os.path.realpath(path), setting)) != setting:
            raise UserError(f"`{first}` and `{setting}` both name {path}. Give each its own file.")
    for path in filter(None, (table, patient_table)):
        if path.suffix.lower() in _SPREADSHEETS:
            raise UserError(
                "drjax writes its tables as CSV, which any spreadsheet program can open, so it "
                f"cannot write {path.name}. Name it {path.stem}.csv."
            )
    for path in filter(None, (table, page, patient_table)):
        check_output_beside(path, photographs)


def _as_columns(batch: Predictions) -> Columns:
    outputs = {k: v for k, v in batch.columns().items() if k not in ("image", "notice")}
    return flatten(outputs | {"tasks": batch.tasks})


def _as_predictions(names: Sequence[str], outputs: dict[str, Any]) -> Predictions:
    tasks = outputs.pop("tasks", {})
    return Predictions(
        image=np.array(names, TEXT),
        status=outputs.pop("status").astype(TEXT),
        tasks={task: TaskColumns(**found) for task, found in tasks.items()},
        **outputs,
    )


def _roster(patient_files: PatientFiles, names: Sequence[str], files: Sequence[Path]) -> Roster:
    if patient_files.roster:
        return read_roster(patient_files.roster, patient_files.columns, names)
    roster = find_roster(names, files)
    if patient_files.output and not any(roster.rows.text("patient")):
        raise UserError(
            "`patient_output` needs to know which patient each photograph belongs to. The files "
            f"have no patient ID in their DICOM tags, or in names such as {names[0]!r}. Give a "
            "table with the columns image and patient as `patients`."
        )
    return roster


def _source(paths: Sequence[Path | str]) -> str:
    """The folders that were graded. It stays the same when photographs are added to them."""
    given = (Path(os.path.expanduser(path)).absolute() for path in paths)  # noqa: PTH111
    folders = {os.path.realpath(path if is_folder(path) else path.parent) for path in given}
    return "\n".join(sorted(folders))
