"""What the human grader said of each row: a grade, yes or no, ungradable, or nothing."""

from typing import NamedTuple

from drjax.data.tables import UNGRADABLE, Table
from drjax.data.tables.headers import plain
from drjax.grades import REFERABLE_GRADE

REFERENCE_ROLES = ("label", "referable_label")


class References(NamedTuple):
    grades: list[int | None]
    answers: list[bool | None]  # whether referable
    ungradable: list[bool]  # the row says so, and has neither of the above


def read_references(table: Table) -> References:
    blank: list = [None] * len(table)
    grades = table.grades("label") if "label" in table else blank
    answers = table.referrals("referable_label") if "referable_label" in table else blank
    for index, (grade, answer) in enumerate(zip(grades, answers, strict=True)):
        if grade is not None and answer not in (None, grade >= REFERABLE_GRADE):
            raise table.error(
                index,
                "referable_label",
                f"contradicts the grade {grade}, as referable means {REFERABLE_GRADE} or more. "
                "Mend the row, or turn one column off with --label_column= or "
                "--referable_label_column=",
            )
    words = zip(*map(table.known_text, REFERENCE_ROLES), strict=True)
    ungradable = [
        grade is None and answer is None and any(plain(cell) in UNGRADABLE for cell in cells)
        for grade, answer, cells in zip(grades, answers, words, strict=True)
    ]
    return References(grades, answers, ungradable)
