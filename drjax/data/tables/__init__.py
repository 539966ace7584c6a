"""The one reader and writer of tables: labels as people save them, and predictions."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from drjax.data.tables.cells import EYES, MISSING, TEXT
from drjax.data.tables.files import Row, read_rows
from drjax.data.tables.headers import Roles
from drjax.data.tables.table import Table
from drjax.data.tables.writing import table_writer, unguarded, write_table
from drjax.errors import UserError

__all__ = ["EYES", "MISSING", "TEXT", "Table", "read_table", "table_writer", "write_table"]

_WORD = re.compile(r"[^\W_]")


def read_table(
    path: Path | str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    *,
    named_for_another: bool = False,
) -> Table:
    """Reads a CSV, TSV or xlsx table, and finds the column that plays each role.

    Args:
        path: The file. Its content, not its extension, says what kind it is.
        required: Roles that must have a column, such as `image` and `label`. A role answers to its
            own name and to its usual headers.
        optional: Roles that may have one.
        columns: Headers that the user named, by role. An empty header turns the role off.
        named_for_another: The user named them for another table, so this one may lack them.

    Returns:
        The table. Its cells are text until a method such as `grades` parses a column.

    Raises:
        UserError: If the file is no table, or a role has no column or several.

    Example:
        >>> table = read_table("train.csv", ["image", "label"], optional=["patient"])
        >>> images, labels = table.text("image"), table.grades("label")
    """
    path = Path(path)
    roles = Roles(required, optional, columns or {}, named_for_another)
    rows = (row for row in read_rows(path, roles) if any(map(str.strip, row[1])))
    number, cells = next(rows, (0, []))
    if not cells:
        raise UserError(f"{path} is empty. It needs the columns {' and '.join(required)}.")
    headers = [unguarded(cell).strip() for cell in cells]
    located = roles.locate(headers, f"{path}, row {number}")
    if len(headers) > 1:  # a row without a letter or a digit is a rule drawn across the table
        rows = (row for row in rows if any(map(_WORD.search, row[1])))

    numbers: list[int] = []
    blocks = []
    while block := list(itertools.islice(rows, 4096)):
        numbers += [number for number, _ in block]
        blocks.append(np.array([_fitted(path, row, len(headers)) for row in block], TEXT))
    if not blocks:
        raise UserError(f"{path} has a header but no rows. Check that it was saved whole.")
    return Table(path, headers, numbers, list(np.concatenate(blocks).T), located, roles)


def _fitted(path: Path, row: Row, width: int) -> list[str]:
    number, cells = row
    if any(map(str.strip, cells[width:])):
        raise UserError(
            f"{path}, row {number}: {len(cells)} cells stand under {width} headers. Give every "
            "column a header, and put quotation marks around a value that holds the separator."
        )
    return [unguarded(cell) for cell in cells[:width]] + [""] * (width - len(cells))
