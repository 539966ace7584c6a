"""Pools the tests of a cross-validation's runs, and scores them together and site by site."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Shaped

from drjax.data.examples import TEST
from drjax.data.images import held_out_name
from drjax.data.predictions import UNKNOWN, Predictions, TaskColumns
from drjax.data.sets.opening import is_own
from drjax.data.tables import TEXT
from drjax.errors import UserError
from drjax.runs.results import joined_sources, leak_free_score
from drjax.runs.study import Cell
from drjax.scoring.run_metrics import PatientLeak, Role, RunMetrics, SetResult
from drjax.scoring.score import score_table
from drjax.scoring.study_result import POOLED, StudyRun


class _Test(NamedTuple):
    """One run's test images from one site."""

    site: str
    table: Predictions
    leaks: Shaped[np.ndarray, " n"]
    result: SetResult


def pool(runs: Sequence[tuple[Cell, StudyRun]]) -> tuple[dict[str, Predictions], RunMetrics]:
    """The out-of-fold predictions and their metrics, of `POOLED` and, if several, of each site.

    `runs` must be every run of one variant and seed.
    """
    tests = [test for cell, run in runs for test in _tests(cell, run)]
    _check_each_image_once([cell for cell, _ in runs], sum(len(test.table) for test in tests))
    groups, sites = {POOLED: tests}, sorted({test.site for test in tests})
    if len(sites) > 1:
        groups |= {held_out_name(s, TEST): [t for t in tests if t.site == s] for s in sites}
    tables = {name: _joined(members) for name, members in groups.items()}
    first = runs[0][1]
    sets = {name: _score(groups[name], tables[name], first.config["replicates"]) for name in groups}
    origin = {key: first.metrics.origin[key] for key in ("name", "seed", "synthetic")}
    return tables, RunMetrics(origin=origin, notice=first.metrics.notice, sets=sets, gaps={})


def _tests(cell: Cell, run: StudyRun) -> list[_Test]:
    assert cell.part is not None
    tests = []
    for site in cell.part.sites:
        if (name := held_out_name(site, TEST)) in run.metrics.sets:  # a small site may miss a fold
            table = cell.folder.read_predictions(name)
            site_column, run_column = (
                np.full(len(table), x, TEXT) for x in (site, cell.part.title)
            )
            other = {"run": run_column, **(table.other or {})}  # such as `quality` and `notice`
            table = dataclasses.replace(table, site=site_column, other=other)
            leaks = cell.folder.read_details(name)["leak"]
            tests.append(_Test(site, table, leaks, run.metrics.sets[name]))
    return tests


def _check_each_image_once(cells: Sequence[Cell], pooled: int) -> None:
    splits = [cell.folder.read_splits() for cell in cells]
    images = [[(row.dataset, row.image, row.label) for row in rows] for rows in splits]
    if all(listed == images[0] for listed in images):
        tested = np.array([[row.split == TEST for row in rows] for rows in splits]).sum(axis=0)
        # A set that is only for validation is never tested, and one only for the test always is.
        sets = {
            row[0] for row, times in zip(images[0], tested, strict=True) if 0 < times < len(cells)
        }
        times = tested[[row[0] in sets for row in images[0]]]
        if (times == 1).all() and len(times) == pooled:
            return
    raise UserError(
        "Its runs do not test each image exactly once, which means that the data changed between "
        "them. Delete the runs that are out of date, and run the study again."
    )


def _joined(tests: Sequence[_Test]) -> Predictions:
    """A column that only some sites have is blank at the others."""
    tables = [test.table for test in tests]

    def join(columns: Sequence[np.ndarray | None], blank: Any) -> Any:
        if all(column is None for column in columns):
            return None
        pairs = zip(columns, tables, strict=True)
        return np.concatenate([np.full(len(t), blank) if c is None else c for c, t in pairs])

    def join_by_name(each: Sequence[Mapping[str, np.ndarray]]) -> dict[str, Any]:
        names = dict.fromkeys(name for found in each for name in found)
        blanks = {"label": UNKNOWN, "referable_label": UNKNOWN, "ungradable": False}
        return {n: join([found.get(n) for found in each], blanks.get(n, "")) for n in names}

    columns = join_by_name([table.columns() for table in tables])
    tasks = {}
    for task in dict.fromkeys(task for table in tables for task in table.tasks):
        parts = zip(*(table.tasks.get(task, TaskColumns()) for table in tables), strict=True)
        tasks[task] = TaskColumns(*map(join, parts, (UNKNOWN, np.nan, UNKNOWN)))

    site, several = columns["site"], len({test.site for test in tests}) > 1
    if several and len(set(columns["image"].tolist())) < len(site):
        columns["image"] = site + "/" + columns["image"]
    if several and "patient" in columns:  # each public set numbers its patients anew
        public = np.array([not is_own(name) for name in site]) & (columns["patient"] != "")
        columns["patient"] = np.where(public, site + "/" + columns["patient"], columns["patient"])
    other = join_by_name([table.other or {} for table in tables])
    source = joined_sources(test.result.patient_source for test in tests)
    return Predictions(**columns, other=other, tasks=tasks, patient_source=source)


def _score(tests: Sequence[_Test], table: Predictions, replicates: int) -> SetResult:
    results, leaks = [test.result for test in tests], np.concatenate([t.leaks for t in tests])
    return SetResult(
        **vars(score_table(table, replicates)),
        role=min((Role(result.role) for result in results), key=list(Role).index),
        leaks=dict(sorted(collections.Counter(filter(None, leaks.tolist())).items())),
        patient_leak=min(
            (PatientLeak(r.patient_leak) for r in results), key=list(PatientLeak).index
        ),
        without_patient=table.text("patient").count(""),
        leak_free=leak_free_score(table, leaks.tolist(), replicates),
    )
