"""A table's columns by role, and the errors that point at its cells."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import Shaped

from drjax.data.tables import cells
from drjax.data.tables.faults import Faults, row_runs
from drjax.data.tables.headers import (
    STAND_INS,
    VALUES,
    Roles,
    choice,
    find_header,
    listed_headers,
    setting_of,
)
from drjax.errors import UserError
from drjax.grades import GRADE_NAMES

Value = TypeVar("Value")
LISTED_FAULTS = 10


@dataclasses.dataclass(frozen=True)
class Table:
    """A table's columns, by role. Every list has one entry for each row that is not blank."""

    path: Path
    headers: list[str]
    rows: list[int]  # each entry's row number, as a spreadsheet shows it
    columns: list[Shaped[np.ndarray, " rows"]]
    located: dict[str, int]  # each role's column
    roles: Roles
    # A row for each patient gives an entry for each photograph. These are set only then.
    written_headers: Sequence[list[str]] = ()  # each entry's headers, as the file has them
    of_both_eyes: frozenset[str] = frozenset()  # the headers of the columns that name no side

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, role: str) -> bool:
        return role in self.located

    def header(self, role: str) -> str:
        return self.headers[self.located[role]]

    def was_named(self, role: str) -> bool:
        """Whether the user chose this role's column, or turned the role off."""
        return self.roles.chosen(role, self.headers)

    def named_header(self, name: str, role: str) -> str:
        """The header that the user's `name` for a role means. Raises UserError if there is none."""
        if (header := find_header(name, self.headers)) is None:
            raise UserError(
                f"{self.path} has no column {name!r}. Its columns are "
                f"{listed_headers(self.headers)}. Check `{setting_of(role)}`."
            )
        return header

    def with_role(self, role: str, header: str) -> "Table":
        """This table, with the column of that header playing one more role."""
        column = {name: column for column, name in self._other_headers().items()}.get(header)
        located = self.located | {role: self.headers.index(header) if column is None else column}
        return dataclasses.replace(self, located=located)

    def without(self, rows: Collection[int]) -> "Table":
        """This table, less the entries of these row numbers."""
        kept = [index for index, row in enumerate(self.rows) if row not in rows]
        return dataclasses.replace(
            self,
            rows=[self.rows[index] for index in kept],
            columns=[column[kept] for column in self.columns],
            written_headers=self.written_headers and [self.written_headers[i] for i in kept],
        )

    def text(self, role: str) -> list[str]:
        return self.columns[self.located[role]].tolist()

    def known_text(self, role: str) -> list[str]:
        """Text, with "" for a cell such as `NA`, and throughout if there is no such column."""
        column = self.text(role) if role in self else [""] * len(self)
        return ["" if cells.is_missing(cell) else cell for cell in column]

    def grades(self, role: str) -> list[int | None]:
        """Grades from `2`, `2.0`, `2,0` or the scale's names; None where blank or `ungradable`."""
        distinct = set(self.known_text(role))
        expected = f"a grade. Use 0 to 4 or {', '.join(GRADE_NAMES)}, or leave the cell empty"
        if role in STAND_INS and any(cell.casefold() in cells.YES_NO for cell in distinct):
            expected += f". If this column holds yes and no, name it with {choice(STAND_INS[role])}"
        numbered = any(cell[:1].isdigit() for cell in distinct)
        return self.parse(role, functools.partial(cells.parse_grade, numbered=numbered), expected)

    def numbers(self, role: str) -> list[float | None]:
        """Numbers with a decimal point, a decimal comma or a percent sign; None where blank."""
        return self.parse(role, cells.parse_number, "a number. Correct the cell")

    def yes_no(self, role: str) -> list[bool | None]:
        """Answers from 1 and 0, yes and no, or true and false; None where blank."""
        return self.parse(role, cells.parse_yes_no, "yes or no. Use 1 or 0")

    def referrals(self, role: str) -> list[bool | None]:
        """As `yes_no`, and from words such as `refer`; None where blank or `ungradable`."""
        return self.parse(role, cells.parse_referral, "yes or no. Use 1 or 0")

    def task_labels(self, role: str) -> list[int | None]:
        """Labels from yes and no, or small whole numbers; None where blank or `ungradable`."""
        expected = (
            f"a label. Use yes and no, or whole numbers from 0 to {cells.MOST_TASK_LABELS - 1}"
        )
        return self.parse(role, cells.parse_task_label, f"{expected}, or leave the cell empty")

    def parse(
        self, role: str, parse: Callable[[str], Value | None], expected: str
    ) -> list[Value | None]:
        """Each cell's value, or None where it is blank. Refuses all bad cells in one message."""
        column = self.known_text(role)
        values: dict[str, Value | None] = {"": None}
        for cell in set(column) - {""}:
            try:
                values[cell] = parse(cell)
            except ValueError:
                continue
        other = f" To translate a word or a code, give `{VALUES}=COLUMN:OLD=NEW`."
        problem = f"is not {expected}.{'' if VALUES in expected else other}"
        self.refuse([cell not in values for cell in column], role, problem)
        return [values[cell] for cell in column]

    def others(self) -> dict[str, Shaped[np.ndarray, " rows"]]:
        """The columns that play no role, by header. A repeated header gets its column's number."""
        return {name: self.columns[column] for column, name in self._other_headers().items()}

    def place(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]}"

    def error(self, index: int, role: str, problem: str) -> Faults:
        """An error that points at the cell of entry `index`, then says `problem` of its value."""
        headers = self.written_headers[index] if self.written_headers else self.headers
        where = f"{self.place(index)}, column {headers[self.located[role]]!r}"
        return Faults([f"{where}: {self._shown(index, role)} {problem}"], [self.rows[index]])

    def refuse(self, wrong: Sequence[bool] | np.ndarray, role: str, problem: str) -> None:
        """Raises `error` for the first entry that is `wrong`, and lists the other such rows."""
        if not (found := np.flatnonzero(wrong).tolist()):
            return
        first, *rest = found
        if len(rest) <= LISTED_FAULTS:
            listed = dict.fromkeys(f"{self.rows[i]} ({self._shown(i, role)})" for i in rest)
        else:  # by value, since a few words usually fill them all
            rows: dict[str, list[int]] = {}
            for index in rest:
                rows.setdefault(self._shown(index, role), []).append(self.rows[index])
            values = list(rows)
            later = [row for value in values[LISTED_FAULTS:] for row in rows[value]]
            rows = {value: rows[value] for value in values[:LISTED_FAULTS]}
            rows |= {"other values": later} if later else {}
            listed = dict.fromkeys(f"{row_runs(rows[value])} ({value})" for value in rows)
        also = f" The same goes for row{'s' * (len(rest) > 1)} {', '.join(listed)}." if rest else ""
        messages = self.error(first, role, problem + also).messages
        raise Faults(messages, (self.rows[index] for index in found))

    def refuse_blank_choices(self, apart_from: Sequence[str] = ()) -> None:
        """A column that the user named and that holds nothing would be ignored without a word."""
        for role in self.located:
            if role not in apart_from and self.was_named(role) and not any(self.known_text(role)):
                raise UserError(
                    f"{self.path}: the column {self.header(role)!r} is empty. "
                    f"Fill it in, or leave out `{role}_column`."
                )

    def _shown(self, index: int, role: str) -> str:
        return repr(self.columns[self.located[role]][index][:80])

    def _other_headers(self) -> dict[int, str]:
        # The site's column stays among the others, so that results can be grouped by its header.
        taken = {column for role, column in self.located.items() if role != "site"}
        found: dict[int, str] = {}
        for column, header in enumerate(self.headers):
            if header and column not in taken:
                found[column] = f"{header} ({column + 1})" if header in found.values() else header
        return found
