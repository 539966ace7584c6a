"""The page of a study."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np

from drjax.config import base_config, flatten
from drjax.report import plots, study_tables
from drjax.report.markup import Marked, PrintedTable
from drjax.report.page import write_page
from drjax.report.paper import TEST
from drjax.report.provenance import settings
from drjax.report.text import METRIC_TITLES
from drjax.scoring.study_result import Pooled, Study, StudyRun, run_title
from drjax.stats.intervals import Interval


def study_figures(study: Study) -> dict[str, bytes]:
    """Each SVG by its file's stem."""
    drawn, summaries = {}, study_tables.summaries(study)
    for name in _set_names(study.by_seed.values()):
        rows = zip(study_tables.variant_titles(summaries[name]), summaries[name], strict=True)
        if kappas := {title: row.values("qwk") for title, row in rows if row.results[0].qwk}:
            drawn[f"kappa_{name}"] = plots.named_rows(plots.seed_values, kappas)
        if differences := {
            row.variant: np.array([row.qwk.low, row.qwk.value, row.qwk.high])
            for row in study.differences
            if row.set == name and row.qwk
        }:
            drawn[f"differences_{name}"] = plots.named_rows(plots.differences, differences)
    curves = {
        variant: [(np.array(r.validation_qwk, float), r.metrics.origin["epoch"]) for r in runs]
        for variant, runs in study.variants.items()
    }
    every = [values for runs in curves.values() for values, _ in runs]
    for variant, runs in curves.items():
        drawn[f"training_{variant}"] = plots.svg(plots.seed_curves, runs, every, size=(3.5, 2.2))
    return drawn


def write_study_page(
    path: Path, study: Study, drawn: Mapping[str, bytes], shareable: bool, linked: bool
) -> None:
    """`linked` says that the page lies in the study's folder, so it can link to the runs' pages."""
    defaults = flatten(base_config().to_dict())  # in effect, of a key that is newer than a run
    configs = {
        name: settings(defaults | flatten(runs[0].config), shareable)
        for name, runs in study.variants.items()
    }
    first = next(iter(configs.values()))
    sets = [s for results in study.by_seed.values() for s in results[0].metrics.sets.values()]
    write_page(
        path,
        "study.html",
        study=study,
        sets=_set_names(study.by_seed.values()),
        leaky=any(result.leaks for result in sets),
        drawn=drawn,
        notes=study_tables.notes(study, reasons=not shareable),
        answers=study_tables.answer_tables(study),
        summaries=study_tables.summary_tables(study),
        kappa_differences=study_tables.difference_tables(study, ["qwk"]),
        differences=study_tables.difference_tables(study, list(METRIC_TITLES)),
        runs=[_runs_table(study, name, linked) for name in _set_names(study.variants.values())],
        paper=_paper_table(study),
        config=first,
        changes={
            name: {key: value for key, value in config.items() if value != first.get(key)}
            for name, config in configs.items()
        },
    )


def _runs_table(study: Study, name: str, linked: bool) -> PrintedTable:
    def link(folder: str) -> str:
        return f"{quote(folder, errors='surrogateescape')}/report.html" if linked else ""

    rows = study_tables.run_rows(study, name)
    return PrintedTable(
        ["Run", "Quadratic kappa", "Benchmark", "Missed referrals", "False referrals", "Leaks"],
        [[Marked(title, href=link(folder)), *entries] for title, folder, entries in rows],
        name,
    )


def _paper_table(study: Study) -> PrintedTable:
    rows = [
        [
            run_title(variant, run.seed, run.part),
            run.metrics.sets[TEST].percentile.qwk,
            Interval.from_json(run.published[TEST]["qwk"]),
        ]
        for variant, runs in study.variants.items()
        for run in runs
        if run.published and TEST in run.metrics.sets
    ]
    return PrintedTable(["Run", "Ours", "The paper, seed 42"], rows, f"Quadratic kappa on {TEST}")


def _set_names(variants: Iterable[Iterable[StudyRun | Pooled]]) -> list[str]:
    names = (name for results in variants for result in results for name in result.metrics.sets)
    return list(dict.fromkeys(names))
