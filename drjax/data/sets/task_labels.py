"""The labels of further tasks, such as macular oedema, from a label table's other columns."""

import contextlib
from collections.abc import Mapping

from drjax.data.examples import OEDEMA
from drjax.data.tables import Table
from drjax.data.tables.cells import parse_whole
from drjax.data.tables.headers import choice, find_header, is_headed
from drjax.errors import UserError

_OEDEMA_HEADERS = "(adjudicated|true)?((diabetic)?(macular)?o?edema|dm[eo]|csm[eo])(label|present)?"
# IDRiD's scale: 1 is exudates anywhere, and 2 is exudates within a disc's diameter of the fovea.
_RISK_HEADERS = "riskofmacularo?edema"


def read_task_labels(table: Table, tasks: Mapping[str, str]) -> list[dict[str, int]]:
    """Each row's labels by task, without those that it lacks.

    Args:
        table: A label table.
        tasks: Each task's header, or "" for a column of the task's own name. A table without that
            column has no labels for the task. Oedema is read even if it is not asked for, and is
            then left out if its column is unclear.
    """
    columns = {task: _column(table, task, header) for task, header in tasks.items()}
    if OEDEMA not in tasks:
        with contextlib.suppress(UserError):
            columns[OEDEMA] = _column(table, OEDEMA, "")
    return [
        {task: label for task, labels in columns.items() if (label := labels[row]) is not None}
        for row in range(len(table))
    ]


def _column(table: Table, task: str, named: str) -> list[int | None]:
    header = find_header(named, table.headers) if named else _usual_header(table, task)
    if header is None:
        return [None] * len(table)
    table = table.with_role(role := f"task {task}", header)
    if task == OEDEMA and is_headed(_RISK_HEADERS, header):
        return table.parse(role, lambda cell: int(parse_whole(cell, 3) == 2), "a risk from 0 to 2")
    return table.task_labels(role)


def _usual_header(table: Table, task: str) -> str | None:
    others = [header for header in table.others() if header not in table.of_both_eyes]
    # Beside `p_oedema`, the column `oedema` is a model's answer.
    answer = find_header(task, others) if find_header(f"p_{task}", others) else None
    others = [header for header in others if header != answer]
    if own := find_header(f"{task}_label", others) or find_header(task, others):
        return own
    pattern = f"{_OEDEMA_HEADERS}|{_RISK_HEADERS}" if task == OEDEMA else ""
    found = [header for header in others if is_headed(pattern, header)]
    if len(found) > 1:
        raise UserError(
            f"{table.path}: {' and '.join(map(repr, found))} could each be the {task} column. "
            f"Choose with {choice(task)}."
        )
    return found[0] if found else None
