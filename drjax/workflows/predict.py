"""Grades files and folders into a table, and if asked a table of patients and a page to review."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from drjax.data.predictions import Predictions, TaskColumns, table_name, write_predictions
from drjax.data.tables import TEXT, write_table
from drjax.errors import UserError
from drjax.files import write_output
from drjax.fundus.dirt import Dirt, SpotMap, find_dirt, spot_map
from drjax.fundus.field import Crop
from drjax.grades import NOTICE
from drjax.inference.model import Model
from drjax.inference.photographs import Photograph, check_output_beside, find_photographs
from drjax.inference.progress import Columns, finish, progress_file
from drjax.inference.trees import flatten, unflatten
from drjax.scoring.patient_table import Patients, patients_of, read_roster

_CHECKED_FOR_DIRT = 512  # photographs; enough for a word of advice
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


class PatientFiles(NamedTuple):
    roster: Path  # says whose photograph is whose
    columns: Mapping[str, str]  # its unusual headers, by role
    output: Path


class Predicted(NamedTuple):
    rows: Predictions
    passed_over: Mapping[str, int]  # what the folders held besides
    resumed: int  # the rows that a stopped job had graded
    dirt: list[Dirt]
    checked_for_dirt: int
    patients: Patients | None


def predict(
    model: Model,
    paths: Sequence[Path | str],
    table: Path,
    page: Path | None = None,
    patient_files: PatientFiles | None = None,
) -> Predicted:
    """Grades photographs and writes the outputs, each whole. A stopped job goes on.

    Args:
        model: The grader.
        paths: Photographs, and folders to search.
        table: The CSV file for a row per photograph.
        page: The HTML file for the review page, if one is wanted.
        patient_files: The tables to read and to write, if a row per patient is wanted.

    Raises:
        UserError: Before any grading, if an output cannot be written or is a file of the user's.
    """
    photographs, passed_over = find_photographs(paths, repeats=False)
    names = [table_name(photograph.name) for photograph in photographs]
    _check_outputs(table, page, patient_files, photographs)
    roster = patient_files and read_roster(patient_files.roster, patient_files.columns, names)

    model = model.for_job(len(photographs))
    spots: dict[str, SpotMap] = {}

    def look_for_dirt(photograph: Photograph, crop: Crop) -> None:
        if len(spots) < _CHECKED_FOR_DIRT:
            spots[photograph.name] = spot_map(crop)

    def grade(left: Sequence[Photograph]) -> Iterator[Columns]:
        return map(_as_columns, model.stream_predictions(left, look_for_dirt))

    columns, resumed = finish(grade, photographs, model.identity, table)
    rows = _as_predictions(names, columns)
    with write_output(table) as draft:
        write_predictions(draft, rows)

    patients = patients_of(roster, rows) if roster else None
    if patient_files and patients:
        with write_output(patient_files.output) as draft:
            write_table(draft, patients.columns)
    if page:
        with write_output(page) as draft:
            _write_review(draft, model, photographs, rows, passed_over)
    progress_file(table).unlink(missing_ok=True)
    dirt = find_dirt([spots[name] for name in sorted(spots)])
    return Predicted(rows, passed_over, resumed, dirt, len(spots), patients)


def _check_outputs(
    table: Path,
    page: Path | None,
    patient_files: PatientFiles | None,
    photographs: Sequence[Photograph],
) -> None:
    roster, _, patient_table = patient_files or (None, None, None)
    files = {"output": table, "report": page, "patient_output": patient_table, "patients": roster}
    settings: dict[str, str] = {}
    for setting, path in files.items():
        if path and (first := settings.setdefault(os.path.realpath(path), setting)) != setting:
            raise UserError(f"`{first}` and `{setting}` both name {path}. Give each its own file.")
    for path in filter(None, (table, patient_table)):
        if path.suffix.lower() in _SPREADSHEETS:
            raise UserError(f"The table is CSV, which spreadsheets open. Name it {path.stem}.csv.")
    for path in filter(None, (table, page, patient_table)):
        check_output_beside(path, photographs)


def _as_columns(batch: Predictions) -> Columns:
    outputs = ("status", "grade", "referable", "p_referable", "p_grade", "tasks")
    return flatten({name: getattr(batch, name) for name in outputs})


def _as_predictions(names: Sequence[str], columns: Columns) -> Predictions:
    outputs = unflatten(columns)
    tasks = outputs.pop("tasks", {})
    return Predictions(
        image=np.array(names, TEXT),
        status=outputs.pop("status").astype(TEXT),
        notice=np.full(len(names), NOTICE, TEXT),
        tasks={task: TaskColumns(**found) for task, found in tasks.items()},
        **outputs,
    )


def _write_review(
    page: Path,
    model: Model,
    photographs: Sequence[Photograph],
    rows: Predictions,
    passed_over: Mapping[str, int],
) -> None:
    """Reads the few pictured photographs a second time, so that grading need hold none."""
    from drjax.report.review import write_review  # only a job with a page pays for Jinja

    def explain(chosen: list[int]) -> Iterator[tuple[Any, Any]]:
        explanations = model.stream_explanations([photographs[row] for row in chosen])
        shown = tqdm(explanations, "Drawing", len(chosen), unit="image", delay=1, mininterval=1)
        return ((explanation.photograph, explanation.evidence) for explanation in shown)

    saved = model.saved
    views = zip(saved.architecture.backbones, saved.preprocessing.views, strict=True)
    branches = [f"{backbone.capitalize()} on the {view} view" for backbone, (view, _) in views]
    write_review(page, rows, explain, passed_over, saved.origin, branches)
