"""The programme's view in the terminal."""

from drjax.report.sections import Cell, sections
from drjax.report.text import Result, interval_text, printable, side_by_side, wrapped

_LONGEST_CELL = 60


def programme_tables(result: Result) -> str:
    blocks = []
    for section in sections(result):
        grids = (
            side_by_side([list(map(_text, row)) for row in (grid.heads, *grid.rows)])
            for grid in section.grids
        )
        title = printable(section.title)
        lines = [title, "-" * len(title), "\n\n".join(grids), wrapped(section.notes)]
        blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join(blocks)


def _text(cell: Cell) -> str:
    text = printable(cell) if isinstance(cell, str) else interval_text(cell)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."
