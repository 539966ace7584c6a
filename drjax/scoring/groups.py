"""Each unit's group under a column such as the camera."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, Shaped

from drjax.data.predictions import CLASH_PREFIX, IDENTITY, Predictions
from drjax.data.tables import MISSING, TEXT
from drjax.data.tables.cells import folded, plain
from drjax.data.tables.headers import answers_to
from drjax.errors import UserError

BLANK, MIXED = "(blank)", "(mixed)"
MOST_GROUPS = 100
FEWEST_PATIENTS = 10  # behind a group's metric; with fewer, its interval says next to nothing


def unit_groups(
    images: Predictions, header: str, unit_of_row: Int[np.ndarray, " n"]
) -> Shaped[np.ndarray, " units"]:
    """Each unit's group under a column that the user named."""
    values = agreed_values(_column(images, header), unit_of_row)
    if (count := len(set(values.tolist()) - {BLANK, MIXED})) > MOST_GROUPS:
        raise UserError(
            f"`by={header}` would make {count:,} groups, and the limit is {MOST_GROUPS}. Add a "
            "column that puts its values in bands, such as 40-49."
        )
    return values


def agreed_values(
    cells: Sequence[str], unit_of_row: Int[np.ndarray, " n"]
) -> Shaped[np.ndarray, " units"]:
    """The value that a unit's images agree on, whatever its letter case. Blank cells abstain."""
    spellings: dict[str, str] = {}
    values = [BLANK] * (unit_of_row.max(initial=-1) + 1)
    for unit, cell in zip(unit_of_row.tolist(), cells, strict=True):
        if cell.casefold() not in MISSING:
            value = spellings.setdefault(" ".join(folded(cell).split()), cell)
            values[unit] = value if values[unit] in (BLANK, value) else MIXED
    return np.array(values, TEXT)


def _column(images: Predictions, header: str) -> list[str]:
    other = images.other or {}
    for spelling, wanted in ((str, header), (plain, header), (plain, CLASH_PREFIX + header)):
        found = [name for name in other if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise UserError(
                f"`by={header}` could mean the column {found[0]!r} or {found[1]!r}. Spell it "
                "exactly as the table does."
            )
        if found:
            return other[found[0]].tolist()
    roles = [role for role in (*IDENTITY, "site") if any(images.text(role))]
    for role in roles:
        if answers_to(role, header):
            return images.text(role)
    offered = ", ".join(repr(name[:40]) for name in list(dict.fromkeys([*other, *roles]))[:20])
    raise UserError(
        f"`by` names the column {header!r}, which is missing. "
        + (f"Choose from {offered}." if offered else "The table has no column to group by.")
    )
