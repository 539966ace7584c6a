"""Writes CSV tables whose text no spreadsheet runs as a formula."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from drjax.files import atomic_write


def write_table(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Writes equally long columns as CSV, whole or not at all.

    None and NaN become empty cells, and booleans 1 and 0.
    """
    with (
        atomic_write(path) as draft,
        # A file's name may hold bytes that are not text.
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)

        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))


def _cell(value: Any) -> str:
    if isinstance(value, str | Path):
        return f"'{value}" if _needs_guard(str(value)) else str(value)
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return "" if value is None or value != value else str(value)


def _needs_guard(text: str) -> bool:
    """Whether a spreadsheet would run the text as a formula, or the reader would trim it."""
    text = text.lstrip("'")
    return text.startswith(("=", "+", "-", "@")) or text != text.strip()


def unguarded(cell: str) -> str:
    """A cell's text as it was before it was written."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()
