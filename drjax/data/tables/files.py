"""CSV, TSV and xlsx files as numbered rows of text, from the header down."""

import csv
import functools
import io
import itertools
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer

from drjax.data.tables.headers import Roles
from drjax.errors import UserError

MAX_TABLE_BYTES = 200_000_000
MAX_COLUMNS = 16_384  # a spreadsheet's limit
HEADER_WITHIN = 50  # rows; titles and notes may stand above the header
DELIMITERS = "\t;,|"  # in order of preference: a header's own text is likelier to hold a comma
# In order of preference. A table holds too little prose to tell other code pages apart.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

Row = tuple[int, list[str]]


def read_rows(path: Path, roles: Roles) -> Iterator[Row]:
    """The header, which is the row that names most roles, then every row below it."""
    try:
        with path.open("rb") as file:
            _check_size(path, path.stat().st_size)
            content = file.read()
    except OSError as error:
        raise UserError(
            f"drjax cannot read {path}: {error.strerror}. Name a CSV or xlsx file."
        ) from None
    read = _sheet_rows if content.startswith(b"PK\x03\x04") else _text_rows
    return read(path, content, roles)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise UserError(
            f"{path} holds {size / 1e6:.0f} MB, and a table may hold {MAX_TABLE_BYTES / 1e6:.0f} "
            "MB. Drop the columns that are not needed, or split it."
        )


def _header_index(top: Sequence[list[str]], roles: Roles) -> int:
    # Where no row names a role, the fullest one makes the most helpful message.
    filled = ([cell for cell in cells[:MAX_COLUMNS] if cell.strip()] for cells in top)
    merits = [(roles.fit(cells), len(cells)) for cells in filled]
    return merits.index(max(merits))


def _text_rows(path: Path, content: bytes, roles: Roles) -> Iterator[Row]:
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise UserError(f"{path} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    decoded = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding))
    lines = io.TextIOWrapper(io.BytesIO(decoded.output()), encoding="utf-8-sig", newline="")
    number = 1
    try:
        number, rows = _from_header(lines, roles)
        for cells in rows:
            yield number, cells
            number += 1
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number}: {error}. Look for a stray quotation mark, "
            "or save the table again as CSV or xlsx."
        ) from None


def _from_header(lines: Iterator[str], roles: Roles) -> tuple[int, Iterator[list[str]]]:
    """The header's row number, and the rows from there on."""
    top = list(itertools.islice(lines, HEADER_WITHIN)) or [""]
    glimpse = [line[:2000] for line in top]  # the sniffer is slow on long lines
    likeliest = _header_index([re.split(f"[{DELIMITERS}]", line) for line in glimpse], roles)
    parse = functools.partial(
        csv.reader, delimiter=_delimiter(glimpse[likeliest]), skipinitialspace=True
    )
    # A quoted title or header may span lines, so rows and lines are counted apart.
    preview = parse(top)
    ends, rows = zip(*((preview.line_num, cells) for cells in preview), strict=True)
    start = _header_index(rows, roles)
    body = itertools.chain(top[(0, *ends)[start] :], lines)
    return start + 1, parse(body, strict=True)  # or a stray quote swallows the rows below it


def _delimiter(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(header, DELIMITERS).delimiter
    except csv.Error:  # a single column
        return ","


def _sheet_rows(path: Path, content: bytes, roles: Roles) -> Iterator[Row]:
    import openpyxl  # slow to import, and most tables are text

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheet, start = _table_sheet(path, book, roles)
        rows = itertools.islice(enumerate(_sheet_cells(sheet), 1), start, None)
        yield from itertools.islice(rows, 1)  # a merged header is no value of the row below it
        yield from _filled_down(rows, _merged_spans(sheet))
    except UserError:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile and its XML parser raise
        raise UserError(
            f"{path} is damaged or is not an xlsx workbook ({error}). Save it as CSV or xlsx."
        ) from None


def _table_sheet(path: Path, book: Any, roles: Roles) -> tuple[Any, int]:
    """The one sheet that holds the table, and its header's index."""
    found = []
    for sheet in book.worksheets:
        top = list(itertools.islice(_sheet_cells(sheet), HEADER_WITHIN)) or [[]]
        start = _header_index(top, roles)
        found.append((roles.required_fit(top[start]), sheet, start))
    most = max(fit for fit, _, _ in found)
    best = [(sheet, start) for fit, sheet, start in found if fit == most]
    if len(best) > 1 and most[0] == len(roles.required):
        titles = " and ".join(repr(sheet.title) for sheet, _ in best)
        raise UserError(
            f"{path}: sheets {titles} each have the columns that drjax needs. Save the one that "
            "you mean as a file of its own."
        )
    return best[0]


def _sheet_cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    return ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _merged_spans(sheet: Any) -> dict[int, dict[int, int]]:
    """The last row of each merged cell, by its first row and its column's index."""
    from openpyxl.utils import range_boundaries

    # openpyxl shows merged cells only of a workbook that it holds whole in memory.
    with sheet._get_source() as xml:
        ranges = re.findall(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""", xml.read())
    spans: dict[int, dict[int, int]] = {}
    for left, top, _, bottom in (range_boundaries(cells.decode()) for cells in ranges):
        spans.setdefault(top, {})[left - 1] = bottom
    return spans


def _filled_down(rows: Iterator[Row], spans: dict[int, dict[int, int]]) -> Iterator[Row]:
    """A cell merged over several rows, such as the patient of two eyes, belongs to each."""
    merged: dict[int, tuple[str, int]] = {}
    for number, cells in rows:
        for column, (text, last) in merged.items():
            if number <= last:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        for column, last in spans.get(number, {}).items():
            merged[column] = cells[column] if column < len(cells) else "", last
        yield number, cells


def _shown(cell: Any) -> str:
    """A cell as its owner sees it: the ID 7 under the format 000 is 007."""
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
