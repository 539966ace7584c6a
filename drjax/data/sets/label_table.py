"""Reads a label table: a row for each photograph, or for each patient."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from drjax.data.dicom_tags import with_tags
from drjax.data.examples import OEDEMA, TEST, TRAIN, VALIDATION, Example, LabelledSet
from drjax.data.sets.joining import join_rows, table_row
from drjax.data.sets.task_labels import read_task_labels
from drjax.data.tables import Table, parse_table
from drjax.data.tables.cells import is_missing, plain
from drjax.data.tables.english import CODE, holds_codes, refuse_lone_maculopathy
from drjax.data.tables.faults import read_together
from drjax.data.tables.headers import choice, find_header, holds_predictions
from drjax.data.tables.identity import read_identity, read_sites, settled_roles
from drjax.data.tables.lookalikes import (
    refuse_corrections_alone,
    refuse_outranked_labels,
    refuse_yes_no_as_grades,
)
from drjax.data.tables.references import FALLBACK, REFERENCE_ROLES, References, read_references
from drjax.errors import UserError

_ROLES = ("image", "label")
_OPTIONAL_ROLES = ("patient", "split", "gradable", "referable_label", "eye", "visit", "site")
_SPLIT_WORDS = {
    TRAIN: "train(ing)?",
    VALIDATION: "val(id(ation)?)?|dev|tun(e|ing)",
    TEST: "test(ing)?|holdout",
}


def parse_split(word: str) -> str:
    """One of SPLITS, from a word such as `Val` or `training_set`. Raises ValueError for others."""
    for split, words in _SPLIT_WORDS.items():
        if re.fullmatch(f"({words})(set|data|images)?", plain(word)):
            return split
    raise ValueError(word)


def open_label_table(
    name: str, path: Path, folder: Path, columns: Mapping[str, str], tasks: Mapping[str, str]
) -> LabelledSet:
    """A user's table, joined to the photographs below `folder`. See `open_set`."""

    def joined(table: Table) -> tuple[LabelledSet, list[str]]:
        rows, patient_source = _rows(table, tasks, published=False)
        return join_rows(name, rows, folder, patient_source, tasks), settled_roles(table)

    return with_tags(*parse_table(joined, path, _ROLES, _OPTIONAL_ROLES, columns))


def read_published_table(path: Path, tasks: Mapping[str, str]) -> tuple[list[Example], str]:
    """The rows of a table whose grades are not doubted, and how their patients were known."""
    return parse_table(lambda table: _rows(table, tasks, True), path, _ROLES, _OPTIONAL_ROLES)


def _rows(table: Table, tasks: Mapping[str, str], published: bool) -> tuple[list[Example], str]:
    table, columns = _with_split(table), table.roles.named
    table.refuse_blank_choices(apart_from=REFERENCE_ROLES)
    fallback = columns.get(FALLBACK)
    references, gradable, splits, (identity, patient_source), task_labels = read_together(
        lambda: read_references(table, fallback or ""),
        lambda: table.yes_no("gradable"),
        lambda: table.parse("split", _split_or_blank, "a split. Use train, validation or test"),
        lambda: read_identity(table),
        lambda: _task_labels(table, columns.get(OEDEMA), tasks),
    )
    if not published:
        refuse_yes_no_as_grades(table, "label", references.grades)
        refuse_outranked_labels(table, references)
    if not published and not holds_codes(table, "label"):
        refuse_lone_maculopathy(table, "label")
    if not published and fallback is None:
        _refuse_corrections_alone(table, references)

    images, sites, others = table.text("image"), read_sites(table), other_cells(table)
    judged = [pair != (None, None) for pair in zip(*references[:2], strict=True)]
    table.refuse(
        [has_reference and not image for has_reference, image in zip(judged, images, strict=True)],
        "label" if "label" in table else "referable_label",
        "is a grade, but its row names no image. Fill in the image's file name or ID.",
    )
    rows = []
    for index, (grade, answer, marked, code) in enumerate(zip(*references, strict=True)):
        if not (judged[index] or plain(images[index])):
            continue  # a rule, or a note in the margin
        ungradable = marked or gradable[index] is False
        maculopathy = (
            {} if code.oedema is None or columns.get(OEDEMA) == "" else {OEDEMA: code.oedema}
        )
        row = table_row(
            table.place(index),
            images[index],
            None if ungradable else grade,
            **{role: cells[index] for role, cells in identity.items()},
            split=splits[index] or "",
            referable_label=answer if grade is None and not ungradable else None,
            ungradable=ungradable,
            other=(*others[index], (CODE, str(code))) if any(code) else others[index],
            site=sites[index],
            task_labels={} if ungradable else maculopathy | task_labels[index],
        )
        rows.append(row)
    return rows, patient_source


def other_cells(table: Table) -> list[tuple[tuple[str, str], ...]]:
    """Each row's cells that play no role, with their headers."""
    others = {header: cells.tolist() for header, cells in table.others().items()}
    return [
        tuple((header, cells[index]) for header, cells in others.items())
        for index in range(len(table))
    ]


def _split_or_blank(cell: str) -> str:
    return plain(cell) and parse_split(cell)


def _with_split(table: Table) -> Table:
    """Splits go by many headers, such as `Set` or `Fold`, so they are known by their cells too."""
    if "split" in table or table.was_named("split"):
        return table
    found = [header for header, cells in table.others().items() if _mostly_splits(cells)]
    if len(found) > 1:
        raise UserError(
            f"{table.path}: {' and '.join(map(repr, found))} could each be the split column. "
            f"Choose with {choice('split')}."
        )
    return table.with_role("split", found[0]) if found else table


def _mostly_splits(cells: Iterable[str]) -> bool:
    """Not all, so that a mistyped cell is refused and does not hide its column."""
    counts = Counter(cell for cell in cells if not is_missing(cell))
    words = "|".join(_SPLIT_WORDS.values())
    return (
        2 * sum(n for cell, n in counts.items() if re.fullmatch(words, plain(cell)))
        > counts.total()
    )


def _task_labels(
    table: Table, oedema: str | None, tasks: Mapping[str, str]
) -> list[dict[str, int]]:
    """`oedema` is the header that the user named for this table. An empty one turns it off."""
    if oedema:
        oedema = table.named_header(oedema, OEDEMA)
    if oedema == "":
        rest = read_task_labels(table, {t: header for t, header in tasks.items() if t != OEDEMA})
        return [{task: label for task, label in row.items() if task != OEDEMA} for row in rest]
    return read_task_labels(table, {**tasks, OEDEMA: oedema} if oedema else tasks)


def _refuse_corrections_alone(table: Table, references: References) -> None:
    """The labels may be a column that someone added to a model's grades."""
    graded = "label" in table and not holds_codes(table, "label")
    header = find_header("grade" if graded else "referable", list(table.others()))
    if header is None or not (holds_predictions(table.headers) or table.was_named("label")):
        return
    answered = table.with_role("answer", header)
    try:
        answers = answered.grades("answer") if graded else answered.referrals("answer")
    except UserError:
        return  # it holds something else
    role = "label" if "label" in table else "referable_label"
    given = references.grades if graded else references.answers
    refuse_corrections_alone(table, role, given, answers, header)
