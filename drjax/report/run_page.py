"""The page of one scored model: a training run, or an evaluation."""

import dataclasses
import datetime
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drjax.data.examples import NO_GRADE, OEDEMA, SPLITS
from drjax.data.predictions import Predictions
from drjax.data.split_tables import SplitRow
from drjax.data.tables.english import CODE, code_rule
from drjax.grades import GRADE_NAMES
from drjax.report import plots, run_text, scores
from drjax.report.decision_text import calibration_notes
from drjax.report.markup import Entry, Marked, PrintedTable
from drjax.report.overview import overviews
from drjax.report.page import write_page
from drjax.report.paper import grade_counts, published_metrics
from drjax.report.provenance import settings, site_names
from drjax.report.sections import sections
from drjax.report.text import METRIC_TITLES
from drjax.report.threshold_view import threshold_view
from drjax.scoring.missed import missed_rows, referred_anyway
from drjax.scoring.results import Score
from drjax.scoring.run_metrics import Role, RunMetrics, SetResult
from drjax.scoring.units import by_unit
from drjax.stats.intervals import Interval

Arrays = Mapping[str, np.ndarray]

_VIEW_TITLES = {"graham": "Graham view", "clahe": "CLAHE view", "plain": "Plain view"}
_LISTED_REFUSALS = 50
_SCRIPT = Path(__file__).parent / "templates" / "threshold.js"


@dataclasses.dataclass(frozen=True)
class SavedResults:
    """What a folder holds. An evaluation has no history."""

    record: Mapping[str, Any]  # config.json
    metrics: RunMetrics
    splits: Sequence[SplitRow]
    predictions: Mapping[str, Predictions]  # by set
    details: Mapping[str, Arrays]  # by set
    history: Arrays
    samples: Arrays
    shipped: bool  # whether the model is the one that comes with drjax


def run_figures(saved: SavedResults) -> dict[str, bytes]:
    """Each SVG by its file's stem. A figure that would be undefined is absent."""
    drawn = {}
    if history := saved.history:
        kappas = {"Training": history["train_qwk"], "Validation": history["validation_qwk"]}
        for name, curves, title in (
            ("loss", {"Training": history["loss"]}, "Loss"),
            ("kappa", kappas, "Quadratic kappa"),
        ):
            drawn[name] = plots.svg(plots.trajectory, curves, title, saved.metrics.origin["epoch"])
    for name, score in saved.metrics.sets.items():
        images = saved.predictions[name]
        units = by_unit(images, score.unit).table
        graded = units.select(units.graded & units.referenced)
        if not len(graded):
            continue
        if score.confusion:
            drawn[f"confusion_{name}"] = plots.svg(plots.confusion, score.confusion)
        drawn[f"reliability_{name}"] = plots.svg(plots.reliability, graded)
        if score.auc and score.auc.defined:
            drawn[f"roc_{name}"] = plots.svg(plots.roc, graded, score)
        labelled = images.graded & (images.labels != NO_GRADE)
        if "gate" in saved.details[name] and labelled.any():
            gate = saved.details[name]["gate"][labelled]
            drawn[f"gate_{name}"] = plots.svg(plots.gate_by_grade, images.labels[labelled], gate)
    return drawn


def write_run_page(
    path: Path, saved: SavedResults, drawn: Mapping[str, bytes], shareable: bool
) -> None:
    metrics, config = saved.metrics, saved.record.get("config")
    sets, tables = metrics.sets, saved.predictions.values()
    record = {key: saved.record[key] for key in saved.record if key not in ("config", "format")}
    private = [] if shareable else list(sets)
    grades = any((table.grade != NO_GRADE).any() for table in tables)
    in_brief = overviews(metrics)
    write_page(
        path,
        "run.html",
        metrics=metrics,
        sets=sets,
        today=datetime.date.today().isoformat(),
        overviews=in_brief,
        view=threshold_view(metrics, saved.predictions, saved.shipped),
        shipped=saved.shipped,
        script=_SCRIPT.read_text(encoding="utf-8"),
        unit=next(iter(sets.values())).unit_name,
        sites=site_names(metrics.origin["sites"], shareable),
        finds_oedema=any(OEDEMA in t.tasks and t.tasks[OEDEMA].answer is not None for t in tables),
        any_external=any(
            Role.EXTERNAL in (s.role, *(s.site_roles or {}).values()) for s in sets.values()
        ),
        calibration_notes=calibration_notes(metrics.origin, shareable),
        code_notes={name: _code_note(table) for name, table in saved.predictions.items()},
        select_by=(config or {}).get("validation", {}).get("select_by"),
        shareable=shareable,
        drawn=drawn,
        gated=any(f"gate_{name}" in drawn for name in sets),
        referrals={name: _referral_table(score) for name, score in sets.items()},
        notes={name: list(scores.score_notes(score)) for name, score in sets.items()},
        gap_titles=run_text.gap_titles(sets),
        metrics_tables=_metrics_tables(metrics),
        intervals_note=scores.intervals_note(sets.values()),
        run_sections=run_text.run_sections(metrics, shareable),
        programme={name: found for name in sets if (found := [*sections(sets[name], shareable)])},
        splits=_split_tables(saved.splits),
        leaks={name: run_text.leak_text(result, metrics) for name, result in sets.items()},
        leak_tables={name: _leak_table(s, s.leak_free) for name, s in sets.items() if s.leak_free},
        grade_tables=[scores.per_grade_table(s, name) for name, s in sets.items() if s.per_grade],
        order_tables=[_order_table(sets)] if grades else [],
        paper_tables=list(_paper_tables(saved)) if config else [],
        record=settings(record, shareable),
        config=settings(config or {}, shareable),
        # A page for sharing is never handed a photograph or a file's name.
        samples={} if shareable else _stages(saved),
        worst={name: _worst(saved.predictions[name], saved.details[name]) for name in private},
        missed={
            name: _missed(saved.predictions[name], saved.details[name])
            for name in private
            if name in in_brief
        },
        refused={name: _refused(saved.predictions[name]) for name in private},
    )


def _code_note(table: Predictions) -> str:
    """How the English programme's codes became the reference, or "" if the labels are not those."""
    codes = (table.other or {}).get(CODE)
    if codes is None:
        return ""
    has_maculopathy = any("M" in code for code in codes.tolist())
    return f"The labels are the English screening programme's codes. {code_rule(has_maculopathy)}"


def _metrics_tables(metrics: RunMetrics) -> list[PrintedTable]:
    if len(metrics.gaps) > 1:
        return [scores.metrics_table(metrics.sets), run_text.gaps_table(metrics)]
    gaps = {f"Gap: {pair}": gap for pair, gap in metrics.gaps.items()}
    return [scores.metrics_table({**metrics.sets, **gaps})]


def _referral_table(score: Score) -> PrintedTable:
    yes, no = ("Grade 2 or more", "Grade 0 or 1") if score.qwk else ("Referable", "Not referable")
    counts = score.referral
    missed = Marked(f"{counts.false_negative:,} missed", "missed" if counts.false_negative else "")
    rows: list[list[Entry]] = [
        [yes, counts.true_positive, missed],
        [no, counts.false_positive, counts.true_negative],
    ]
    return PrintedTable(["Label", "Referred", "Not referred"], rows)


def _split_tables(splits: Sequence[SplitRow]) -> list[PrintedTable]:
    """None where the labels are only yes or no."""
    parts = sorted(grade_counts(splits).items(), key=lambda item: SPLITS.index(item[0][1]))
    rows: list[list[Entry]] = [[", ".join(part), sum(counts), *counts] for part, counts in parts]
    return [PrintedTable(["Set", "Images", *GRADE_NAMES], rows)] if rows else []


def _leak_table(whole: Score, clean: Score) -> PrintedTable:
    heads, rows, _ = scores.metrics_table(
        {f"All {whole.unit_name}s": whole, "Without leaks": clean}
    )
    if whole.grades and clean.grades:
        counts = (" / ".join(map(str, grades)) for grades in (whole.grades, clean.grades))
        rows = [[f"{scores.units_title(whole)} of grades 0 to 4", *counts], *rows]
    return PrintedTable(heads, rows)


def _order_table(sets: Mapping[str, SetResult]) -> PrintedTable:
    rows = [
        (name, images, result.out_of_order, f"{result.out_of_order / images:.1%}")
        for name, result in sets.items()
        if (images := result.n if result.graded_images is None else result.graded_images)
    ]
    return PrintedTable(["Set", "Images", "Out of order", "Share"], rows)


def _paper_tables(saved: SavedResults) -> Iterator[PrintedTable]:
    sets, gaps = saved.metrics.sets, saved.metrics.gaps
    for name, theirs in published_metrics(saved.record["config"], saved.splits).items():
        if result := sets.get(name) or gaps.get(name):  # a run may have left its test set unscored
            ours = result.percentile.headline
            rows = [(METRIC_TITLES[k], ours[k], Interval.from_json(theirs[k])) for k in theirs]
            title = run_text.gap_titles(sets).get(name, name)
            yield PrintedTable(["", "This run", "The paper"], rows, title)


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


def _missed(table: Predictions, details: Arrays) -> tuple[int, list[dict[str, Any]]]:
    """How many images were missed, and those whose picture was saved."""
    kind = "missed" if "missed_rows" in details else "worst"  # all that drjax 0.1.0 saved
    crops = dict(zip(details[f"{kind}_rows"].tolist(), details[f"{kind}_crops"], strict=True))
    missed, anyway = missed_rows(table), referred_anyway(table)
    shown = missed[np.isin(missed, list(crops))]
    cases = zip(shown, _rows(table.select(shown)), strict=True)
    return len(missed), [
        case | {"crop": crops[row], "referred_anyway": anyway[row]} for row, case in cases
    ]


def _refused(table: Predictions) -> PrintedTable:
    """The most diseased first."""
    refused = np.flatnonzero(~table.graded & table.referenced)
    order = np.lexsort((-table.labels[refused], -table.reference[refused]))
    listed = _rows(table.select(refused[order[:_LISTED_REFUSALS]]))
    rows = [[Marked(row["image"], "name"), row["label"], row["status"]] for row in listed]
    return PrintedTable(["Image", "Label", "Reason"], rows)


def _rows(table: Predictions) -> list[dict[str, Any]]:
    """With `label` and `grade` in words where they are a yes or no."""

    def said(grades: np.ndarray, yes: np.ndarray) -> list[str]:
        words = np.where(yes, "referable", "not referable")
        return np.where(grades == NO_GRADE, words, grades.astype(str)).tolist()

    labels, grades = said(table.labels, table.diseased), said(table.grade, table.referred)
    return [
        table.row(row) | {"label": labels[row], "grade": grades[row], "diseased": diseased}
        for row, diseased in enumerate(table.diseased)
    ]
