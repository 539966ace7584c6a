"""Turns a row for each patient, with left and right columns, into an entry for each photograph."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from drjax.data.tables.cells import EYES, TEXT, is_missing, plain
from drjax.data.tables.headers import USUAL_HEADERS, Roles, choice, find_header, is_headed
from drjax.data.tables.sides import Pairs, eye_pairs, photograph_field
from drjax.data.tables.table import Table
from drjax.errors import UserError

_FILE_NAME = re.compile(r".+\.[A-Za-z]{3,5}")


def by_eye(table: Table) -> Table:
    """The table as it is, unless its photographs stand in pairs of columns. No role is located.

    Each pair becomes one column, headed without the side. Other cells go to both eyes.
    """
    roles = table.roles
    pairs = eye_pairs(table.headers, roles.named.values())
    if not (photographs := _photograph_stems(table, pairs)):
        return table
    paired = {column for pair in pairs.values() for column in pair}
    shared = [column for column in range(len(table.headers)) if column not in paired]
    stems = [stem for stem in pairs if stem not in photographs]
    own = [roles.named.get("image") or "image", "eye", *(stem or "each eye" for stem in stems)]
    of_both = [
        f"{header} (both eyes)" if find_header(header, own) else header
        for header in (table.headers[column] for column in shared)
    ]

    # A layout is the columns of one photograph. The eye's column is added below.
    layouts = [
        [pairs[photograph][side], -1, *(pairs[stem][side] for stem in stems), *shared]
        for side in range(len(EYES))
        for photograph in photographs
    ]
    rows, layout = np.nonzero(_entries(table, layouts, len(stems)))
    cells = np.stack(table.columns)[np.array(layouts)[layout].T, rows]
    cells[1] = np.array(list(EYES), TEXT)[layout // len(photographs)]
    cells[0] = [cell if _is_filled(cell) else "" for cell in cells[0].tolist()]
    written = [[[*table.headers, "eye"][column] for column in columns] for columns in layouts]
    return dataclasses.replace(
        table,
        headers=[*own, *of_both],
        rows=[table.rows[row] for row in rows],
        columns=list(cells),
        roles=_without_need_of_patient(roles),
        written_headers=[written[index] for index in layout],
        of_both_eyes=frozenset(of_both),
    )


def _photograph_stems(table: Table, pairs: Pairs) -> list[str]:
    roles = table.roles
    if "image" not in (*roles.required, *roles.optional):
        return []
    if (named := roles.named.get("image")) is not None:
        one_column = find_header(named, table.headers) is not None
        return [] if one_column else list(filter(None, [find_header(named, list(pairs))]))
    if any(is_headed(f"image|{USUAL_HEADERS['image']}", header) for header in table.headers):
        return []
    stems = [stem for stem in pairs if photograph_field(stem) is not None]
    if len(set(map(photograph_field, stems))) < len(stems):
        raise UserError(
            f"{table.path}: {' and '.join(map(repr, stems))} could each name the eyes' "
            f"photographs. Choose with {choice('image', stems[0])}."
        )
    # Beside `ID`, the bare headers `Left` and `Right` may hold anything, so the cells must tell.
    bare = (cell for column in pairs.get("", ()) for cell in table.columns[column].tolist())
    return stems or [""] * any(map(_FILE_NAME.fullmatch, bare))


def _entries(table: Table, layouts: Sequence[list[int]], stems: int) -> np.ndarray:
    """By row and layout, whether it is an entry. An eye with blank cells was not photographed."""
    filled = np.array([list(map(_is_filled, column.tolist())) for column in table.columns])
    kept = filled[[layout[0] for layout in layouts]].T
    per_eye = len(layouts) // len(EYES)
    nothing = ~kept.any(axis=1)  # such a patient must not vanish
    for first in range(0, len(layouts), per_eye):
        described = filled[layouts[first][2 : 2 + stems]].any(axis=0)
        kept[:, first] |= ~kept[:, first : first + per_eye].any(axis=1) & (described | nothing)
    return kept


def _is_filled(cell: str) -> bool:
    return bool(plain(cell)) and not is_missing(cell)


def _without_need_of_patient(roles: Roles) -> Roles:
    """Each row is a patient, and here a column `ID` names the patient and not an image."""
    required = [role for role in roles.required if role != "patient"]
    optional = [*roles.optional, *(role for role in roles.required if role == "patient")]
    return dataclasses.replace(roles, required=required, optional=optional, id_is_patient=True)
