"""What the human grader said of each row: a grade, yes or no, ungradable, or nothing."""

from typing import NamedTuple

from drjax.data.tables.cells import UNGRADABLE, plain
from drjax.data.tables.english import Code, holds_codes, read_codes
from drjax.data.tables.faults import read_together
from drjax.data.tables.headers import choice
from drjax.data.tables.table import Table
from drjax.errors import UserError
from drjax.grades import REFERABLE_GRADE

REFERENCE_ROLES = ("label", "referable_label")
FALLBACK = "fallback_label"  # names the column that gives the reference where its own cell is blank


class References(NamedTuple):
    grades: list[int | None]
    answers: list[bool | None]  # whether referable
    ungradable: list[bool]  # the row says so, and has neither of the above
    codes: list[Code]  # the English programme's, which gave the answer; empty on other scales


def read_references(table: Table, fallback: str = "") -> References:
    """`fallback` is the header of the column that stands in where a row has no reference."""
    for role in REFERENCE_ROLES:
        if role in table and table.header(role) in table.of_both_eyes and not table.was_named(role):
            raise UserError(
                f"{table.path}: {table.header(role)!r} does not say which eye it is about, so it "
                "may describe the worse eye alone. Name each eye's column with "
                f"{choice(role, 'LEFT,RIGHT')}, turn it off with {choice(role, '')}, or give it to "
                f"both eyes with {choice(role, table.header(role))}."
            )
    found = _read(table, *REFERENCE_ROLES)
    if not fallback:
        return found
    header = table.named_header(fallback, FALLBACK)
    roles = (FALLBACK, "") if "label" in table else ("", FALLBACK)
    second = _read(table.with_role(FALLBACK, header), *roles)
    rows = zip(zip(*found, strict=True), zip(*second, strict=True), strict=True)
    merged = (instead if own[:3] == (None, None, False) else own for own, instead in rows)
    return References(*map(list, zip(*merged, strict=True)))


def _read(table: Table, graded: str, answered: str) -> References:
    if holds_codes(table, graded):
        return _read_english(table, graded, answered)
    grades, answers = read_together(lambda: table.grades(graded), lambda: table.referrals(answered))
    pairs = list(zip(grades, answers, strict=True))
    wrong = [None not in pair and pair[1] != (pair[0] >= REFERABLE_GRADE) for pair in pairs]
    if any(wrong):
        table.refuse(
            wrong,
            answered,
            f"contradicts the grade {grades[wrong.index(True)]}, since referable means grade "
            f"{REFERABLE_GRADE} or more. Correct the row, or turn one column off with "
            f"{choice(graded, '')} or {choice(answered, '')}.",
        )
    words = zip(table.known_text(graded), table.known_text(answered), strict=True)
    ungradable = [
        pair == (None, None) and any(plain(cell) in UNGRADABLE for cell in cells)
        for pair, cells in zip(pairs, words, strict=True)
    ]
    return References(grades, answers, ungradable, [Code()] * len(table))


def _read_english(table: Table, coded: str, answered: str) -> References:
    codes, given = read_together(
        lambda: read_codes(table, coded), lambda: table.referrals(answered)
    )
    pairs = [(code.referable, answer) for code, answer in zip(codes, given, strict=True)]
    table.refuse(
        [set(pair) == {True, False} for pair in pairs],
        answered,
        "contradicts its row's code, since referable means R2, R3 or M1. Correct the row, or turn "
        f"one column off with {choice(coded, '')} or {choice(answered, '')}.",
    )
    answers = [answer if decided is None else decided for decided, answer in pairs]
    ungradable = [c.ungradable and a is None for c, a in zip(codes, answers, strict=True)]
    return References([None] * len(table), answers, ungradable, codes)
