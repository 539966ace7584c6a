"""The predictions table: one row for every image, graded or not."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped

from drjax.data.examples import NO_GRADE, OEDEMA
from drjax.data.predictions.columns import (
    GRADE_PROBABILITIES,
    ROLES,
    UNKNOWN,
    Predictions,
    TaskColumns,
    of_examples,
    table_name,
    whole_numbers,
    with_examples,
)
from drjax.data.predictions.writing import CLASH_PREFIX, write_predictions
from drjax.data.tables import TEXT, Table, parse_table
from drjax.data.tables.cells import UNGRADABLE, plain
from drjax.data.tables.english import (
    holds_codes,
    maculopathy_header,
    read_codes,
    refuse_lone_maculopathy,
)
from drjax.data.tables.faults import read_together, refuse_all
from drjax.data.tables.headers import choice, find_header, patient_key
from drjax.data.tables.identity import IDENTITY, read_identity, read_sites
from drjax.data.tables.lookalikes import refuse_corrections_alone, refuse_yes_no_as_grades
from drjax.data.tables.references import FALLBACK, REFERENCE_ROLES, References, read_references
from drjax.errors import UserError
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.status import Status

__all__ = [
    "CLASH_PREFIX",
    "GRADE_PROBABILITIES",
    "IDENTITY",
    "NO_GRADE",
    "UNKNOWN",
    "Predictions",
    "TaskColumns",
    "of_examples",
    "read_predictions",
    "table_name",
    "with_examples",
    "write_predictions",
]
_NO = ("0", "0.0", "no", "n", "false")
_STATUSES = {plain(status): str(status) for status in Status}


def read_predictions(
    path: Path | str,
    columns: Mapping[str, str] | None = None,
    *,
    need_labels: bool = False,
    named_for_another: bool = False,
) -> Predictions:
    """Reads a table of predictions, made by a model or by a person, from a CSV or xlsx file.

    Args:
        path: The table. It needs a column `grade`, or a column `referable` that holds yes and no.
        columns: The headers that drjax would not recognise, by role, as in
            `{"label": "Consensus"}`.
        need_labels: Whether the table must also have a column `label` or `referable_label`.
        named_for_another: Whether `columns` was written for another table. Then a header that this
            table lacks is not an error.

    Returns:
        The table's columns. Those that it lacks are None.

    Raises:
        UserError: If a cell is bad, or a column could be read in two ways. It names the rows.

    Example:
        >>> predictions = read_predictions("grades.csv")
        >>> referred = predictions.image[predictions.referred]
    """
    required = ["label", "grade"] if need_labels else ["grade"]
    optional = [role for role in ROLES if role not in required]
    parse = functools.partial(_predictions, need_labels=need_labels)
    return parse_table(
        parse, path, required, optional, columns, named_for_another=named_for_another
    )


def _predictions(table: Table, need_labels: bool) -> Predictions:
    for_another = table.roles.named_for_another
    if not for_another:
        table.refuse_blank_choices(apart_from=REFERENCE_ROLES)
    fallback = "" if for_another else table.roles.named.get(FALLBACK)

    (grades, referrals), references, (whose, patient_source) = read_together(
        lambda: _answers(table),
        lambda: read_references(table, fallback or ""),
        lambda: read_identity(table),
    )
    grade = whole_numbers(grades)
    status = _statuses(table, (grade if grade.max() >= 0 else whole_numbers(referrals)) >= 0)
    graded = status == Status.OK
    coded = holds_codes(table, "grade")
    referable, p_referable, (tasks, table), *p_grade = read_together(
        lambda: _model_output(
            table, "grade" if coded else "referable", lambda _: referrals, graded
        ),
        lambda: _model_output(table, "p_referable", table.numbers, graded),
        lambda: _tasks(table, graded),
        *(
            functools.partial(_model_output, table, role, table.numbers, graded)
            for role in GRADE_PROBABILITIES
        ),
    )
    found = [column for column in p_grade if column is not None]

    if not found and not _refers_apart_from(grades, referrals):
        refuse_yes_no_as_grades(table, "grade", grades)
    if need_labels:
        refuse_yes_no_as_grades(table, "label", references.grades)
    if need_labels and not (coded or holds_codes(table, "label")):
        refuse_lone_maculopathy(table, "label")
    if need_labels and fallback is None:
        if holds_codes(table, "label") and "grade" in table:
            referred = [None if g is None else g >= REFERABLE_GRADE for g in grades]
            refuse_corrections_alone(
                table, "label", references.answers, referred, table.header("grade")
            )
        elif "label" in table and "grade" in table:
            refuse_corrections_alone(
                table, "label", references.grades, grades, table.header("grade")
            )
        elif "label" not in table and "referable" in table:
            refuse_corrections_alone(
                table, "referable_label", references.answers, referrals, table.header("referable")
            )

    predictions = Predictions(
        image=np.array(table.text("image") if "image" in table else [""] * len(table), TEXT),
        status=status,
        grade=np.where(graded, grade, NO_GRADE),
        referable=None if referable is None else referable == 1,
        p_referable=p_referable,
        p_grade=np.stack(found, axis=1) if len(found) == NUM_GRADES else None,
        **_reference_columns(table, references),
        **{role: np.array(cells, TEXT) for role, cells in whose.items()},
        site=np.array(read_sites(table), TEXT) if "site" in table else None,
        other=table.others(),
        tasks=tasks,
        patient_source=patient_source,
    )
    _refuse_repeats(table, predictions)
    return predictions


def _answers(table: Table) -> list[list[Any]]:
    """The grades and the referrals. A grader who uses the English codes gives only the second."""
    if not holds_codes(table, "grade"):
        return read_together(lambda: table.grades("grade"), lambda: table.referrals("referable"))
    if holds_codes(table, "label") and (header := maculopathy_header(table, "grade")):
        raise UserError(
            f"{table.path}: both the labels and the grades use the English codes, so it is unclear "
            f"which of them the maculopathy in {header!r} belongs to. Write each grader's R and M "
            "in one cell, as in R2M1."
        )
    codes, given = read_together(
        lambda: read_codes(table, "grade"), lambda: table.referrals("referable")
    )
    pairs = zip(codes, given, strict=True)
    return [[None] * len(table), [code.referable if said is None else said for code, said in pairs]]


def _refers_apart_from(grades: list[int | None], referrals: list[bool | None]) -> bool:
    """Whether the table has its own column of referrals, which the grades do not just repeat."""
    pairs = zip(grades, referrals, strict=True)
    return any(referral is not None and referral != grade for grade, referral in pairs)


def _statuses(table: Table, answered: Bool[np.ndarray, " n"]) -> Shaped[np.ndarray, " n"]:
    """`ok`, or why a row has no grade. A status outranks a grade."""
    cells = table.known_text("status")
    words = list(map(plain, cells))
    if "status" in table and not table.was_named("status"):
        known = {"", *_STATUSES, *UNGRADABLE}
        table.refuse(
            answered & np.array([word not in known for word in words]),
            "status",
            "is not a status that drjax knows, and its row has a grade. If this column is about "
            f"something else, rename it, or turn it off with {choice('status', '')}. If every word "
            "but 'ok' marks a refused image, say so with "
            f"{choice('status', table.header('status'))}.",
        )
    status = np.array(
        [_STATUSES.get(w, w and cell) for w, cell in zip(words, cells, strict=True)], TEXT
    )
    claimed = (status == "") | (status == Status.OK)
    status[claimed] = np.where(answered[claimed], Status.OK, Status.NO_GRADE)
    return status


def _reference_columns(table: Table, references: References) -> dict[str, Any]:
    labels, referable = whole_numbers(references.grades), whole_numbers(references.answers)
    # Here `gradable` may be the model's own word, so it takes no row's label away.
    denied = np.array([cell.casefold() in _NO for cell in table.known_text("gradable")])
    ungradable = references.ungradable | (denied & (labels == NO_GRADE) & (referable == UNKNOWN))
    coded = any(map(any, references.codes))
    return {
        "label": labels if "label" in table and (not coded or labels.max() >= 0) else None,
        "referable_label": referable if "referable_label" in table or coded else None,
        "ungradable": ungradable if ungradable.any() else None,
    }


def _tasks(table: Table, graded: Bool[np.ndarray, " n"]) -> tuple[dict[str, TaskColumns], Table]:
    """Each column `T` that has `p_T` or `T_label` beside it, and the table with their roles."""
    tasks = {}
    for task in table.others():
        if task not in (others := list(table.others())) or task.startswith(CLASH_PREFIX):
            continue
        roles = answer, probability, label = [f"task {name}" for name in TaskColumns.headers(task)]
        headers = [find_header(name, others) for name in TaskColumns.headers(task)]
        if not any(headers[1:]):
            continue
        wider = table
        for role, header in zip(roles, headers, strict=True):
            wider = wider.with_role(role, header) if header else wider
        try:
            answers, labels = (whole_numbers(wider.task_labels(role)) for role in (answer, label))
            tasks[OEDEMA if plain(task) == OEDEMA else task] = TaskColumns(
                np.where(graded, answers, UNKNOWN),
                _model_output(wider, probability, wider.numbers, graded & (answers != UNKNOWN)),
                labels if label in wider else None,
            )
        except UserError:
            if all(headers) or plain(task) == OEDEMA:
                raise
            continue  # such as `camera` beside `camera_label`
        table = wider
    return tasks, table


def _model_output(
    table: Table, role: str, read: Callable[[str], list[Any]], graded: Bool[np.ndarray, " n"]
) -> Float[np.ndarray, " n"] | None:
    """A column of values from 0 to 1 that every graded row must fill, if any does."""
    if role not in table:
        return None
    values = np.where(graded, np.array(read(role), float), np.nan)
    if graded.any() and np.isnan(values).all():
        return None
    table.refuse(
        graded & ~((values >= 0) & (values <= 1 + 1e-6)),  # a float32 sum can pass 1
        role,
        "is not a value from 0 to 1, and every graded row needs one. Correct the cell, or remove "
        "the column.",
    )
    return values


def _refuse_repeats(table: Table, predictions: Predictions) -> None:
    """An image in two rows would count twice, or hold two grades."""
    patients = predictions.text("patient")
    seen: dict[str, int] = {}
    faults: list[UserError] = []
    for index, (image, patient) in enumerate(zip(predictions.image, patients, strict=True)):
        first = seen.setdefault(f"{patient_key(patient)}\0{image}", index)
        if image and first != index:
            problem = f"is also in row {table.rows[first]}. Keep one row for each image."
            off = f" If the column does not name images, turn it off with {choice('image', '')}."
            faults.append(table.error(index, "image", problem + off * (not faults)))
    refuse_all(faults)
