"""The page of a study."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np

from drjax.report import figures, study_tables
from drjax.report.page import write_page
from drjax.report.paper import TEST
from drjax.report.provenance import settings
from drjax.report.study_tables import Study
from drjax.report.text import FIGURE_TITLES


def study_figures(study: Study) -> dict[str, bytes]:
    """Each SVG by its file's stem."""
    drawn = {}
    for name in _set_names(study):
        kappas = {
            row.variant: np.array(row.values["qwk"], float)
            for row in study_tables.summaries(study)[name]
        }
        drawn[f"kappa_{name}"] = figures.named_rows(figures.seed_values, kappas)
        if differences := {
            row["variant"]: np.array([row["qwk"][end] for end in ("low", "value", "high")], float)
            for row in study["differences"]
            if row["set"] == name
        }:
            drawn[f"differences_{name}"] = figures.named_rows(figures.differences, differences)
    for variant, runs in study["variants"].items():
        curves = [(np.array(r["validation_qwk"], float), r["metrics"]["epoch"]) for r in runs]
        drawn[f"training_{variant}"] = figures.svg(figures.seed_curves, curves, size=(3.5, 2.2))
    return drawn


def write_study_page(
    path: Path, study: Study, drawn: Mapping[str, bytes], shareable: bool, linked: bool
) -> None:
    """`linked` says that the page lies in the study's folder, so it can link to the runs' pages."""
    variants = study["variants"]
    configs = {name: settings(runs[0]["config"], shareable) for name, runs in variants.items()}
    first = next(iter(configs.values()))
    write_page(
        path,
        "study.html",
        reference=study["reference"],
        variants=variants,
        sets=_set_names(study),
        synthetic=study_tables.is_synthetic(study),
        drawn=drawn,
        notes=study_tables.notes(study, reasons=not shareable),
        answers=study_tables.summary_tables(study, study_tables.COMPARED),
        summaries=study_tables.summary_tables(study),
        kappa_differences=study_tables.difference_tables(study, ["qwk"]),
        differences=study_tables.difference_tables(study, list(FIGURE_TITLES)),
        paper_set=TEST,
        config=first,
        changes={
            name: {key: value for key, value in config.items() if value != first.get(key)}
            for name, config in configs.items()
        },
        links={
            run["folder"]: f"{quote(run['folder'], errors='surrogateescape')}/report.html"
            for runs in variants.values()
            for run in runs
            if linked
        },
    )


def _set_names(study: Study) -> list[str]:
    names = (name for runs in study["variants"].values() for name in runs[0]["metrics"]["sets"])
    return list(dict.fromkeys(names))
