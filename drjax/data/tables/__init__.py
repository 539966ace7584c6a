"""The one reader and writer of tables: labels as people save them, and predictions."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from drjax.data.tables.by_eye import by_eye
from drjax.data.tables.cells import EYES, MISSING, TEXT
from drjax.data.tables.faults import Faults, refuse_all
from drjax.data.tables.files import read_rows
from drjax.data.tables.headers import VALUES, Roles
from drjax.data.tables.table import Table
from drjax.data.tables.values import with_values
from drjax.data.tables.writing import unguarded, write_table
from drjax.errors import UserError

__all__ = [
    "EYES",
    "MISSING",
    "TEXT",
    "Table",
    "parse_table",
    "read_table",
    "write_table",
]

Parsed = TypeVar("Parsed")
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
            Under `values` stand lines such as `eye:1=right,2=left`, which translate cells.
        named_for_another: The user named them for another table, so this one may lack them.

    Returns:
        The table. Its cells are text until a method such as `grades` parses a column. If the
        images stand in left and right columns, it has an entry for each, and a column `eye`.

    Raises:
        UserError: If the file is no table, or a role has no column or several.

    Example:
        >>> table = read_table("train.csv", ["image", "label"], optional=["patient"])
        >>> images, labels = table.text("image"), table.grades("label")
    """
    return parse_table(
        lambda table: table, path, required, optional, columns, named_for_another=named_for_another
    )


def parse_table(
    parse: Callable[[Table], Parsed],
    path: Path | str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    *,
    named_for_another: bool = False,
) -> Parsed:
    """`parse` of what `read_table` returns, or one error for the faults of every kind.

    Rows at fault are set aside and the rest is parsed again, so that no check hides a later one.
    """
    named = dict(columns or {})
    rules = named.pop(VALUES, None)
    roles = Roles(required, optional, named, named_for_another)
    header_row, table, ragged = _read_cells(Path(path), roles)
    faults: list[UserError] = [*ragged]
    if not (table or faults):
        raise UserError(f"{path} has a header but no rows. Check that it was saved completely.")
    try:
        table = by_eye(table) if table else table
        joined = ", with each left and right pair as one column" * bool(table.written_headers)
        located = table.roles.locate(table.headers, f"{path}, row {header_row}{joined}")
        table = dataclasses.replace(table, located=located)
        table = table if rules is None else with_values(table, rules)
    except UserError as error:
        refuse_all([error, *faults])
    while table:
        try:
            parsed = parse(table)
        except Faults as error:
            faults.append(error)
            if not error.rows:
                break
            table = table.without(error.rows)
        except UserError:
            if not faults:  # or else it may come only of the rows that were set aside
                raise
            break
        else:
            break
    refuse_all(faults)
    return parsed


def _read_cells(path: Path, roles: Roles) -> tuple[int, Table, list[Faults]]:
    """The header's row, the table below it, and the rows left out for having too many cells."""
    rows = (row for row in read_rows(path, roles) if any(map(str.strip, row[1])))
    header_row, cells = next(rows, (0, []))
    if not cells:
        raise UserError(f"{path} is empty. It needs the columns {' and '.join(roles.required)}.")
    headers = [unguarded(cell).strip() for cell in cells]
    if len(headers) > 1:  # a row without a letter or a digit is a rule drawn across the table
        rows = (row for row in rows if any(map(_WORD.search, row[1])))

    width = len(headers)
    blocks: list[np.ndarray] = [np.empty((0, width), TEXT)]
    numbers, ragged = [], []
    while block := list(itertools.islice(rows, 4096)):
        fitted = []
        for number, cells in block:
            if any(map(str.strip, cells[width:])):
                problem = (
                    f"this row has {len(cells)} cells, but the table has only {width} headers. "
                    "Give every column a header, and put quotation marks around any value that "
                    "contains the separator, such as a comma."
                )
                ragged.append(Faults([f"{path}, row {number}: {problem}"], [number]))
            else:
                numbers.append(number)
                fitted.append([*map(unguarded, cells[:width]), *[""] * (width - len(cells))])
        blocks.append(np.array(fitted, TEXT).reshape(-1, width))
    columns = list(np.concatenate(blocks).T)
    return header_row, Table(path, headers, numbers, columns, {}, roles), ragged
