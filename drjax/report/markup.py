"""The one printed table, in the terminal, Markdown, HTML and LaTeX. Any text stays text."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from drjax.report.text import WIDTH, printable, wrapped
from drjax.stats.intervals import Interval

_LONGEST_ENTRY = 60  # in the terminal
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[*"},  # else an option of the \\ before it
    **{letter: f"${letter}$" for letter in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "−": "$-$",
}


class Marked(NamedTuple):
    """Text that a page shows in a class of `style.css`, or as a link."""

    text: str
    style: str = ""
    href: str = ""


Entry = (
    str | int | float | Interval | Marked | None
)  # an int is a count; None and NaN are undefined


class PrintedTable(NamedTuple):
    """A table whose first column names its rows."""

    heads: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""


def plain(entry: Entry, minus: str = "-") -> str:
    """An entry as text: `1,024`, `0.882`, `0.882 (0.853 to 0.906)` or `undefined`."""
    if isinstance(entry, str | Marked):
        return entry if isinstance(entry, str) else entry.text
    if entry is None or (isinstance(entry, float) and math.isnan(entry)):
        return "undefined"
    if isinstance(entry, int):
        return f"{entry:,}"
    if isinstance(entry, float):
        return f"{entry:z.3f}".replace("-", minus)
    return " ".join(filter(None, _value_and_range(entry, minus)))


def terminal(tables: Sequence[PrintedTable], notes: Sequence[str] = ()) -> str:
    """Aligned columns. Those that do not fit the width go into further blocks below."""

    def shortened(entry: Entry) -> str:
        text = printable(plain(entry))
        return text if len(text) <= _LONGEST_ENTRY else text[: _LONGEST_ENTRY - 3] + "..."

    blocks = []
    for table in tables:
        rows = [list(map(shortened, row)) for row in table.rows]
        grid = _aligned(list(map(printable, table.heads)), rows)
        blocks.append(f"{wrapped([table.caption])}\n{grid}" if table.caption else grid)
    return "\n\n".join(filter(None, [*blocks, wrapped(notes)]))


def markdown(tables: Sequence[PrintedTable], notes: Sequence[str] = ()) -> str:
    def escaped(entry: Entry) -> str:
        # An underscore inside a word means nothing, and set names are full of them.
        return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(entry))

    blocks = []
    for table in tables:
        grid = [list(map(escaped, row)) for row in (table.heads, *table.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
        blocks += [f"**{escaped(table.caption)}**"] if table.caption else []
        blocks.append("\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in grid))
    return "\n\n".join([*blocks, *map(escaped, notes)]) + "\n"


def latex(tables: Sequence[PrintedTable], notes: Sequence[str] = ()) -> str:
    """Needs the packages booktabs and graphicx. The notes become comments."""

    def escaped(entry: Entry) -> str:
        return _one_line(entry).translate(str.maketrans(_LATEX))

    def line(entries: Sequence[Entry]) -> str:
        return " & ".join(map(escaped, entries)) + r" \\"

    lines = []
    for table in tables:
        lines += [r"\begin{table}", r"\centering"]
        lines += [f"\\caption{{{escaped(table.caption)}}}", r"\resizebox{\linewidth}{!}{%"]
        lines += [f"\\begin{{tabular}}{{{'l' * len(table.heads)}}}", r"\toprule", line(table.heads)]
        lines += [r"\midrule", *map(line, table.rows), r"\bottomrule", r"\end{tabular}}"]
        lines += [r"\end{table}", ""]
    return "\n".join([*lines, *(f"% {_one_line(note)}" for note in notes)]) + "\n"


def html(tables: Sequence[PrintedTable], notes: Sequence[str] = ()) -> Markup:
    """For a page that has `style.css`. In a template: `{{ html(tables, notes) }}`."""

    def cells(pattern: str, entries: Sequence[Entry]) -> Markup:
        return Markup().join(Markup(pattern).format(html_entry(entry)) for entry in entries)

    lines: list[str] = []
    for table in tables:
        lines.append('<figure class="table">')
        lines.append(cells("<figcaption>{}</figcaption>", [table.caption] if table.caption else []))
        heads = cells('<th scope="col">{}</th>', table.heads)
        lines.append(f'<div class="scroll"><table><thead><tr>{heads}</tr></thead><tbody>')
        for row in table.rows:
            name, rest = cells('<th scope="row">{}</th>', row[:1]), cells("<td>{}</td>", row[1:])
            lines.append(f"<tr>{name}{rest}</tr>")
        lines.append("</tbody></table></div></figure>")
    return Markup("\n".join([*lines, cells('<p class="note">{}</p>', notes)]))


def html_entry(entry: Entry) -> Markup:
    """An entry in a page, where a narrow column may break a name after an underscore."""
    if isinstance(entry, Marked):
        pattern = '<a class="{}" href="{}">{}</a>' if entry.href else '<span class="{0}">{2}</span>'
        return Markup(pattern).format(entry.style, entry.href, html_entry(entry.text))
    if isinstance(entry, str):
        return Markup("<bdi>{}</bdi>").format(Markup("_<wbr>").join(entry.split("_")))
    if entry is None or isinstance(entry, int | float):
        return Markup(plain(entry, "−"))
    value, bounds = _value_and_range(entry, "−")
    return Markup(f'{value} <span class="range">{bounds}</span>' if bounds else value)


def _value_and_range(metric: Interval, minus: str) -> tuple[str, str]:
    value, low, high = (plain(float(end), minus) for end in metric[:3])
    return value, "" if math.isnan(metric.value + metric.low) else f"({low} to {high})"


def _one_line(entry: Entry) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in plain(entry, "−"))


def _aligned(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip([""] * len(titles), *rows, strict=True)]
    widths[0] = max(widths[0], min(len(titles[0]), 40))
    widths[1:] = map(max, widths[1:], map(_title_width, titles[1:]))
    heads = [
        textwrap.wrap(title, width or 1, break_on_hyphens=False)
        for title, width in zip(titles, widths, strict=True)
    ]
    blocks = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[i] + 2 for i in blocks[-1]) + widths[column] > WIDTH:
            blocks.append([0])
        blocks[-1].append(column)

    def render(block: list[int]) -> str:
        depth = max(len(heads[i]) for i in block)
        top = [[(head + [""] * depth)[line] for head in heads] for line in range(depth)]
        lines = ("  ".join(row[i].ljust(widths[i]) for i in block) for row in [*top, *rows])
        return "\n".join(line.rstrip() for line in lines)

    return "\n\n".join(map(render, blocks))


def _title_width(title: str) -> int:
    """A long title wraps between words. Only a name too long for a block of its own is broken."""
    return max([min(len(title), 24), *(min(len(word), WIDTH - 20) for word in title.split())])
