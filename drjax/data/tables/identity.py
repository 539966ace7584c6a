"""Whose photograph each row is: from the table's columns, or else from the files' names."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from drjax.data.tables.cells import EYES, folded, parse_eye, plain
from drjax.data.tables.headers import choice, is_headed, patient_key
from drjax.data.tables.table import Table
from drjax.errors import UserError

IDENTITY = ("patient", "eye", "visit")
FILE_NAMES = "the file names"
ROWS = "the table's rows"
MOST_IMAGES = 16  # of one patient, where the patient is only inferred

# What people and spreadsheets write where nobody knows. A cell of punctuation alone is such too.
_NOBODY = re.compile(
    "(id|patient)?(unk(nown?)?|missing|none|nil|na|nk|nd|nan|null|blank|empty|tb[acd]|pending"
    "|anon(ymous|ymi[sz]ed)?|redacted|removed|un(identified|available|assigned|specified|defined)"
    "|no(id|patient|data)|not(known|available|recorded|given|applicable|provided|found|set)"
    "|x+|value|ref|name|div0|num)(id|patient)?|"
)
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d+|\d[.,]\d+e\d+", re.IGNORECASE)
_ROUNDED_AND_SAVED = re.compile(r"\d{6}0{6,}")  # 1.23457E+11, once it is a number again
_FILLER = re.compile(r"(?P<number>0+|9{2,})|-\d+|\D+")
_SIDE = re.compile(
    r"(?<![a-z])(?:(?P<word>(?:left|right)(?:[ _-]?eye)?|o[ds])|(?P<letter>[lr]e?))(?![a-z])"
)
_DATE = re.compile(r"\D*(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d\D*")
_SEPARATORS = " _-.,()"


class Identity(NamedTuple):
    columns: dict[str, list[str]]  # of the roles in IDENTITY that are known; "" in unknown cells
    patient_source: str  # in words; empty if no patient is known


def read_identity(table: Table) -> Identity:
    """The patient, the eye and the visit of each row.

    A table that names no patient takes them from its images' names, as they are written in it.
    Where a row holds both eyes, the row itself stands in for a patient that is not named.
    """
    columns, source = _named_identity(table)
    if not table.written_headers or (table.was_named("patient") and "patient" not in table):
        return Identity(columns, source)
    patients = columns.get("patient", [""] * len(table))
    of_column = any(_known_ids(table, "patient"))
    if not of_column and len(set(zip(table.rows, patients, strict=True))) > len(set(table.rows)):
        patients = [""] * len(table)  # the names would part a row's eyes
    # Named after a photograph, since the rows' numbers recur in every table.
    first = {
        row: name
        for row, name in zip(table.rows[::-1], table.text("image")[::-1], strict=True)
        if name
    }
    stand_ins = [f"patient of {first.get(row, f'row {row}')}" for row in table.rows]
    filled = [who or stand_in for who, stand_in in zip(patients, stand_ins, strict=True)]
    return Identity(columns | {"patient": filled}, source if any(patients) else ROWS)


def _named_identity(table: Table) -> Identity:
    columns = {role: _known_ids(table, role) for role in IDENTITY if role in table}
    if "eye" in columns:
        columns["eye"] = list(map(parse_eye, table.known_text("eye")))
    if any(columns.get("patient", ())):
        _check_patients(table, columns["patient"])
        return Identity(columns, f"the column {table.header('patient')!r}")
    if "image" not in table or (table.was_named("patient") and "patient" not in table):
        return Identity(columns, "")
    named = identity_in_names(table.text("image"))
    for role, cells in named.columns.items():
        if not any(columns.get(role, ())) and (role in table or not table.was_named(role)):
            columns[role] = cells
    return Identity(columns, named.patient_source)


def settled_roles(table: Table) -> list[str]:
    """The roles of IDENTITY that a column fills, or that the user turned off."""
    return [role for role in IDENTITY if table.was_named(role) or any(_known_ids(table, role))]


def names_nobody(cell: str) -> bool:
    return bool(_NOBODY.fullmatch(plain(cell)))


def _known_ids(table: Table, role: str) -> list[str]:
    """A column of IDs, with "" for a cell such as `unknown` or `-`, which many rows may share."""
    cells = table.known_text(role)
    nobody = set(filter(names_nobody, set(cells)))
    # One letter is an ID where the others are letters too.
    nobody -= {"x", "X"} if all(len(cell) <= 1 for cell in set(cells) - nobody) else set()
    return ["" if cell in nobody else cell for cell in cells]


def read_sites(table: Table) -> list[str]:
    """Each row's site. `North`, `north` and `North.` are one, in its most common spelling."""
    cells = _known_ids(table, "site")
    counts = collections.Counter(cells)
    keys = {cell: " ".join(folded(cell).strip(_SEPARATORS).split()) for cell in counts}
    spellings: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spellings.setdefault(keys[cell], cell)
    return [spellings[keys[cell]] for cell in cells]


def _check_patients(table: Table, patients: Sequence[str]) -> None:
    """Refuses IDs that would make one patient of several, whose errors then hide each other."""
    counts = collections.Counter(
        filter(None, dict(zip(table.rows, patients, strict=True)).values())
    )
    rounded = set(filter(_ROUNDED_AND_SAVED.fullmatch, counts))
    rounded = rounded if 2 * len(rounded) > len(counts) else set()  # one may be chance
    rounded |= set(filter(_ROUNDED.fullmatch, counts))
    table.refuse(
        [patient in rounded for patient in patients],
        "patient",
        "is an ID that a spreadsheet has rounded, so several patients may share it. "
        "Format the column as text, and export it again from its source.",
    )
    header = table.header("patient")
    of_hospital = is_headed("hosp.*", header) and not table.was_named("patient")
    if of_hospital and counts.total() > MOST_IMAGES * len(counts):
        raise UserError(
            f"{table.path}: the column {header!r} has {len(counts):,} values in {counts.total():,} "
            "rows, so it may number hospitals and not patients. If it holds patient IDs, say so "
            f"with {choice('patient', header)}. If it holds hospitals, give "
            f"{choice('site', header)} {choice('patient', '')}."
        )
    odd = {patient: found for patient in counts if (found := _FILLER.fullmatch(patient))}
    if 3 * len(odd) <= len(counts):
        # 0 and 999 may be real, so they count only with far more rows than any other patient.
        most = 2 * max(count for patient, count in counts.items() if patient not in odd)
        fillers = {p for p, found in odd.items() if counts[p] > (most if found["number"] else 1)}
        table.refuse(
            [patient in fillers for patient in patients],
            "patient",
            "is unlike the other IDs and fills several rows, so it may stand for an unknown "
            "patient. If so, leave those cells empty. If it is really one patient, give them an ID "
            "like the others.",
        )


def identity_in_names(names: Sequence[str]) -> Identity:
    """Patients and eyes from names such as `10_left.jpeg`, `L_0042` and `P01/OD.png`.

    The folders above count only where the file's name tells no patient.
    """
    paths = [folded(name).replace("\\", "/").rpartition("/") for name in names]
    folders = [folder for folder, _, _ in paths]
    stems = [re.sub(r"\.(?!left|right)[a-z][a-z0-9]{2,4}$", "", file) for _, _, file in paths]
    sides = [_side(stem) for stem in stems]
    if 2 * sum(side is not None for side in sides) <= len(sides):  # a lone letter is then chance
        sides = [side if side and side["word"] else None for side in sides]
    eyes = [parse_eye(side[0]) if side else "" for side in sides]
    patients = _ids_beside(sides)

    # Each patient's folder may hold the same few names, such as `OD_1.jpg`.
    few_names = len(set(folders)) > max(1, len(set(patients) - {""}))
    if few_names and not any(_is_id(_before(side)) for side in sides if side):
        owners = [folder.rpartition("/")[2] for folder in folders]
        visits = len(set(owners)) < len(set(folders)) or any(map(_DATE.fullmatch, owners))
        if visits or not all(sides):
            return Identity({}, "")
        return Identity({"patient": owners, "eye": eyes}, "the folders' names")

    if not any(patients) or _count_photographs(patients, eyes):
        return Identity({}, "")
    columns = {"patient": patients, "eye": eyes}
    # One name in two folders is two visits or two patients. Either way they are split together
    # and scored apart.
    if len(set(stems)) < len(set(zip(folders, stems, strict=True))):
        columns["visit"] = folders
    return Identity(columns, FILE_NAMES)


def _ids_beside(sides: Sequence[re.Match[str] | None]) -> list[str]:
    """The ID comes before the side, unless a date or a camera's name stands there."""
    counts = collections.Counter(_before(side) for side in sides if side)

    def id_beside(side: re.Match[str]) -> str:
        before, after = _before(side), _after(side)
        if _is_id(before) and counts[before] <= MOST_IMAGES:
            return before
        whole = "_".join(filter(None, [before, after]))
        return whole if re.search(r"\d", whole) else ""

    return [id_beside(side) if side else "" for side in sides]


def _count_photographs(ids: Sequence[str], eyes: Sequence[str]) -> bool:
    """Whether there are many eyes of both sides without one pair, so that these are no patients."""
    left, right = (
        {patient_key(id_) for id_, eye in zip(ids, eyes, strict=True) if id_ and eye == side}
        for side in EYES
    )
    return min(len(left), len(right)) >= 10 and not left & right


def _before(side: re.Match[str]) -> str:
    return side.string[: side.start()].strip(_SEPARATORS)


def _side(stem: str) -> re.Match[str] | None:
    """The one place where a name says its side. A word outranks a letter."""
    found = list(_SIDE.finditer(stem))
    found = [side for side in found if side["word"]] or found
    return found[0] if len(found) == 1 else None


def _is_id(text: str) -> bool:
    return bool(re.search(r"\d", text)) and not _DATE.fullmatch(text)


def _after(side: re.Match[str]) -> str:
    """What follows the side, without the number of a field."""
    rest = side.string[side.end() :].strip(_SEPARATORS)
    return re.sub(r"(?<=\d)[ _-]\d$", "", rest)
