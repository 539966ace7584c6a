"""Makes `report.html` and `figures/` from a folder's saved results alone."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from drjax.data.predictions import read_predictions
from drjax.data.tables import read_table
from drjax.errors import UserError
from drjax.files import atomic_write, read_json
from drjax.report.paper import SplitRow
from drjax.report.run_page import SavedResults, run_figures, write_run_page
from drjax.report.study_page import study_figures, write_study_page
from drjax.report.study_tables import Study
from drjax.runs.folder import read_record

REPORT, SHAREABLE_REPORT = "report.html", "report_shareable.html"
STUDY = "study.json"


def write_report(folder: Path, *, shareable: bool = False, output: Path | None = None) -> Path:
    """Writes the page of a run, an evaluation or a study, and returns its path.

    A `shareable` page holds no photograph and no file's name. Given an `output`, nothing is written
    in `folder`.
    """
    if output is not None and output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output} is no name for a page. Give a file name that ends in .html.")
    path = output or folder / (SHAREABLE_REPORT if shareable else REPORT)
    if (folder / STUDY).exists():
        study = _read_study(folder)
        drawn = study_figures(study)
        write_study_page(path, study, drawn, shareable, linked=not (shareable or output))
    else:
        saved = _read_results(folder)
        drawn = run_figures(saved)
        write_run_page(path, saved, drawn, shareable)
    if output is None:
        _save_figures(folder / "figures", drawn)
    return path


def read_history(folder: Path) -> dict[str, np.ndarray]:
    """Each column of history.csv."""
    rows = np.genfromtxt(folder / "history.csv", delimiter=",", names=True, ndmin=1)
    return {name: rows[name] for name in rows.dtype.names or ()}


def read_splits(folder: Path) -> list[SplitRow]:
    roles = SplitRow._fields
    table = read_table(folder / "splits.csv", roles, columns={role: role for role in roles})
    return list(map(SplitRow, *map(table.text, roles[:-1]), table.grades("label")))


def _read_study(folder: Path) -> Study:
    try:
        return read_json(folder / STUDY)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder / STUDY} cannot be read: {error}. `drjax study --tables_only` makes it again."
        ) from None


def _read_results(folder: Path) -> SavedResults:
    record = read_record(folder)
    if not (folder / "metrics.json").exists():
        raise UserError(f"The run in {folder} is not finished. Run its command again to resume it.")
    trained, details = "config" in record, folder / "details"
    try:
        metrics = read_json(folder / "metrics.json")
        return SavedResults(
            record,
            metrics,
            read_splits(folder),
            predictions={
                name: read_predictions(folder / "predictions" / f"{name}.csv", need_labels=True)
                for name in metrics["sets"]
            },
            details={name: _read_arrays(details / f"{name}.npz") for name in metrics["sets"]},
            history=read_history(folder) if trained else {},
            samples=_read_arrays(details / "samples" / "stages.npz"),
        )
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The results in {folder} are not whole: {error}. {_remedy(folder, trained)}"
        ) from None


def _remedy(folder: Path, trained: bool) -> str:
    if not trained:
        return "Run `drjax evaluate` again, with a new --output."
    if any(folder.glob("checkpoints/*")):
        return "Delete its metrics.json and run its command again, which saves them afresh."
    return (
        "Its checkpoints are gone, so restore the results from a backup, or use `drjax evaluate`."
    )


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def _save_figures(folder: Path, drawn: Mapping[str, bytes]) -> None:
    try:
        for name, svg in drawn.items():
            with atomic_write(folder / f"{name}.svg") as draft:
                draft.write_bytes(svg)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error}. Use --output=FILE.html.") from None
