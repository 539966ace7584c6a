"""Tables to paste, in Markdown and LaTeX. Any text stays text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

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


class Table(NamedTuple):
    caption: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        # An underscore inside a word means nothing, and set names are full of them.
        return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))

    blocks = []
    for table in tables:
        grid = [[escaped(cell) for cell in row] for row in (table.heads, *table.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * width for width in widths])
        lines = (f"| {' | '.join(map(str.ljust, row, widths))} |" for row in grid)
        blocks += [f"**{escaped(table.caption)}**", "\n".join(lines)]
    return "\n\n".join([*blocks, *map(escaped, notes)]) + "\n"


def latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    """Needs the packages booktabs and graphicx."""

    def escaped(text: str) -> str:
        return _one_line(text).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    lines = []
    for table in tables:
        lines += [r"\begin{table}", r"\centering"]
        lines += [f"\\caption{{{escaped(table.caption)}}}", r"\resizebox{\linewidth}{!}{%"]
        lines += [f"\\begin{{tabular}}{{{'l' * len(table.heads)}}}", r"\toprule", line(table.heads)]
        lines += [r"\midrule", *map(line, table.rows), r"\bottomrule", r"\end{tabular}}"]
        lines += [r"\end{table}", ""]
    return "\n".join([*lines, *(f"% {_one_line(note)}" for note in notes)]) + "\n"


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
