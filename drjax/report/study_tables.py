"""A study's means and differences, as tables. docs/study.md explains each column."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from drjax.data.examples import TEST
from drjax.report.markup import Entry, PrintedTable, plain
from drjax.report.run_text import gap_titles, role_name
from drjax.report.scores import error_counts, verdict_entry
from drjax.report.text import METRIC_TITLES
from drjax.scoring.results import Gap, Metrics, Score, TaskScore
from drjax.scoring.run_metrics import PatientLeak, RunMetrics, SetResult
from drjax.scoring.study_result import POOLED, Comparison, Study, run_title

COMPARED = ("qwk", "sensitivity", "specificity")  # in print; the CSV file has every metric
GAP = "gap"  # in place of a role

Columns = dict[str, list[Any]]


class SeedSummary(NamedTuple):
    """One variant on one set, over its seeds."""

    variant: str
    role: str
    seeds: list[int]
    results: list[Metrics]  # for each seed

    @property
    def images(self) -> int | None:
        return self.results[0].n if isinstance(self.results[0], Score | TaskScore) else None

    @property
    def verdicts(self) -> list[str]:
        return [result.benchmark.verdict for result in self.results if isinstance(result, Score)]

    def values(self, metric: str) -> np.ndarray:
        found = (result.headline.get(metric) for result in self.results)
        return np.array([interval.value if interval else math.nan for interval in found])

    def mean(self, metric: str) -> float:
        """NaN if any seed's metric is undefined, since leaving that seed out could flatter."""
        return float(self.values(metric).mean())

    def deviation(self, metric: str) -> float:
        return float(self.values(metric).std(ddof=1)) if len(self.seeds) > 1 else math.nan

    def text(self, metric: str) -> str:
        if metric not in self.results[0].headline:
            return ""
        mean, deviation = plain(self.mean(metric), "−"), self.deviation(metric)
        return mean if math.isnan(deviation) else f"{mean} ± {plain(deviation)}"


def summaries(study: Study) -> dict[str, list[SeedSummary]]:
    """By set. Gaps, leak-free parts and further tasks count as sets, and come after them."""
    by_set: dict[str, list[SeedSummary]] = {}
    for variant, results in study.by_seed.items():
        scored = [dict(_scored(result.metrics)) for result in results]
        seeds = [result.seed for result in results]
        for name, (role, _) in scored[0].items():
            if all(name in one for one in scored):
                row = SeedSummary(variant, role, seeds, [one[name][1] for one in scored])
                by_set.setdefault(name, []).append(row)
    return by_set


def reading(difference: Comparison, metric: str) -> str:
    if math.isnan(difference.headline[metric].low):
        return "undefined"
    if difference.within_noise[metric]:
        return "within noise"
    return "higher" if difference.headline[metric].value > 0 else "lower"


def summary_columns(study: Study) -> Columns:
    heads = ("variant", "set", "role", "images", "seeds", "figure", "mean", "sd", "synthetic")
    rows = [
        (
            *(row.variant, name, row.role, row.images, _listed(row.seeds)),
            *(metric, row.mean(metric), row.deviation(metric), study.synthetic),
        )
        for name, variants in summaries(study).items()
        for row in variants
        for metric in row.results[0].headline
    ]
    return _columns(heads, rows)


def difference_columns(study: Study) -> Columns:
    heads = ["variant", "reference", "set", "seeds", "covers", "figure"]
    heads += ["value", "low", "high", "reading", "synthetic"]
    rows = [
        (
            *(row.variant, study.reference, row.set, _listed(row.seeds), row.covers),
            *(metric, *interval[:3], reading(row, metric), study.synthetic),
        )
        for row in study.differences
        for metric, interval in row.headline.items()
    ]
    return _columns(heads, rows)


def site_columns(study: Study) -> Columns:
    heads = ["variant", "seed", "site", "role", "images", "figure"]
    heads += ["value", "low", "high", "synthetic"]
    rows = [
        (variant, pooled.seed, site, result.role, result.n, metric, *interval[:3], study.synthetic)
        for variant, seeds in (study.pooled or {}).items()
        for pooled in seeds
        for site, result in _sites(pooled.metrics)
        for metric, interval in result.headline.items()
    ]
    return _columns(heads, rows)


def answer_tables(study: Study) -> list[PrintedTable]:
    """What to read first."""
    return site_tables(study) or summary_tables(study, brief=True)


def summary_tables(study: Study, brief: bool = False) -> list[PrintedTable]:
    """Every metric, or if `brief` the chief ones with the seeds' verdicts."""
    tables = []
    for name, rows in summaries(study).items():
        columns = {"Variant": variant_titles(rows), "Seeds": [str(len(row.seeds)) for row in rows]}
        for metric in COMPARED if brief else METRIC_TITLES:
            if any(texts := [row.text(metric) for row in rows]):
                columns[METRIC_TITLES[metric]] = texts
        if brief and rows[0].verdicts:
            columns["Benchmark"] = [_tally(row.verdicts) for row in rows]
        caption = _caption(
            study, f"{name} ({_kind(rows[0])}): mean ± standard deviation over seeds"
        )
        tables.append(PrintedTable([*columns], [*zip(*columns.values(), strict=True)], caption))
    return tables


def site_tables(study: Study) -> list[PrintedTable]:
    """For each variant and seed of a cross-validation: a row for each site, and one for all."""
    tables = []
    for variant, seeds in (study.pooled or {}).items():
        for pooled in seeds:
            metrics = [m for m in (*COMPARED, "auc") if m in pooled.metrics.sets[POOLED].headline]
            heads = ["Site", "Role", "Images", *(METRIC_TITLES[metric] for metric in metrics)]
            rows: list[list[Entry]] = [
                [
                    *(site, role_name(result.role), result.n),
                    *(result.headline.get(metric, "") for metric in metrics),
                    leak_entry(result),
                ]
                for site, result in _sites(pooled.metrics)
            ]
            title = f"{variant}, seed {pooled.seed}: out-of-fold metrics, with 95% intervals"
            tables.append(PrintedTable([*heads, "Leaks"], rows, _caption(study, title)))
    return tables


def run_rows(study: Study, name: str) -> Iterator[tuple[str, str, list[Entry]]]:
    """The title, the folder and the entries of each run that has this set."""
    for variant, runs in study.variants.items():
        for run in runs:
            if result := run.metrics.sets.get(name):
                entries: list[Entry] = [result.qwk or "", verdict_entry(result.benchmark.verdict)]
                entries += [*error_counts(result.referral), leak_entry(result)]
                yield run_title(variant, run.seed, run.part), run.folder, entries


def leak_entry(result: SetResult) -> Entry:
    """The number of leaking images. Where patients are not known, 0 would claim too much."""
    found = sum(result.leaks.values())
    return found if found or result.patient_leak == PatientLeak.NONE else "unknown"


def variant_titles(rows: Sequence[SeedSummary]) -> list[str]:
    """Says where a set is not, for one variant, what it is for the first."""
    return [r.variant if _kind(r) == _kind(rows[0]) else f"{r.variant} ({_kind(r)})" for r in rows]


def difference_tables(study: Study, metrics: Sequence[str] = COMPARED) -> list[PrintedTable]:
    by_set: dict[str, list[list[Entry]]] = {}
    for row in study.differences:
        # A yes-or-no model has no kappa.
        shown = [metric for metric in metrics if metric in row.headline] or ["auc"]
        by_set.setdefault(row.set, []).extend(
            [
                *(row.variant, METRIC_TITLES[metric], row.headline[metric]),
                *(reading(row, metric), len(row.seeds), row.covers),
            ]
            for metric in shown
        )
    heads = ["Variant", "Metric", "Difference (95% interval)", "Reading", "Seeds", "Covers"]
    return [
        PrintedTable(heads, rows, _caption(study, f"{name}: each variant minus {study.reference}"))
        for name, rows in by_set.items()
    ]


def notes(study: Study, reasons: bool = True) -> list[str]:
    """All that the tables leave out. A reason may name files."""

    def why(reason: str) -> str:
        return f" {reason}" if reasons else ""

    lines = [f"Left out: {run}.{why(run.reason)}" for run in study.missing]
    if study.pooled and any(run.part for run in study.missing):
        lines.append("A variant's runs at one seed are pooled only when all have finished.")
    lines += [
        f"Not paired: {pair.variant} with {study.reference} on {pair.set}.{why(pair.reason)}"
        for pair in study.unpaired
    ]
    lines += [
        f"Left out: {result.refused.n:,} refused images of {name}, for {variant}."
        for variant, results in study.by_seed.items()
        for name, result in results[0].metrics.sets.items()
        if result.refused.n
    ]
    return lines


def _scored(metrics: RunMetrics) -> Iterator[tuple[str, tuple[str, Score | Gap | TaskScore]]]:
    """Each result with its name and its role."""
    sets, titles = metrics.sets.items(), gap_titles(metrics.sets)
    yield from ((name, (result.role, result)) for name, result in sets)
    yield from ((titles[pair], (GAP, gap)) for pair, gap in metrics.gaps.items())
    for name, result in sets:
        if result.leak_free:
            yield f"{name} without leaks", (result.role, result.leak_free)
        for task, score in (result.tasks or {}).items():
            yield f"{task} in {name}", (result.role, score)


def _sites(metrics: RunMetrics) -> list[tuple[str, SetResult]]:
    """Each site of a pooled result, and then all together."""
    names = {
        name: unquote(name.removesuffix(f"_{TEST}")) for name in metrics.sets if name != POOLED
    }
    return [(site, metrics.sets[name]) for name, site in (names | {POOLED: POOLED}).items()]


def _kind(row: SeedSummary) -> str:
    return GAP if row.role == GAP else f"{role_name(row.role)}, {row.images:,} images"


def _tally(verdicts: Sequence[str]) -> str:
    counts = collections.Counter(verdicts)
    return verdicts[0] if len(counts) == 1 else ", ".join(f"{n} {v}" for v, n in counts.items())


def _caption(study: Study, text: str) -> str:
    return f"{text}. Synthetic data." if study.synthetic else f"{text}."


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds))


def _columns(heads: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return {head: [row[index] for row in rows] for index, head in enumerate(heads)}
