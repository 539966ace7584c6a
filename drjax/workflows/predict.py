"""Grades files and folders into a table, and a page to review."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from drjax.data.predictions import Predictions, predictions_writer, table_name
from drjax.errors import UserError
from drjax.fundus.decode import is_photograph
from drjax.inference.model import Model, joined
from drjax.inference.photographs import Photograph, find_photographs
from drjax.report.review import TITLE, write_review
from drjax.scoring import patient_table
from drjax.scoring.units import Units

_HEADERS = b"image,status,grade,referable,p_referable,p_grade0,p_grade1,p_grade2,p_grade3,p_grade4"
# How a table and a page that were written here begin. A table with a column more is the user's.
_MARKS = (
    _HEADERS + b",notice\r\n",
    _HEADERS + b"\r\n",
    ",".join(patient_table.HEADERS).encode() + b"\r\n",
    f"<title>{TITLE}".encode(),
)


class PatientFiles(NamedTuple):
    roster: Path  # says whose photograph is whose
    columns: Mapping[str, str]  # its unusual headers, by role
    output: Path


class Predicted(NamedTuple):
    rows: Predictions
    passed_over: Mapping[str, int]  # what the folders held besides
    patients: Units | None = None


def predict(
    model: Model,
    paths: Sequence[Path],
    table: Path,
    page: Path | None,
    patient_files: PatientFiles | None = None,
) -> Predicted:
    """No file is overwritten, but for an empty one or an earlier table or page."""
    photographs, passed_over = find_photographs(paths, repeats=False)
    if not photographs:
        raise UserError(
            f"There is no photograph in {', '.join(map(str, paths))}"
            + "".join(f" ({what}: {count:,})" for what, count in passed_over.items())
            + ". Name JPEG, PNG, TIFF, BMP or DICOM files, or a folder that holds some."
        )
    outputs = {"--output": table} | ({"--report": page} if page else {})
    if patient_files:
        outputs["--patient_output"] = patient_files.output
        names = [table_name(photograph.name) for photograph in photographs]
        roster = patient_table.read_roster(patient_files.roster, patient_files.columns, names)
    _check_names(outputs | ({"--patients": patient_files.roster} if patient_files else {}))
    for output in outputs.values():
        with _writing(output):
            _check_output(output, photographs)

    batches = []
    with (
        _writing(table),
        predictions_writer(table) as write,
        _bar("Grading", len(photographs)) as bar,
    ):
        for batch in model.stream_predictions(photographs):
            write(batch)
            batches.append(batch)
            bar.update(len(batch))
    rows = joined(batches)
    patients = None
    if patient_files:
        with _writing(patient_files.output):
            patients = patient_table.write_patients(patient_files.output, roster, rows)
    if page:
        _review(page, model, photographs, rows, passed_over)
    return Predicted(rows, passed_over, patients)


def _review(
    page: Path,
    model: Model,
    photographs: Sequence[Photograph],
    rows: Predictions,
    passed_over: Mapping[str, int],
) -> None:
    """Reads the few pictured photographs a second time, so that grading need hold none."""

    def explain(chosen: list[int]) -> Iterator[tuple[Any, Any]]:
        explanations = model.stream_explanations([photographs[row] for row in chosen])
        for explanation in explanations:
            bar.update()
            yield explanation.photograph, explanation.evidence

    saved = model.saved
    views = zip(saved.architecture.backbones, saved.preprocessing.views, strict=True)
    branches = [f"{backbone.capitalize()} on the {view} view" for backbone, (view, _) in views]
    with _bar("Drawing", total=None) as bar:
        write_review(page, rows, explain, passed_over, saved.origin, branches)


def _check_names(files: Mapping[str, Path]) -> None:
    flags: dict[Path, str] = {}
    for flag, path in files.items():
        if flag.endswith("output") and path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            raise UserError(f"The table is CSV, which spreadsheets open. Name it {path.stem}.csv.")
        if (first := flags.setdefault(_real(path), flag)) != flag:
            raise UserError(f"{first} and {flag} both name {path}. Give each its own file.")


def _check_output(output: Path, photographs: Sequence[Photograph]) -> None:
    """Refuses now what would destroy a file, or fail after the grading."""
    real = _real(output)
    sources = (source for _, source in photographs if isinstance(source, Path))
    if is_photograph(output) or any(_real(source) == real for source in sources):
        raise UserError(f"{output} names an input or a photograph. Write to another file.")
    if output.exists() and not output.is_file():
        raise UserError(f"{output} is no plain file. Name a file, such as grades.csv.")
    if output.exists():
        with output.open("rb") as file:
            head = file.read(1024)
        if head and not any(mark in head for mark in _MARKS):
            raise UserError(
                f"{output} exists, and is no earlier result. Write to another file, or delete it."
            )
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        raise PermissionError("its folder is read-only")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


@contextlib.contextmanager
def _writing(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{output} cannot be written: {error}. Write to another file.") from error


def _bar(doing: str, total: int | None) -> tqdm:
    return tqdm(total=total, desc=doing, unit="image", delay=1, mininterval=1)
