"""The English screening programme's codes: R0 to R3 for retinopathy, M0 and M1 for maculopathy.

R1 spans the grades 1 and 2, and R2 the grades 2 and 3. So the codes give the programme's own
referral, and never a grade: to keep R0 and R3 alone would train and score on the easy eyes.
"""

import collections
import functools
import re
import sys
from typing import NamedTuple

from drjax.data.tables.cells import UNGRADABLE, plain
from drjax.data.tables.faults import read_together
from drjax.data.tables.headers import (
    MACULOPATHY,
    MACULOPATHY_HEADERS,
    VALUES,
    choice,
    is_headed,
)
from drjax.data.tables.table import Table
from drjax.errors import UserError

CODE = "english_code"  # the header of a code such as R2M1 among an example's other cells
_CODE = re.compile(r"(?:r(?P<r>[012u]|3[as]?))?(?:m(?P<m>[01u]))?(?:p[01]?)?")  # P is for laser
_UNGRADABLE = {"u", "unassessable", *UNGRADABLE}


class Code(NamedTuple):
    """Each part is "" where it is not given, and "u" where it is ungradable."""

    r: str = ""
    m: str = ""

    def __str__(self) -> str:
        return (f"R{self.r}" * bool(self.r) + f"M{self.m}" * bool(self.m)).upper()

    @property
    def referable(self) -> bool | None:
        if self.m == "1" or self.r[:1] in ("2", "3"):
            return True
        return None if self.ungradable or not self.r else False

    @property
    def ungradable(self) -> bool:
        return "u" in self and self.m != "1" and self.r[:1] not in ("2", "3")

    @property
    def oedema(self) -> int | None:
        return int(self.m) if self.m.isdigit() else None


def parse_code(cell: str) -> Code:
    if plain(cell) in _UNGRADABLE:
        return Code("u")
    if not (found := _CODE.fullmatch(plain(cell))) or not found["r"]:
        raise ValueError(cell)
    return Code(found["r"], found["m"] or "")


def _parse_maculopathy(cell: str) -> str:
    word = plain(cell)
    if word in _UNGRADABLE:
        return "u"
    if not re.fullmatch("m?[01u]", word) or "-" in cell:
        raise ValueError(cell)
    return word[-1]


def holds_codes(table: Table, role: str) -> bool:
    """Whether a column is on this scale. Most of its cells decide, so a stray one is refused."""
    if role not in table:
        return False
    return _mostly(r"r\d.*", table.known_text(role)) or is_headed("rm?(grade)?", table.header(role))


def read_codes(table: Table, role: str) -> list[Code]:
    """Each entry's code, from the column of `role` and the maculopathy column beside it."""
    expected = (
        "one of the English programme's codes. Use R0, R1, R2, R3, R3A, R3S or U, as in R2M1, "
        f"or translate it, as in `{VALUES}={role}:0=R0,1=R1,2=R2,3=R3`"
    )
    header = maculopathy_header(table, role)
    table = table.with_role(MACULOPATHY, header) if header else table
    cells, apart = read_together(
        lambda: table.parse(role, parse_code, expected),
        lambda: table.parse(MACULOPATHY, _parse_maculopathy, "M0, M1 or U. Correct the cell"),
    )
    pairs = [(code or Code(), m or "") for code, m in zip(cells, apart, strict=True)]
    codes = [Code(code.r, code.m or m) for code, m in pairs]
    has_maculopathy = bool(header) or any(code.m for code in codes)
    read_together(
        lambda: table.refuse(
            [bool(code.m and m and code.m != m) for code, m in pairs],
            role,
            f"contradicts the maculopathy in the column {header!r}. Correct one of the two cells.",
        ),
        lambda: table.refuse(
            [has_maculopathy and code == Code("1") for code in codes],
            role,
            "has neither M0 nor M1, and an R1 eye is referable only with M1. Add its maculopathy "
            "code.",
        ),
    )
    _say_once(
        f"{table.path}: the column {table.header(role)!r} holds the English programme's codes. "
        f"{code_rule(has_maculopathy)}"
    )
    return codes


def maculopathy_header(table: Table, role: str) -> str | None:
    """The column of M0 and M1 that goes with the codes of `role`, if there is one."""
    if table.was_named(MACULOPATHY):
        named = table.roles.named[MACULOPATHY]
        return table.named_header(named, MACULOPATHY) if named else None
    words = map(plain, set(table.known_text(role)))
    if all("m" in word for word in words if re.match(r"r\d", word)):
        return None
    found = [
        header
        for header, cells in table.others().items()
        if is_headed(MACULOPATHY_HEADERS, header) or _mostly("m[01]", cells.tolist())
    ]
    own = [header for header in found if header not in table.of_both_eyes]
    if len(own) != 1 and found:
        raise UserError(
            f"{table.path}: it is unclear whether {' or '.join(map(repr, found))} gives each eye's "
            f"maculopathy beside {table.header(role)!r}. Choose with {choice(MACULOPATHY)}."
        )
    return own[0] if own else None


def refuse_lone_maculopathy(table: Table, role: str) -> None:
    """For a column that holds no codes. Its numbers may be R0 to R3 without the letter."""
    if table.was_named(MACULOPATHY):
        if table.roles.named[MACULOPATHY] and not table.roles.named_for_another:
            raise UserError(
                f"`{MACULOPATHY}_column` is only for tables with the English codes R0 to R3, and "
                f"{table.path} has none. Leave it out."
            )
        return
    if role not in table or not set(table.known_text(role)) <= {"", "0", "1", "2", "3", "U"}:
        return
    for header, cells in table.others().items():
        if re.match("m$|m?.*(grade|maculopathy)", plain(header)) and _mostly(
            "m[01]", cells.tolist()
        ):
            raise UserError(
                f"{table.path}: the column {header!r} holds M0 and M1, so the numbers in "
                f"{table.header(role)!r} may be the English R0 to R3 and not grades. If they are R "
                f"codes, say so with `{VALUES}={role}:0=R0,1=R1,2=R2,3=R3`. If they are grades "
                f"from 0 to 4, give {choice(MACULOPATHY, '')}."
            )


def _mostly(pattern: str, cells: list[str]) -> bool:
    counts = collections.Counter(cells)
    words = [(plain(cell), count) for cell, count in counts.items()]
    given = [(word, count) for word, count in words if word not in {"", "na", *_UNGRADABLE}]
    fitting = sum(count for word, count in given if re.fullmatch(pattern, word))
    return 2 * fitting > sum(count for _, count in given)


def code_rule(has_maculopathy: bool) -> str:
    """How the codes become a reference, in words."""
    rule = (
        "R2, R3 and any M1 count as referable, and R0 and R1 with M0 do not."
        if has_maculopathy
        else "R2 and R3 count as referable, and R0 and R1 do not. No M0 or M1 is given, so "
        "maculopathy is not counted."
    )
    return (
        f"{rule} The codes are not converted to grades from 0 to 4, since R1 spans grades 1 and 2, "
        "and R2 spans grades 2 and 3. A model that refers from grade 2 will refer some R1 eyes, "
        "and these count as false referrals. So do not compare these results with results against "
        "grades."
    )


@functools.cache
def _say_once(note: str) -> None:
    """Said here, so that no command can use the codes without stating what they were taken for."""
    print(note, file=sys.stderr)
