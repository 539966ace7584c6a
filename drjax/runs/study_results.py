"""Gathers a study's finished runs, compares them, and writes its tables and its page."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from drjax.data.tables import write_table
from drjax.errors import UserError
from drjax.files import atomic_write, read_json, write_json
from drjax.report import study_tables
from drjax.report.markup import latex, markdown
from drjax.report.paper import published_figures
from drjax.runs.folder import FORMAT, read_record
from drjax.runs.report import STUDY, read_history, read_splits, write_report
from drjax.runs.study import FINISHED, NEW, STARTED, Cell
from drjax.scoring.score import read_scorable, score_difference

Run = dict[str, Any]

_UNFINISHED = {NEW: "It has not started.", STARTED: "It is not finished."}


def check_output(folder: Path) -> None:
    if (folder / "config.json").exists() or folder.is_file():
        raise UserError(f"{folder} holds something other than a study. Use another --output.")


def write_study(
    cells: Sequence[Cell], folder: Path, failures: Mapping[Path, str] | None = None
) -> dict[str, Any]:
    """Returns what study.json holds. `failures` says why the runs in those folders failed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # so that all the files tell of one moment
            study = _gather(cells, folder, failures or {})
            write_json(folder / STUDY, study)
            _write_tables(folder, study)
            write_report(folder)
    except OSError as error:
        raise UserError(f"The study cannot be written to {folder}: {error}") from None
    return study


def _gather(cells: Sequence[Cell], folder: Path, failures: Mapping[Path, str]) -> dict[str, Any]:
    variants: dict[str, list[Run]] = {cell.name: [] for cell in cells}
    missing = []
    for cell in cells:
        try:
            variants[cell.name].append(_read_run(cell, folder, variants[cell.name]))
        except UserError as error:
            reason = failures.get(cell.folder, str(error))
            missing.append({"variant": cell.name, "seed": cell.seed, "reason": reason})
    if not any(variants.values()):
        raise UserError(
            f"No run has finished, so there are no tables. {cells[0]}: {missing[0]['reason']}"
        )
    comparisons = list(_comparisons(variants, folder))
    return {
        "format": FORMAT,
        "reference": cells[0].name,
        "variants": {name: runs for name, runs in variants.items() if runs},
        "missing": missing,
        "differences": [entry for entry in comparisons if "reason" not in entry],
        "unpaired": [entry for entry in comparisons if "reason" in entry],
    }


def _read_run(cell: Cell, folder: Path, earlier: Sequence[Run]) -> Run:
    if (state := cell.state()) != FINISHED:
        raise UserError(_UNFINISHED.get(state, state))
    record = read_record(cell.folder)
    if earlier and record["data_fingerprint"] != earlier[0]["data_fingerprint"]:
        raise UserError(
            f"Its data differ from those of seed {earlier[0]['seed']}, in an image, a label or the "
            "split. Delete the run that is out of date, and run the study again."
        )
    try:
        return record | {
            "folder": os.path.relpath(cell.folder.resolve(), folder.resolve()),
            "metrics": read_json(cell.folder / "metrics.json"),
            "validation_qwk": [
                None if math.isnan(kappa) else kappa
                for kappa in read_history(cell.folder)["validation_qwk"].tolist()
            ],
            "published": published_figures(record["config"], read_splits(cell.folder)),
        }
    except (OSError, ValueError) as error:
        raise UserError(f"Its results cannot be read: {error}") from None


def _comparisons(variants: Mapping[str, list[Run]], folder: Path) -> Iterator[dict[str, Any]]:
    """Each variant minus the first, on each of its sets, or the reason why not."""
    reference, *others = variants
    by_seed = {run["seed"]: run for run in variants[reference]}
    for name in others:
        pairs = [(run, by_seed[run["seed"]]) for run in variants[name] if run["seed"] in by_seed]
        for set_name in variants[name][0]["metrics"]["sets"] if variants[name] else ():
            entry = {"variant": name, "set": set_name}
            try:
                yield entry | _difference(pairs, set_name, folder)
            except UserError as error:
                yield entry | {"reason": str(error)[:1].upper() + str(error)[1:]}


def _difference(pairs: Sequence[tuple[Run, Run]], name: str, folder: Path) -> dict[str, Any]:
    if not pairs:
        raise UserError("The two have no finished seed in common.")
    ours, theirs = pairs[0]
    if name not in theirs["metrics"]["sets"]:
        raise UserError("The reference has no such set.")
    same_sets = ours["config"]["data"] == theirs["config"]["data"]
    if same_sets and ours["data_fingerprint"] != theirs["data_fingerprint"]:
        raise UserError("They name the same data, but an image or a label changed between them.")
    first, second = (
        [read_scorable(folder / run["folder"] / "predictions" / f"{name}.csv", {}) for run in side]
        for side in zip(*pairs, strict=True)
    )
    difference = score_difference(first, second, theirs["config"]["replicates"])
    return difference | {"seeds": [run["seed"] for run, _ in pairs]}


def _write_tables(folder: Path, study: Mapping[str, Any]) -> None:
    for name, columns, tables in (
        ("summary", study_tables.summary_columns, study_tables.summary_tables),
        ("differences", study_tables.difference_columns, study_tables.difference_tables),
    ):
        write_table(folder / f"{name}.csv", columns(study))
        for suffix, render in (("md", markdown), ("tex", latex)):
            with atomic_write(folder / f"{name}.{suffix}") as draft:
                text = render(tables(study), study_tables.notes(study))
                draft.write_text(text, encoding="utf-8", errors="backslashreplace")
