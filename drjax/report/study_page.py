"""The page of a study."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np

from drjax.config import base_config, flatten
from drjax.report import plots, study_tables
from drjax.report.page import write_page
from drjax.report.paper import TEST
from drjax.report.provenance import settings
from drjax.report.study_tables import Study
from drjax.report.text import FIGURE_TITLES


def study_figures(study: Study) -> dict[str, bytes]:
    """Each SVG by its file's stem."""
    drawn, summaries = {}, study_tables.summaries(study)
    for name in _set_names(study):
        rows = zip(study_tables.variant_titles(summaries[name]), summaries[name], strict=True)
        kappas = {title: np.array(row.values["qwk"], float) for title, row in rows}
        drawn[f"kappa_{name}"] = plots.named_rows(plots.seed_values, kappas)
        if differences := {
            row["variant"]: np.array([row["qwk"][end] for end in ("low", "value", "high")], float)
            for row in study["differences"]
            if row["set"] == name
        }:
            drawn[f"differences_{name}"] = plots.named_rows(plots.differences, differences)
    curves = {
        variant: [(np.array(run["validation_qwk"], float), run["metrics"]["epoch"]) for run in runs]
        for variant, runs in study["variants"].items()
    }
    every = [values for seeds in curves.values() for values, _ in seeds]
    for variant, seeds in curves.items():
        drawn[f"training_{variant}"] = plots.svg(plots.seed_curves, seeds, every, size=(3.5, 2.2))
    return drawn


def write_study_page(
    path: Path, study: Study, drawn: Mapping[str, bytes], shareable: bool, linked: bool
) -> None:
    """`linked` says that the page lies in the study's folder, so it can link to the runs' pages."""
    variants = study["variants"]
    defaults = flatten(base_config().to_dict())  # in effect, of a key that is newer than a run
    configs = {
        name: settings(defaults | flatten(runs[0]["config"]), shareable)
        for name, runs in variants.items()
    }
    first = next(iter(configs.values()))
    write_page(
        path,
        "study.html",
        reference=study["reference"],
        variants=variants,
        sets=_set_names(study),
        synthetic=study_tables.is_synthetic(study),
        leaky=any(s["leaks"] for r in variants.values() for s in r[0]["metrics"]["sets"].values()),
        drawn=drawn,
        notes=study_tables.notes(study, reasons=not shareable),
        answers=study_tables.summary_tables(study, brief=True),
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
