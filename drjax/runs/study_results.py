"""Gathers a study's finished runs, compares them, and writes its tables and its page."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from drjax.data.predictions import Predictions, write_predictions
from drjax.data.tables import write_table
from drjax.errors import UserError
from drjax.files import check_output, companion, is_own_output, write_json, write_output, writing
from drjax.report import study_tables
from drjax.report.markup import latex, markdown
from drjax.report.paper import published_metrics
from drjax.runs.cross_validation import pool
from drjax.runs.folder import FORMAT, RunFolder, RunState
from drjax.runs.report import STUDY, write_study_report
from drjax.runs.study import Cell
from drjax.scoring.comparisons import difference_between
from drjax.scoring.study_result import (
    POOLED,
    Comparison,
    Missing,
    Pooled,
    Study,
    StudyRun,
    Unpaired,
)

Finished = list[tuple[Cell, StudyRun]]
PooledTables = dict[tuple[str, int], dict[str, Predictions]]  # by variant and seed, then by set

_UNFINISHED = {RunState.NEW: "It has not started.", RunState.STARTED: "It is not finished."}
_TABLES: dict[str, tuple[Callable, Callable]] = {
    "summary": (study_tables.summary_columns, study_tables.summary_tables),
    "differences": (study_tables.difference_columns, study_tables.difference_tables),
    "sites": (study_tables.site_columns, study_tables.site_tables),
}
_FORMATS: dict[str, Callable[..., str]] = {"md": markdown, "tex": latex}


def check_study_output(cells: Sequence[Cell], folder: Path) -> None:
    """Refuses, before any training, a folder in which the study would replace a user's file."""
    if RunFolder(folder).state is not RunState.NEW or folder.is_file():
        raise UserError(f"{folder} holds something other than a study. Use another `output`.")
    for path in (*_outputs(cells, folder), RunFolder(folder).report_file):
        check_output(path)


def write_study(cells: Sequence[Cell], folder: Path, failures: Mapping[str, str]) -> Study:
    """Returns what study.json holds. `failures` says why runs failed, by their cells' titles."""
    study, pooled = _gather(cells, folder, failures)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # so that all the files tell of one moment
            written = list(_write_tables(folder, study, pooled))
            # An earlier study's table would pass for this one's.
            for path in {*folder.glob("sites.*"), *folder.glob("predictions/*")} - set(written):
                if is_own_output(path):
                    path.unlink()
                    companion(path, "sha256").unlink()
            with write_output(folder / STUDY) as draft:
                write_json(draft, study.to_json())
            write_study_report(folder)
    return study


def _gather(
    cells: Sequence[Cell], folder: Path, failures: Mapping[str, str]
) -> tuple[Study, PooledTables]:
    finished: Finished = []
    missing = []
    for cell in cells:
        try:
            finished.append((cell, _read_run(cell, folder, finished)))
        except UserError as error:
            reason, part = failures.get(str(cell), str(error)), cell.part and cell.part.title
            missing.append(Missing(variant=cell.name, seed=cell.seed, part=part, reason=reason))
    names = list(dict.fromkeys(cell.name for cell in cells))
    variants = {name: tuple(run for cell, run in finished if cell.name == name) for name in names}
    pooled, tables = None, PooledTables()
    if cells[0].part:
        pooled, tables = _pool_each_seed(finished, missing)
    if not (tables if cells[0].part else finished):
        none = "cross-validation has all its runs" if cells[0].part else "run has"
        raise UserError(
            f"No {none} finished, so there are no tables. {missing[0]}: {missing[0].reason}"
        )

    def read(variant: str, result: StudyRun | Pooled, name: str) -> Predictions:
        if isinstance(result, Pooled):
            return tables[variant, result.seed][name]
        return next(cell for cell, run in finished if run is result).folder.read_predictions(name)

    comparisons = list(_comparisons(names, variants, pooled or variants, read))
    study = Study(
        format=FORMAT,
        reference=names[0],
        variants={name: runs for name, runs in variants.items() if runs},
        pooled=pooled,
        missing=tuple(missing),
        differences=tuple(entry for entry in comparisons if isinstance(entry, Comparison)),
        unpaired=tuple(entry for entry in comparisons if isinstance(entry, Unpaired)),
    )
    return study, tables


def _read_run(cell: Cell, folder: Path, earlier: Finished) -> StudyRun:
    if (state := cell.state()) is not RunState.FINISHED:
        raise UserError(_UNFINISHED[state])
    record = cell.folder.read_record()
    for other, run in earlier:
        same = (other.name, other.part) == (cell.name, cell.part)
        if same and record["data_fingerprint"] != run.data_fingerprint:
            raise UserError(
                f"Its data differ from those of seed {run.seed}, in an image, a label or the "
                "split. Delete the run that is out of date, and run the study again."
            )
    try:
        kappas = cell.folder.read_history()["validation_qwk"].tolist()
        results = {
            "part": cell.part and cell.part.title,
            "folder": os.path.relpath(cell.folder.path.resolve(), folder.resolve()),
            "metrics": cell.folder.read_metrics(),
            "validation_qwk": [None if math.isnan(kappa) else kappa for kappa in kappas],
            "published": published_metrics(record["config"], cell.folder.read_splits()),
        }
        return StudyRun.from_json(record | results)
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"Its results cannot be read: {error}") from None


def _pool_each_seed(
    finished: Finished, missing: list[Missing]
) -> tuple[dict[str, tuple[Pooled, ...]], PooledTables]:
    """Only whole cross-validations, since a part may flatter. Adds to `missing`."""
    pooled: dict[str, tuple[Pooled, ...]] = {}
    tables, broken = PooledTables(), {(run.variant, run.seed) for run in missing}
    for name, seed in dict.fromkeys((cell.name, cell.seed) for cell, _ in finished):
        if (name, seed) in broken:
            continue
        try:
            runs = [pair for pair in finished if (pair[0].name, pair[0].seed) == (name, seed)]
            tables[name, seed], metrics = pool(runs)
        except (UserError, OSError, ValueError) as error:
            missing.append(Missing(variant=name, seed=seed, reason=str(error)))
            continue
        result = Pooled(seed=seed, predictions=_pooled_file(name, seed), metrics=metrics)
        pooled[name] = (*pooled.get(name, ()), result)
    return pooled, tables


def _comparisons(
    names: Sequence[str],
    runs: Mapping[str, Sequence[StudyRun]],
    by_seed: Mapping[str, Sequence[StudyRun | Pooled]],
    read: Callable[[str, StudyRun | Pooled, str], Predictions],
) -> Iterator[Comparison | Unpaired]:
    """Each variant minus the first, on each of its sets, or the reason why not."""
    reference, *others = names
    references = {result.seed: result for result in by_seed.get(reference, ())}

    def compare(variant: str, name: str) -> Comparison:
        paired = [result for result in by_seed[variant] if result.seed in references]
        if not paired:
            raise UserError("The two variants have no finished seed in common.")
        if name not in references[paired[0].seed].metrics.sets:
            raise UserError(
                "The first variant, which is the reference, was not scored on this set."
            )
        ours, theirs = runs[variant][0], runs[reference][0]
        if _data_of(ours) == _data_of(theirs) and ours.data_fingerprint != theirs.data_fingerprint:
            raise UserError(
                "They name the same data, but an image or a label changed between them."
            )
        difference = difference_between(
            [read(variant, result, name) for result in paired],
            [read(reference, references[result.seed], name) for result in paired],
            theirs.config["replicates"],
        )
        seeds = [result.seed for result in paired]
        return Comparison.from_json(
            difference.to_json() | {"variant": variant, "set": name, "seeds": seeds}
        )

    for variant in filter(by_seed.get, others):
        for name in by_seed[variant][0].metrics.sets:
            try:
                yield compare(variant, name)
            except UserError as error:
                yield Unpaired(variant=variant, set=name, reason=str(error))


def _data_of(run: StudyRun) -> tuple:
    """The settings that choose a run's images and labels."""
    config = run.config
    return config["data"], config.get("tasks"), config["model"]["head"] == "binary"


def _pooled_file(variant: str, seed: int) -> str:
    return f"predictions/{variant}_seed{seed}.csv"


def _outputs(cells: Sequence[Cell], folder: Path) -> list[Path]:
    tables = [name for name in _TABLES if name != "sites" or cells[0].part]
    names = [STUDY, *(f"{name}.{kind}" for name in tables for kind in ("csv", *_FORMATS))]
    names += {_pooled_file(cell.name, cell.seed) for cell in cells if cell.part}
    return [folder / name for name in names]


def _write_tables(folder: Path, study: Study, pooled: PooledTables) -> Iterator[Path]:
    """Yields each file once it is written."""
    for (variant, seed), tables in pooled.items():
        with write_output(path := folder / _pooled_file(variant, seed)) as draft:
            write_predictions(draft, tables[POOLED])
        yield path
    for name, (columns, printed) in _TABLES.items():
        if name == "sites" and not study.pooled:
            continue
        with write_output(path := folder / f"{name}.csv") as draft:
            write_table(draft, columns(study))
        yield path
        for kind, render in _FORMATS.items():
            with write_output(path := folder / f"{name}.{kind}") as draft:
                text = render(printed(study), study_tables.notes(study))
                draft.write_text(text, encoding="utf-8", errors="backslashreplace")
            yield path
