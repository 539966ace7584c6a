"""Refuses columns that parse as grades, and probably mean something else."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from drjax.data.tables.cells import parse_grade
from drjax.data.tables.english import holds_codes, parse_code
from drjax.data.tables.headers import (
    REFERRAL_HEADERS,
    STAND_INS,
    choice,
    header_key,
    holds_predictions,
    is_headed,
)
from drjax.data.tables.references import FALLBACK, References
from drjax.data.tables.table import Table
from drjax.errors import UserError

FEW_ROWS = 5  # fewer than these show no pattern
_GRADE_WORDS = "grade|level|stage|diagnos"
_CORRECTION_WORDS = "correct|chang|overri|overrul|revis|amend|regrad|edited|updated"
_AUTHORITY_WORDS = (
    f"{_CORRECTION_WORDS}|review|final|adjudicat|consensus|true|truth|reference|gold|expert|human"
    "|doctor|clinician|specialist|ophthalmologist|manual|verified|confirmed"
)

Answers = Sequence[int | bool | None]


def refuse_yes_no_as_grades(table: Table, role: str, grades: Answers) -> None:
    """A column of only 0 and 1 usually means no and yes. As grades, it would refer nobody."""
    cells = table.known_text(role)
    given = [(grade, cell) for grade, cell in zip(grades, cells, strict=True) if grade is not None]
    if max(given, default=(0,))[0] != 1 or any(re.search("[a-z]", cell) for _, cell in given):
        return
    header = table.header(role)
    says_grade = header_key(header) == role or bool(re.search(_GRADE_WORDS, header_key(header)))
    by_hand = [] if holds_predictions(table.headers) else table.others()
    referrals = [other for other in by_hand if is_headed(REFERRAL_HEADERS, other)]
    # Any two of these show that the column holds grades.
    if says_grade + table.was_named(role) + (len(given) < FEW_ROWS and not referrals) >= 2:
        return
    as_grades = (
        f"say so with {choice(role, header)}"
        if says_grade
        else f"rename the column to {role!r} and name it with {choice(role, role)}"
    )
    stand_in = STAND_INS[role]
    if referrals:
        as_answers = f"To use {referrals[0]!r} instead, give {choice(stand_in, referrals[0])}"
    else:
        as_answers = (
            f"If 1 means referable, rename the column to {stand_in!r}, or name it with "
            f"{choice(stand_in, header)}"
        )
    if referrals or table.was_named(role):
        as_answers += f" {choice(role, '')}"
    raise UserError(
        f"{table.path}: the column {header!r} holds only 0 and 1. Read as grades, 1 is Mild, and "
        f"nobody would be referable. {as_answers}. If these are grades, {as_grades}."
    )


def refuse_outranked_labels(table: Table, references: References) -> None:
    """Beside a column such as `Corrected grade`, the column `grade` is not the truth."""
    if "label" not in table or table.was_named("label"):
        return
    if re.search(_AUTHORITY_WORDS, header_key(header := table.header("label"))):
        return
    coded = holds_codes(table, "label")
    parse: Callable[[str], Any] = (lambda cell: parse_code(cell).r) if coded else parse_grade
    grades = [code.r for code in references.codes] if coded else references.grades
    for other in table.others():
        key = header_key(other)
        about_grades = (
            re.search(f"{_GRADE_WORDS}|label|dr$|^dr|retinopathy", key) and "gradeab" not in key
        )
        alone = re.fullmatch(f"({_AUTHORITY_WORDS})(ed|ions?|des?|ion)?r?", key)
        if not (alone or (about_grades and re.search(_AUTHORITY_WORDS, key))):
            continue
        try:
            rivals = table.with_role("rival", other).parse("rival", parse, "a grade")
        except UserError:
            continue
        marks_rows = alone and set(rivals) <= {0, 1, None}  # as `Reviewed` does
        pairs = zip(rivals, grades, strict=True)
        if not marks_rows and any(rival not in (None, grade) for rival, grade in pairs):
            raise UserError(
                f"{table.path}: {header!r} and {other!r} could each hold the true grades, and they "
                f"differ. Choose with {choice('label', other)} or {choice('label', header)}."
            )


def refuse_corrections_alone(
    table: Table, role: str, references: Answers, answers: Answers, answer_header: str
) -> None:
    """A column filled in only where `answers` are wrong would score them as always wrong."""
    cells = table.known_text(role)
    rows = [row for row in zip(references, answers, cells, strict=True) if row[1] is not None]
    blank = sum(not cell for *_, cell in rows)
    agreed = [reference == answer for reference, answer, _ in rows if reference is not None]
    if not (blank and agreed):
        return
    header = table.header(role)
    if re.search(_CORRECTION_WORDS, header_key(header)):
        suspect = 2 * sum(agreed) <= len(agreed) or blank > len(agreed)
    else:
        suspect = 5 * sum(agreed) <= len(agreed) and (blank > len(agreed) or len(agreed) > 2)
    if suspect:
        raise UserError(
            f"{table.path}: the column {header!r} is blank in {blank:,} rows, and differs from "
            f"{answer_header!r} in {agreed.count(False):,} of the other {len(agreed):,}. It looks "
            "like a column of corrections, in which a blank may mean agreement. If it does, say so "
            f"with {choice(FALLBACK, answer_header)}. If a blank means that nobody looked, leave "
            f"those rows out with {choice(FALLBACK, '')}."
        )
