"""Makes a folder's page and figures from its saved results alone."""

import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from drjax.errors import UserError
from drjax.files import atomic_write, check_output, companion, read_json, write_output, writing
from drjax.inference.saved_model import SHIPPED, read_model
from drjax.report.page import is_page, svg_uri
from drjax.report.run_page import SavedResults, run_figures, write_run_page
from drjax.report.study_page import study_figures, write_study_page
from drjax.runs.folder import RunFolder, RunState
from drjax.scoring.run_metrics import RunMetrics
from drjax.scoring.study_result import Study

STUDY = "study.json"


def write_run_report(
    folder: RunFolder, shareable: bool = False, output: Path | None = None
) -> Path:
    """Writes the page of a run or an evaluation, and returns its path."""
    saved = _read_results(folder)
    drawn = run_figures(saved)
    return _save(
        folder, drawn, lambda path: write_run_page(path, saved, drawn, shareable), shareable, output
    )


def write_study_report(folder: Path, shareable: bool = False, output: Path | None = None) -> Path:
    """Writes the page of a study, and returns its path."""
    try:
        study = Study.from_json(read_json(folder / STUDY))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f"{folder / STUDY} cannot be read: {error}. Run the study's command again to remake it."
        ) from None
    drawn, linked = study_figures(study), not (shareable or output)

    def write(path: Path) -> None:
        write_study_page(path, study, drawn, shareable, linked)

    return _save(RunFolder(folder), drawn, write, shareable, output)


def _read_results(folder: RunFolder) -> SavedResults:
    record = folder.read_record()
    if folder.state != RunState.FINISHED:
        raise UserError(f"The run in {folder} is not finished. Run its command again to resume it.")
    trained = "config" in record
    try:
        metrics = RunMetrics.from_json(folder.read_metrics())
        return SavedResults(
            record,
            metrics,
            folder.read_splits(),
            predictions={name: folder.read_predictions(name) for name in metrics.sets},
            details={name: folder.read_details(name) for name in metrics.sets},
            history=folder.read_history() if trained else {},
            samples=folder.read_samples(),
            shipped=not trained and _is_shipped(metrics.origin),
        )
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The results in {folder} are incomplete or damaged: {error}. "
            f"{_remedy(folder, trained)}"
        ) from None


def _is_shipped(origin: Mapping[str, Any]) -> bool:
    return {key: origin[key] for key in origin if key != "threshold"} == read_model(SHIPPED).origin


def _remedy(folder: RunFolder, trained: bool) -> str:
    if not trained:
        return "Run `drjax evaluate` again, into a new folder."
    if any(folder.checkpoints.glob("*")):
        return (
            f"Delete its {folder.metrics_file.name} and run its command again, which writes the "
            "results again."
        )
    return (
        "Its checkpoints are gone, so restore the results from a backup, or use `drjax evaluate`."
    )


def _save(
    folder: RunFolder,
    drawn: Mapping[str, bytes],
    write: Callable[[Path], None],
    shareable: bool,
    output: Path | None,
) -> Path:
    """Writes the page, and without an `output` its figures too. It replaces no file of a user's."""
    path = output or (folder.shareable_report_file if shareable else folder.report_file)
    if output is None:
        # Release 0.1.0 kept no digest of its pages, and a copy of a folder may lack hidden files.
        unrecorded = is_page(path) and not companion(path, "sha256").exists()
        if not unrecorded:
            check_output(path)
        with writing(folder.path):
            _save_figures(folder, drawn)
            if unrecorded:
                path.unlink()
    with write_output(path) as draft:
        write(draft)
    return path


def _save_figures(folder: RunFolder, drawn: Mapping[str, bytes]) -> None:
    """An earlier figure is known to be unchanged if the page that was made with it holds it."""
    pages = (folder.report_file, folder.shareable_report_file)
    earlier = b"".join(page.read_bytes() for page in pages if page.is_file())
    figures = {folder.figures / f"{name}.svg": svg for name, svg in drawn.items()}
    for path, svg in figures.items():
        there = path.read_bytes() if path.is_file() else svg
        if there != svg and f'"{svg_uri(there)}"'.encode() not in earlier:
            check_output(path)
    for path, svg in figures.items():
        with atomic_write(path) as draft:
            draft.write_bytes(svg)
