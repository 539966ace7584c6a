"""Writes a predictions table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drjax.data.examples import NO_GRADE
from drjax.data.predictions.columns import (
    GRADE_PROBABILITIES,
    ROLES,
    UNKNOWN,
    Predictions,
    TaskColumns,
)
from drjax.data.tables import write_table
from drjax.data.tables.headers import answers_to, find_header, header_key
from drjax.data.tables.identity import IDENTITY

CLASH_PREFIX = "given_"  # for a user's column that could be taken for one of the table's own


def write_predictions(path: Path, predictions: Predictions) -> None:
    write_table(path, _table_columns(predictions))


def _table_columns(batch: Predictions) -> dict[str, Any]:
    def shown(column: np.ndarray, known: np.ndarray) -> Iterator[Any]:
        return (value if keep else None for value, keep in zip(column, known, strict=True))

    outputs: dict[str, np.ndarray] = {"referable": batch.referred}
    if batch.p_referable is not None:
        outputs["p_referable"] = batch.p_referable
    if batch.p_grade is not None:
        outputs.update(zip(GRADE_PROBABILITIES, batch.p_grade.T, strict=True))
    columns: dict[str, Any] = {"image": batch.image, "status": batch.status}
    columns["grade"] = shown(batch.grade, batch.graded & (batch.grade != NO_GRADE))
    columns.update({name: shown(column, batch.graded) for name, column in outputs.items()})
    for task, (answer, probability, label) in batch.tasks.items():
        answer_header, probability_header, label_header = TaskColumns.headers(task)
        if answer is not None:
            columns[answer_header] = shown(answer, batch.graded & (answer != UNKNOWN))
        if probability is not None:
            columns[probability_header] = shown(probability, batch.graded)
        if label is not None:
            columns[label_header] = shown(label, label != UNKNOWN)
    if batch.quality is not None:
        columns["quality"] = shown(batch.quality, ~np.isnan(batch.quality))
    if batch.label is not None:
        columns["label"] = shown(batch.label, batch.label != NO_GRADE)
    if batch.referable_label is not None:
        columns["referable_label"] = shown(batch.reference, batch.referenced)
    if batch.ungradable is not None:
        columns["gradable"] = shown(~batch.ungradable, batch.ungradable | batch.referenced)
    identity = {role: getattr(batch, role) for role in (*IDENTITY, "site")}
    columns |= {role: cells for role, cells in identity.items() if cells is not None}
    last = {} if batch.notice is None else {"notice": batch.notice}
    ours = {header_key(header) for task in batch.tasks for header in TaskColumns.headers(task)}
    roles = [role for role in ROLES if role != "site" or batch.site is None]
    others = batch.other or {}
    for header, cells in others.items():
        if header == "site" and batch.site is not None and np.array_equal(cells, batch.site):
            continue
        # The reader must not take a user's column for one of a role, or for a task's answers.
        misread = header_key(header) in ours or any(answers_to(role, header) for role in roles)
        misread |= any(find_header(name, list(others)) for name in TaskColumns.headers(header)[1:])
        header = CLASH_PREFIX + header if misread else header
        while header in columns | last:
            header = CLASH_PREFIX + header
        columns[header] = cells
    return columns | last
