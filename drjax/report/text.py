"""Results as tables for the terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from drjax.grades import GRADE_NAMES

WIDTH = 100
METRIC_TITLES = FIGURE_TITLES = {
    "qwk": "Quadratic kappa",
    "linear_kappa": "Linear kappa",
    "accuracy": "Accuracy",
    "within_one": "Within one grade",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "Referable AUC",
}
Result = Mapping[str, Any]


def results_table(sets: Mapping[str, Result]) -> str:
    """Scored sets, or gaps between them, side by side. Those that do not fit go below."""
    columns = {name: _cells(result) for name, result in sets.items()}
    nouns = dict.fromkeys(f"{unit_name(result).capitalize()}s" for result in sets.values())
    titles = [*FIGURE_TITLES.values(), *nouns, "Resampled", "Missed referrals"]
    titles += ["False referrals", "Benchmark"]
    titles = [title for title in titles if any(title in cells for cells in columns.values())]
    grid = [["", *map(printable, columns)]]
    grid += [[title, *(cells.get(title, "") for cells in columns.values())] for title in titles]
    disease = (
        "a label of 2 or more" if any(r.get("qwk") for r in sets.values()) else "referable disease"
    )
    notes = [f"Ranges are 95% intervals. Sensitivity and specificity are for {disease}."]
    for name, result in sets.items():
        notes += [f"{name}: {note}" if len(sets) > 1 else note for note in _notes(result)]
    return f"{side_by_side(grid)}\n\n{wrapped(notes)}"


def grades_table(result: Result) -> str:
    """One set's confusion matrix and per-grade figures, or "" without five grades."""
    if result["confusion"] is None:
        return ""
    names = [f"{grade} {name}" for grade, name in enumerate(GRADE_NAMES)]
    digits = len(str(result["n"]))
    confusion = [["Label \\ grade", *(f"{grade:>{digits}}" for grade in range(len(names)))]]
    figures = [["", "Precision", "Recall", "F1"]]
    for name, counts, grade in zip(names, result["confusion"], result["per_grade"], strict=True):
        confusion.append([name, *(f"{count:>{digits}}" for count in counts)])
        figures.append([name, *(interval_text(grade[k]) for k in ("precision", "recall", "f1"))])
    return side_by_side(confusion) + "\n\n" + side_by_side(figures)


def interval_text(figure: Result) -> str:
    if figure["value"] is None:
        return "undefined"
    if figure["low"] is None:
        return f"{figure['value']:.3f}"
    return f"{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})"


def _cells(result: Result) -> dict[str, str]:
    cells = {title: interval_text(result[k]) for k, title in FIGURE_TITLES.items() if result.get(k)}
    if "n" in result:  # a gap has figures only
        missed, found = (result["referral"][k] for k in ("false_negative", "true_positive"))
        cells[f"{unit_name(result).capitalize()}s"] = f"{result['n']:,}"
        cells["Resampled"] = counted_noun(result["units"], result["resampled"])
        cells["Missed referrals"] = f"{missed:,} of {missed + found:,}"
        alarms, cleared = (result["referral"][k] for k in ("false_positive", "true_negative"))
        cells["False referrals"] = f"{alarms:,} of {alarms + cleared:,}"
        cells["Benchmark"] = result["benchmark"]["verdict"]
    return cells


def _notes(result: Result) -> Iterator[str]:
    """Everything that was left out of the figures."""
    noun, refused = unit_name(result), result.get("refused", {})
    reasons = ", ".join(f"{reason}: {n:,}" for reason, n in refused.get("reasons", {}).items())
    if reasons and noun == "image":
        yield (
            f"Left out {counted_noun(refused['n'], 'refused image')} ({reasons}). "
            f"With those referred, {_screening(refused)}."
        )
    elif reasons:
        yield (
            f"Sensitivity and specificity count {counted_noun(refused['n'], noun)} as referred for "
            f"want of a gradable image ({reasons}). On the other {result['graded']['n']:,}, "
            f"{_screening(result['graded'])}. The other figures are of those alone."
        )
    if unlabelled := result.get("unlabelled"):
        rows = counted_noun(unlabelled, "row" if noun == "image" else noun)
        lacking = "an unlabelled or ungradable eye" if "patient" in noun else "no label"
        yield f"Left out {rows} with {lacking}."
    if "n" in result and result["qwk"] is None:
        yield "Kappa is left out, as some labels or grades are only yes or no."
    if differing := result.get("own_threshold"):
        yield (
            "Referrals follow the `referable` column, which differs from a grade of 2 or more "
            f"in {counted_noun(differing, 'image')}."
        )
    dropped = [
        f"{title} {result[key]['dropped']:,}"
        for key, title in FIGURE_TITLES.items()
        if result.get(key) and result[key]["value"] is not None and result[key]["dropped"]
    ]
    if dropped:
        yield f"Replicates dropped as undefined: {', '.join(dropped)}."


def _screening(figures: Result) -> str:
    return (
        f"sensitivity is {interval_text(figures['sensitivity'])}, specificity is "
        f"{interval_text(figures['specificity'])} and the benchmark is {figures['verdict']}"
    )


def unit_name(result: Result) -> str:
    """Results saved by an earlier release name none."""
    return result.get("unit_name", "image")


def wrapped(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(printable(x), WIDTH, subsequent_indent="  ") for x in lines)


def counts_text(counts: Mapping[str, int]) -> str:
    """As in `blurred: 3, too_dark: 1,024`. Zeros are left out."""
    return ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)


def counted_noun(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _title_width(title: str) -> int:
    """A long title wraps between words. Only a name too long for a block of its own is broken."""
    return max([min(len(title), 24), *(min(len(word), WIDTH - 20) for word in title.split())])


def side_by_side(grid: Sequence[Sequence[str]]) -> str:
    """Aligns a grid whose first row and column are titles, in as many blocks as the width needs."""
    widths = [max(map(len, column)) for column in zip(*grid[1:], strict=True)]
    widths[0] = max(widths[0], min(len(grid[0][0]), 40))
    widths[1:] = map(max, widths[1:], map(_title_width, grid[0][1:]))
    heads = [
        textwrap.wrap(title, width or 1, break_on_hyphens=False)
        for title, width in zip(grid[0], widths, strict=True)
    ]

    blocks = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[i] + 2 for i in blocks[-1]) + widths[column] > WIDTH:
            blocks.append([0])
        blocks[-1].append(column)

    def render(block: list[int]) -> str:
        depth = max(len(heads[i]) for i in block)
        top = [[(head + [""] * depth)[line] for head in heads] for line in range(depth)]
        lines = ("  ".join(row[i].ljust(widths[i]) for i in block) for row in [*top, *grid[1:]])
        return "\n".join(line.rstrip() for line in lines)

    return "\n\n".join(map(render, blocks))
