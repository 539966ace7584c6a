"""Turns a table's own words and codes into drjax's, as the setting `values` says."""

import dataclasses
import re

import numpy as np

from drjax.data.tables.cells import TEXT, folded, unpadded
from drjax.data.tables.headers import VALUES, find_header
from drjax.data.tables.table import Table
from drjax.errors import UserError

_PAIR = r"(.*?)=([^,=]*)(?:,|$)"  # the old value may hold a comma or an equals sign


def with_values(table: Table, rules: str) -> Table:
    """Applies each line `COLUMN:OLD=NEW,OLD=NEW`, where COLUMN is a header or a role."""
    mappings: dict[int, dict[str, str]] = {}
    for rule in rules.split("\n"):
        name, _, text = rule.partition(":")
        pairs = re.findall(_PAIR, text)
        if not pairs or re.sub(_PAIR, "", text).strip():
            raise UserError(
                f"`{VALUES}` cannot read {rule!r}. Write the column's header, a colon, and then "
                f"OLD=NEW for each value, as in `{VALUES}=eye:1=right,2=left`."
            )
        column = _column(table, name.strip())
        cells = set(table.columns[column].tolist())
        if {_key(old) for old, _ in pairs}.isdisjoint(map(_key, cells)):
            raise UserError(
                f"{table.path}: the column {table.headers[column]!r} holds none of the values in "
                f"{rule!r}. Check `{VALUES}`, or leave it out."
            )
        mapping = mappings.setdefault(column, {})
        for old, new in pairs:
            if mapping.setdefault(_key(old), new.strip()) != new.strip():
                raise UserError(
                    f"`{VALUES}` gives {old!r} two meanings. Translate each value only once."
                )
    columns = [
        _mapped(table, column, mappings[column]) if column in mappings else cells
        for column, cells in enumerate(table.columns)
    ]
    return dataclasses.replace(table, columns=columns)


def _key(cell: str) -> str:
    """Signs stay, since `+` and `++` may be two codes."""
    return unpadded(" ".join(folded(cell).split()))


def _column(table: Table, name: str) -> int:
    if name in table and find_header(name, table.headers) is None:
        return table.located[name]
    return table.headers.index(table.named_header(name, VALUES))


def _mapped(table: Table, column: int, mapping: dict[str, str]) -> np.ndarray:
    cells = table.columns[column].tolist()
    keys = {cell: _key(cell) for cell in set(cells)}
    changed = {old for old, new in mapping.items() if _key(new) != old}
    meanings = {_key(mapping[old]) for old in changed} - {""}
    # Where a scale is shifted, a value that stays as it is would merge with its neighbour.
    if meanings & changed:
        dataclasses.replace(table, located={VALUES: column}).refuse(
            [keys[cell] in meanings and keys[cell] not in mapping for cell in cells],
            VALUES,
            f"is not on the scale that `{VALUES}` translates from, and would be confused with a "
            "translated value. Correct the cell, or translate this value too.",
        )
    return np.array([mapping.get(keys[cell], cell) for cell in cells], TEXT)
