"""Reads a set that has a folder for each grade, perhaps within a folder for each split."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from drjax.data.examples import NO_GRADE, Example, LabelledSet
from drjax.data.sets.joining import photographs_below
from drjax.data.sets.label_table import parse_split
from drjax.data.tables.cells import parse_grade, parse_referral, plain
from drjax.data.tables.identity import identity_in_names
from drjax.data.tables.lookalikes import FEW_ROWS
from drjax.errors import UserError
from drjax.grades import GRADE_NAMES

_NAMES = ", ".join(GRADE_NAMES)
_LETTERS = "abcde"  # as in `anodr` and `bmilddr`, which sort in the order of the scale


class NoLabels(UserError):
    """A folder says nothing of its photographs' grades."""


class _Class(NamedTuple):
    """What a folder's name says of its photographs. Nothing means that they are ungradable."""

    label: int = NO_GRADE
    referable_label: bool | None = None
    numbered: bool = False  # the name is a number without words


def open_grade_folders(name: str, folder: Path) -> LabelledSet:
    """Reads `GRADE/...`, `SPLIT/GRADE/...` or `GRADE/SPLIT/...`."""
    files = photographs_below(folder)
    read = functools.cache(functools.partial(_read_folders, folder))
    places = {file: read(tuple(file.split("/")[:-1])) for file in files}
    labelled = {file: place for file, place in places.items() if place is not None}
    # Below the grade and the split, since a patient's eyes may differ in grade.
    identity = identity_in_names(["/".join(f.split("/")[p[2] :]) for f, p in labelled.items()])
    rows = [
        Example(
            name,
            file,
            folder / file,
            found.label,
            split=split,
            referable_label=found.referable_label,
            ungradable=found == _Class(),
            **{role: cells[index] for role, cells in identity.columns.items()},  # type: ignore[arg-type]
        )
        for index, (file, (found, split, _)) in enumerate(labelled.items())
    ]
    examples = tuple(row for row in rows if not row.ungradable)
    if not examples:
        tables = sorted(p for p in folder.iterdir() if p.suffix in (".csv", ".tsv", ".xlsx"))
        raise NoLabels(
            f"{folder} is not a public set that drjax knows, and has no photographs in folders "
            f"named 0 to 4 or {_NAMES}. Sort them into such folders, or give a label table"
            + (f", such as {tables[0]}." if tables else ".")
        )
    unlabelled = tuple(file for file in files if file not in labelled)
    # Grades 1 to 5 must not pass for 1 to 4, nor a misspelt grade vanish from the counts.
    if strays := [file for file in unlabelled if "/" in file]:
        raise UserError(
            f"{folder / strays[0]} is in a folder whose name is not a grade. Name that folder 0 to "
            f"4, {_NAMES} or Ungradable, or move it out of {folder}."
        )
    highest = max((found.label, not found.numbered) for found, _, _ in labelled.values())
    if highest == (1, False) and len(examples) >= FEW_ROWS:
        raise UserError(
            f"{folder} has folders only for 0 and 1. Read as grades, 1 is Mild, and nobody would "
            "be referable. If they mean no and yes, name the folders non_referable and referable. "
            "If they are grades, name them No_DR and Mild."
        )
    ungradable = tuple(row for row in rows if row.ungradable)
    return LabelledSet(name, examples, ungradable, unlabelled, (), identity.patient_source)


def _read_folders(top: Path, folders: Sequence[str]) -> tuple[_Class, str, int] | None:
    """The class, the split and how many of the folders say them. None if they name no class."""
    splits = [_parsed(parse_split, folder) for folder in folders[:2]]
    split = next(filter(None, splits), "")
    first = 1 if splits and splits[0] else 0
    found, *below = [_parsed(_parse_class, folder) for folder in folders[first:]] or [None]
    if found is None:
        return None
    # A deeper number may be a patient's, unless it follows the split, as in `fold/train/grade`.
    after_split = bool(split and not first)
    for rival in filter(None, below):
        if rival[:2] != found[:2] and (after_split or not rival.numbered):
            raise UserError(
                f"{top.joinpath(*folders)} names two grades, because one grade's folder is inside "
                "another's. Give the folder that directly contains the grade folders, or rename "
                "one of the two."
            )
    return found, split, 2 if split else 1


def _parse_class(name: str) -> _Class:
    word = plain(name)
    if re.search("refer|rdr$", word):
        return _Class(referable_label=parse_referral(name))
    lettered = (
        _parsed(parse_grade, re.sub("^pro(dr)?$", "pdr", word[1:])) if word.isalpha() else None
    )
    if lettered is not None and word[0] == _LETTERS[lettered]:
        return _Class(lettered)
    grade = parse_grade(re.sub(r"(?i)^(grade|class|level|stage|dr)[ _-]?(?=\d)", "", name))
    return _Class() if grade is None else _Class(grade, numbered=word[-1].isdigit())


def _parsed(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        return None
