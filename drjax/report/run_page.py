"""The page of one scored model: a training run, or an evaluation."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drjax.data.examples import NO_GRADE, SPLITS
from drjax.data.predictions import Predictions
from drjax.report import plots
from drjax.report.page import write_page
from drjax.report.paper import SplitRow, grade_counts, published_figures
from drjax.report.provenance import settings
from drjax.report.run_text import gap_titles, patients_caveat
from drjax.report.sections import sections
from drjax.report.text import unit_name
from drjax.scoring.units import IMAGE, by_unit

Arrays = Mapping[str, np.ndarray]

_VIEW_TITLES = {"graham": "Graham view", "clahe": "CLAHE view", "plain": "Plain view"}
_LISTED_REFUSALS = 50


@dataclasses.dataclass(frozen=True)
class SavedResults:
    """What a folder holds. An evaluation has no history."""

    record: Mapping[str, Any]  # config.json
    metrics: Mapping[str, Any]
    splits: Sequence[SplitRow]
    predictions: Mapping[str, Predictions]  # by set
    details: Mapping[str, Arrays]  # by set
    history: Arrays
    samples: Arrays


def run_figures(saved: SavedResults) -> dict[str, bytes]:
    """Each SVG by its file's stem. A figure that would be undefined is absent."""
    drawn = {}
    if history := saved.history:
        kappas = {"Training": history["train_qwk"], "Validation": history["validation_qwk"]}
        for name, curves, title in (
            ("loss", {"Training": history["loss"]}, "Loss"),
            ("kappa", kappas, "Quadratic kappa"),
        ):
            drawn[name] = plots.svg(plots.trajectory, curves, title, saved.metrics["epoch"])
    for name, scores in saved.metrics["sets"].items():
        images = saved.predictions[name]
        units = by_unit(images, scores.get("unit", IMAGE)).table
        graded = units.select(units.graded & units.referenced)
        if not len(graded):
            continue
        risks = graded.diseased, graded.p_referable
        if scores["confusion"] is not None:
            drawn[f"confusion_{name}"] = plots.svg(plots.confusion, scores["confusion"])
        drawn[f"reliability_{name}"] = plots.svg(plots.reliability, *risks)
        if scores["auc"]["value"] is not None:
            # The curve is of the graded units, and so must its operating point be.
            drawn[f"roc_{name}"] = plots.svg(plots.roc, *risks, scores | scores.get("graded", {}))
        labelled = images.graded & (images.labels != NO_GRADE)
        if "gate" in saved.details[name] and labelled.any():
            gate = saved.details[name]["gate"][labelled]
            drawn[f"gate_{name}"] = plots.svg(plots.gate_by_grade, images.labels[labelled], gate)
    return drawn


def write_run_page(
    path: Path, saved: SavedResults, drawn: Mapping[str, bytes], shareable: bool
) -> None:
    record, config = saved.record, saved.record.get("config")
    counts = grade_counts(saved.splits)
    private = [] if shareable else list(saved.predictions)
    write_page(
        path,
        "run.html",
        metrics=saved.metrics,
        gap_titles=gap_titles(saved.metrics),
        patients_caveat=patients_caveat(saved.metrics),
        programme={
            name: found
            for name, scores in saved.metrics["sets"].items()
            if (found := sections(scores, shareable))
        },
        unit=unit_name(next(iter(saved.metrics["sets"].values()))),
        trained=config is not None,
        shareable=shareable,
        drawn=drawn,
        gated=any(f"gate_{name}" in drawn for name in saved.details),
        splits=sorted(counts.items(), key=lambda item: SPLITS.index(item[0][1])),
        published=published_figures(config, saved.splits) if config else {},
        record=settings(
            {k: v for k, v in record.items() if k not in ("config", "format")}, shareable
        ),
        config=settings(config or {}, shareable),
        # A page for sharing is never handed a photograph or a file's name.
        samples={} if shareable else _stages(saved),
        worst={name: _worst(saved.predictions[name], saved.details[name]) for name in private},
        refused={name: _refused(saved.predictions[name]) for name in private},
    )


def _stages(saved: SavedResults) -> dict[str, Any]:
    if config := saved.record.get("config"):
        views = zip(config["preprocessing"]["views"], config["preprocessing"]["sizes"], strict=True)
    else:
        views = saved.record["model"]["views"]
    titles = {"crop": "Field crop", "matched": "Histogram matched"}
    titles |= {
        f"view{i}": f"{_VIEW_TITLES[name]}, {size} px" for i, (name, size) in enumerate(views)
    }
    titles["augmented"] = "Last view, augmented"
    stages = [(title, saved.samples[key]) for key, title in titles.items() if key in saved.samples]
    return {"grades": saved.samples["grade"].tolist(), "stages": stages}


def _worst(table: Predictions, details: Arrays) -> list[dict[str, Any]]:
    errors = zip(_rows(table.select(details["worst_rows"])), details["worst_crops"], strict=True)
    return [row | {"crop": crop} for row, crop in errors]


def _refused(table: Predictions) -> list[dict[str, Any]]:
    """The most diseased first."""
    refused = np.flatnonzero(~table.graded & table.referenced)
    order = np.lexsort((-table.labels[refused], -table.reference[refused]))
    return _rows(table.select(refused[order[:_LISTED_REFUSALS]]))


def _rows(table: Predictions) -> list[dict[str, Any]]:
    """With `label` in words where it is a yes or no."""
    words = np.where(table.diseased, "referable", "not referable")
    labels = np.where(table.labels == NO_GRADE, words, table.labels.astype(str))
    return [
        table.row(row) | {"label": str(label), "diseased": diseased}
        for row, (label, diseased) in enumerate(zip(labels, table.diseased, strict=True))
    ]
