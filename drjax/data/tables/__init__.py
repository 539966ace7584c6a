"""The one reader and writer of tables: labels as people save them, and predictions."""

import contextlib
import csv
import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Shaped

from drjax.data.tables.files import Row, read_rows
from drjax.data.tables.headers import STAND_INS, Roles, folded, plain
from drjax.errors import UserError
from drjax.files import atomic_write
from drjax.grades import GRADE_NAMES, NUM_GRADES

Value = TypeVar("Value")
TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings

MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null"}
UNGRADABLE = {"ungradable", "ungradeable"}
YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
REFERRALS = {  # these and the eyes are matched without case, spaces or punctuation
    True: "t|refer(r?able|red|ral)?(dr)?|rdr|pos(itive)?",
    False: "f|(no[nt]?|donot)refer(r?able|red|ral)?(dr)?|nrdr|neg(ative)?",
}
EYES = {"left": "(l|left)(eye)?|le|os", "right": "(r|right)(eye)?|re|od"}
SCALE_NAMES = (  # matched without case, spaces or punctuation
    "no(apparent)?(dr|(diabetic)?retinopathy)|normal|none",
    "mild(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "moderate(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "severe(npdr|dr|nonproliferative(dr|diabeticretinopathy)?)?",
    "pdr|proliferat(iv)?e(dr|diabeticretinopathy)?",
)


@dataclass(frozen=True)
class Table:
    """A table's columns, by role. Every list has one entry for each row that is not blank."""

    path: Path
    headers: list[str]
    rows: list[int]  # each entry's row number, as a spreadsheet shows it
    _columns: list[Shaped[np.ndarray, " rows"]]
    _roles: dict[str, int]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, role: str) -> bool:
        return role in self._roles

    def text(self, role: str) -> list[str]:
        return self._columns[self._roles[role]].tolist()

    def known_text(self, role: str) -> list[str]:
        """Text, with "" for a cell such as `NA`, and throughout if there is no such column."""
        cells = self.text(role) if role in self else [""] * len(self)
        return ["" if cell.casefold() in MISSING else cell for cell in cells]

    def eyes(self) -> list[str]:
        """`left` and `right`. Any other word stays, to be refused only where eyes matter."""
        return list(map(functools.cache(_eye), self.known_text("eye")))

    def grades(self, role: str) -> list[int | None]:
        """Grades from `2`, `2.0`, `2,0` or the scale's names; None where blank or `ungradable`."""
        cells = set(self.text(role))
        hint = ""
        if role in STAND_INS and any(cell.casefold() in YES_NO for cell in cells):
            hint = f". Name a column of yes and no with --{STAND_INS[role]}_column=HEADER"
        # Among names, None is grade 0. Among numbers it may as well be Python's missing value.
        numbered = any(cell[:1].isdigit() for cell in cells)
        return self._parse(
            role,
            functools.cache(functools.partial(parse_grade, numbered=numbered)),
            f"a grade. Use 0 to 4 or {', '.join(GRADE_NAMES)}, or leave the cell empty{hint}",
        )

    def numbers(self, role: str) -> list[float | None]:
        """Numbers with a decimal point, a decimal comma or a percent sign; None where blank."""
        return self._parse(role, _number, "a number. Mend the cell")

    def yes_no(self, role: str) -> list[bool | None]:
        """Answers from 1 and 0, yes and no, or true and false; None where blank."""
        return self._parse(role, functools.cache(_yes_no), "yes or no. Use 1 or 0")

    def referrals(self, role: str) -> list[bool | None]:
        """As `yes_no`, and from words such as `refer`; None where blank or `ungradable`."""
        return self._parse(role, functools.cache(_referral), "yes or no. Use 1 or 0")

    def others(self) -> dict[str, Shaped[np.ndarray, " rows"]]:
        """The columns that play no role, by header. A repeated header gets its column's number."""
        found: dict[str, np.ndarray] = {}
        for column, header in enumerate(self.headers):
            if header and column not in self._roles.values():
                name = f"{header} ({column + 1})" if header in found else header
                found[name] = self._columns[column]
        return found

    def error(self, index: int, role: str, problem: str) -> UserError:
        """An error that points at the cell of entry `index`, then says `problem` of its value."""
        column = self._roles[role]
        return UserError(
            f"{self.path}, row {self.rows[index]}, column {self.headers[column]!r}: "
            f"{self._columns[column][index][:80]!r} {problem}"
        )

    def _parse(
        self, role: str, parse: Callable[[str], Value | None], expected: str
    ) -> list[Value | None]:
        values = []
        for index, cell in enumerate(self._columns[self._roles[role]]):
            try:
                values.append(None if cell.casefold() in MISSING else parse(cell))
            except ValueError:
                raise self.error(index, role, f"is not {expected}.") from None
        return values


def read_table(
    path: Path | str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    *,
    named_for_another: bool = False,
) -> Table:
    """Reads a CSV, TSV or xlsx table.

    Args:
        path: The file. Its content, not its extension, says what kind it is.
        required: Roles that must have a column, such as `image` and `label`. A role answers to its
            own name and to its usual headers.
        optional: Roles that may have one.
        columns: Headers that the user named, by role. An empty header turns the role off.
        named_for_another: The user named them for another table, so this one may lack them.
    """
    path = Path(path)
    roles = Roles(required, optional, columns or {}, named_for_another)
    rows = (row for row in read_rows(path, roles) if any(map(str.strip, row[1])))
    number, cells = next(rows, (0, []))
    if not cells:
        raise UserError(f"{path} is empty. It needs the columns {' and '.join(required)}.")
    headers = [_unguarded(cell).strip() for cell in cells]
    located = roles.locate(headers, f"{path}, row {number}")

    numbers: list[int] = []
    blocks = []
    while block := list(itertools.islice(rows, 4096)):
        numbers += [number for number, _ in block]
        blocks.append(np.array([_fitted(path, row, len(headers)) for row in block], TEXT))
    if not blocks:
        raise UserError(f"{path} has a header but no rows. Check that it was saved whole.")
    return Table(path, headers, numbers, list(np.concatenate(blocks).T), located)


def _fitted(path: Path, row: Row, width: int) -> list[str]:
    number, cells = row
    if any(map(str.strip, cells[width:])):
        raise UserError(
            f"{path}, row {number}: {len(cells)} cells stand under {width} headers. Give every "
            "column a header, and put quotation marks around a value that holds the separator."
        )
    return [_unguarded(cell) for cell in cells[:width]] + [""] * (width - len(cells))


def _number(cell: str) -> float:
    number = float(folded(cell).replace(",", ".").removesuffix("%"))
    if not math.isfinite(number) or "_" in cell:
        raise ValueError(cell)
    return number / 100 if cell.endswith("%") else number


def parse_grade(cell: str, numbered: bool) -> int | None:
    name = plain(cell)
    if name in UNGRADABLE:
        return None
    for grade, names in enumerate(SCALE_NAMES):
        if re.fullmatch(f"{grade}?({names})", name) and not (name == "none" and numbered):
            return grade
    return range(NUM_GRADES).index(_number(cell))  # type: ignore[arg-type]


def _yes_no(cell: str) -> bool:
    word = cell.casefold()
    return YES_NO[word] if word in YES_NO else bool((0, 1).index(_number(cell)))


def _referral(cell: str) -> bool | None:
    if plain(cell) in UNGRADABLE:
        return None
    for answer, words in REFERRALS.items():
        if re.fullmatch(words, plain(cell)):
            return answer
    return _yes_no(cell)


def _eye(cell: str) -> str:
    return next((eye for eye, words in EYES.items() if re.fullmatch(words, plain(cell))), cell)


def write_table(path: Path, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> None:
    """Writes equally long columns as CSV, whole or not at all."""
    with table_writer(path, list(columns)) as write_row:
        for row in zip(*columns.values(), strict=True):
            write_row(row)


@contextlib.contextmanager
def table_writer(path: Path, headers: Sequence[str]) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Yields a function that writes one row. The file appears when the block ends well.

    None and NaN become empty cells, and booleans 1 and 0.
    """
    with (
        atomic_write(path) as draft,
        # A file's name may hold bytes that are not text.
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)

        def write_row(row: Iterable[Any]) -> None:
            writer.writerow(map(_cell, row))

        write_row(headers)
        yield write_row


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


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()
