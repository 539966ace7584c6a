"""What the human grader said of each row: a grade, yes or no, ungradable, or nothing."""

from typing import NamedTuple

from drjax.data.tables.cells import UNGRADABLE, plain
from drjax.data.tables.headers import choice, find_header
from drjax.data.tables.table import Table, read_together
from drjax.errors import UserError
from drjax.grades import REFERABLE_GRADE

REFERENCE_ROLES = ("label", "referable_label")
FALLBACK = "fallback_label"  # names the column that gives the reference where its own cell is blank


class References(NamedTuple):
    grades: list[int | None]
    answers: list[bool | None]  # whether referable
    ungradable: list[bool]  # the row says so, and has neither of the above


def read_references(table: Table, fallback: str = "") -> References:
    """`fallback` is the header of the column that stands in where a row has no reference."""
    found = _read(table, *REFERENCE_ROLES)
    if not fallback:
        return found
    if (header := find_header(fallback, table.headers)) is None:
        raise UserError(f"{table.path} has no column {fallback!r}. Check `{FALLBACK}_column`.")
    roles = (FALLBACK, "") if "label" in table else ("", FALLBACK)
    second = _read(table.with_role(FALLBACK, header), *roles)
    rows = zip(zip(*found, strict=True), zip(*second, strict=True), strict=True)
    merged = (instead if own == (None, None, False) else own for own, instead in rows)
    return References(*map(list, zip(*merged, strict=True)))


def _read(table: Table, graded: str, answered: str) -> References:
    grades, answers = read_together(lambda: table.grades(graded), lambda: table.referrals(answered))
    pairs = list(zip(grades, answers, strict=True))
    wrong = [None not in pair and pair[1] != (pair[0] >= REFERABLE_GRADE) for pair in pairs]
    if any(wrong):
        table.refuse(
            wrong,
            answered,
            f"contradicts the grade {grades[wrong.index(True)]}, as referable means "
            f"{REFERABLE_GRADE} or more. Mend the row, or turn one column off with "
            f"{choice(graded, '')} or {choice(answered, '')}.",
        )
    words = zip(table.known_text(graded), table.known_text(answered), strict=True)
    ungradable = [
        pair == (None, None) and any(plain(cell) in UNGRADABLE for cell in cells)
        for pair, cells in zip(pairs, words, strict=True)
    ]
    return References(grades, answers, ungradable)
