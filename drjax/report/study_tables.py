"""A study's means and differences, as the rows of its tables. docs/study.md has each column."""

import collections
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from drjax.report.markup import Table
from drjax.report.page import decimals
from drjax.report.run_text import gap_titles
from drjax.report.text import FIGURE_TITLES

Study = Mapping[str, Any]  # what study.json holds

COMPARED = ("qwk", "sensitivity", "specificity")  # in print; the CSV file has every figure


class Summary(NamedTuple):
    """One variant on one set, over its seeds."""

    variant: str
    role: str
    images: int | None
    seeds: list[int]
    values: dict[str, list[float | None]]  # by figure, for each seed
    verdicts: list[str]  # on the screening benchmark; a gap has none

    def mean(self, figure: str) -> float | None:
        """Undefined if any seed's figure is, since leaving that seed out could flatter."""
        defined = [value for value in self.values[figure] if value is not None]
        return statistics.mean(defined) if len(defined) == len(self.seeds) else None

    def deviation(self, figure: str) -> float | None:
        defined = [value for value in self.values[figure] if value is not None]
        return statistics.stdev(defined) if len(defined) == len(self.seeds) > 1 else None

    def text(self, figure: str) -> str:
        mean, deviation = decimals(self.mean(figure)), self.deviation(figure)
        return mean if deviation is None else f"{mean} ± {decimals(deviation)}"


def summaries(study: Study) -> dict[str, list[Summary]]:
    """By set. The gaps and the leak-free parts of sets count as sets, and come after them."""
    by_set: dict[str, list[Summary]] = {}
    for variant, runs in study["variants"].items():
        scored = [dict(_scored(run["metrics"])) for run in runs]
        for name, first in scored[0].items():
            values = {key: [run[name][key]["value"] for run in scored] for key in FIGURE_TITLES}
            seeds = [run["seed"] for run in runs]
            verdicts = [run[name]["benchmark"]["verdict"] for run in scored if "benchmark" in first]
            by_set.setdefault(name, []).append(
                Summary(variant, first.get("role", "gap"), first.get("n"), seeds, values, verdicts)
            )
    return by_set


def reading(difference: Mapping[str, Any], figure: str) -> str:
    if difference[figure]["low"] is None:
        return "undefined"
    if difference["within_noise"][figure]:
        return "within noise"
    return "higher" if difference[figure]["value"] > 0 else "lower"


def is_synthetic(study: Study) -> bool:
    return any(runs[0]["metrics"]["synthetic"] for runs in study["variants"].values())


def summary_columns(study: Study) -> dict[str, list[Any]]:
    heads = ("variant", "set", "role", "images", "seeds", "figure", "mean", "sd", "synthetic")
    rows = [
        (
            *(row.variant, name, row.role, row.images, _listed(row.seeds)),
            *(key, row.mean(key), row.deviation(key), is_synthetic(study)),
        )
        for name, variants in summaries(study).items()
        for row in variants
        for key in FIGURE_TITLES
    ]
    return _columns(heads, rows)


def difference_columns(study: Study) -> dict[str, list[Any]]:
    heads = ["variant", "reference", "set", "seeds", "covers", "figure"]
    heads += ["value", "low", "high", "reading", "synthetic"]
    rows = [
        (
            *(row["variant"], study["reference"], row["set"], _listed(row["seeds"]), row["covers"]),
            *(key, row[key]["value"], row[key]["low"], row[key]["high"]),
            *(reading(row, key), is_synthetic(study)),
        )
        for row in study["differences"]
        for key in FIGURE_TITLES
    ]
    return _columns(heads, rows)


def summary_tables(study: Study, brief: bool = False) -> list[Table]:
    """Every figure, or if `brief` the chief ones with the seeds' verdicts."""
    figures, tables = COMPARED if brief else FIGURE_TITLES, []
    for name, rows in summaries(study).items():
        columns = {"Variant": variant_titles(rows), "Seeds": [str(len(row.seeds)) for row in rows]}
        columns |= {FIGURE_TITLES[key]: [row.text(key) for row in rows] for key in figures}
        if brief and rows[0].verdicts:
            columns["Benchmark"] = [_tally(row.verdicts) for row in rows]
        caption = _caption(study, f"{name} ({_kind(rows[0])}): mean ± sample deviation over seeds")
        tables.append(Table(caption, list(columns), list(zip(*columns.values(), strict=True))))
    return tables


def variant_titles(rows: Sequence[Summary]) -> list[str]:
    """Says where a set is not, for one variant, what it is for the first."""
    return [r.variant if _kind(r) == _kind(rows[0]) else f"{r.variant} ({_kind(r)})" for r in rows]


def difference_tables(study: Study, figures: Sequence[str] = COMPARED) -> list[Table]:
    by_set: dict[str, list[list[str]]] = {}
    for row in study["differences"]:
        by_set.setdefault(row["set"], []).extend(
            [
                *(row["variant"], FIGURE_TITLES[key], _interval(row[key]), reading(row, key)),
                *(str(len(row["seeds"])), row["covers"]),
            ]
            for key in figures
        )
    heads = ["Variant", "Figure", "Difference (95% interval)", "Reading", "Seeds", "Covers"]
    return [
        Table(_caption(study, f"{name}: each variant minus {study['reference']}"), heads, rows)
        for name, rows in by_set.items()
    ]


def notes(study: Study, reasons: bool = True) -> list[str]:
    """All that the tables leave out. A reason may name files."""

    def why(entry: Mapping[str, Any]) -> str:
        return f" {entry['reason']}" if reasons else ""

    lines = [
        f"Left out: {run['variant']}, seed {run['seed']}.{why(run)}" for run in study["missing"]
    ]
    lines += [
        f"Not paired: {pair['variant']} with {study['reference']} on {pair['set']}.{why(pair)}"
        for pair in study["unpaired"]
    ]
    lines += [
        f"Left out: {figures['refused']['n']:,} refused images of {name}, for {variant}."
        for variant, runs in study["variants"].items()
        for name, figures in runs[0]["metrics"]["sets"].items()
        if figures["refused"]["n"]
    ]
    return lines


def _scored(metrics: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    yield from metrics["sets"].items()
    yield from ((gap_titles(metrics)[pair], gap) for pair, gap in metrics["gaps"].items())
    for name, figures in metrics["sets"].items():
        if "leak_free" in figures:
            yield f"{name} without leaks", figures["leak_free"] | {"role": figures["role"]}


def _kind(row: Summary) -> str:
    return row.role if row.images is None else f"{row.role}, {row.images:,} images"


def _tally(verdicts: Sequence[str]) -> str:
    counts = collections.Counter(verdicts)
    return verdicts[0] if len(counts) == 1 else ", ".join(f"{n} {v}" for v, n in counts.items())


def _caption(study: Study, text: str) -> str:
    return f"{text}. Synthetic data." if is_synthetic(study) else f"{text}."


def _interval(figure: Mapping[str, Any]) -> str:
    value, low, high = (decimals(figure[key]) for key in ("value", "low", "high"))
    return value if figure["low"] is None else f"{value} ({low} to {high})"


def _listed(seeds: Sequence[int]) -> str:
    return " ".join(map(str, seeds))


def _columns(heads: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, list[Any]]:
    return {head: [row[index] for row in rows] for index, head in enumerate(heads)}
