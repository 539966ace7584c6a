"""The predictions table: one row for every image, graded or not."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from drjax.data.examples import NO_GRADE, Example
from drjax.data.tables import TEXT, Table, read_table, table_writer
from drjax.data.tables.headers import answers_to, patient_key, plain
from drjax.data.tables.references import REFERENCE_ROLES, read_references
from drjax.fundus.quality import OK
from drjax.grades import NUM_GRADES, REFERABLE_GRADE

GRADE_PROBABILITIES = tuple(f"p_grade{grade}" for grade in range(NUM_GRADES))
IDENTITY = ("patient", "eye", "visit")
UNKNOWN = -1  # in `referable_label`
CLASH_PREFIX = "given_"  # for a user's column that could be taken for one of the table's own
_NO = ("0", "0.0", "no", "n", "false")
_ROLES = (
    *("image", "status", "grade", "referable", "p_referable", *GRADE_PROBABILITIES),
    *(*REFERENCE_ROLES, "gradable", *IDENTITY),
)


@dataclasses.dataclass(frozen=True)
class Predictions:
    """Equally long columns. Where `status` is not `ok`, the model's columns mean nothing."""

    image: Shaped[np.ndarray, " n"]
    status: Shaped[np.ndarray, " n"]
    grade: Int[np.ndarray, " n"]  # NO_GRADE throughout for a grader who says only yes or no
    referable: Bool[np.ndarray, " n"] | None = None
    p_referable: Float[np.ndarray, " n"] | None = None
    p_grade: Float[np.ndarray, "n 5"] | None = None
    label: Int[np.ndarray, " n"] | None = None  # NO_GRADE where unknown
    patient: Shaped[np.ndarray, " n"] | None = None  # "" where unknown
    referable_label: Int[np.ndarray, " n"] | None = None  # 1, 0 or UNKNOWN; counts without a label
    ungradable: Bool[np.ndarray, " n"] | None = None  # to the human grader, so without a reference
    eye: Shaped[np.ndarray, " n"] | None = None
    visit: Shaped[np.ndarray, " n"] | None = None
    other: Mapping[str, Shaped[np.ndarray, " n"]] | None = None  # the user's columns, by header
    notice: Shaped[np.ndarray, " n"] | None = None  # in each row, since rows get copied alone

    def __post_init__(self) -> None:
        columns = {**(self.other or {}), **self._columns()}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"the columns of predictions differ in length: {lengths}")

    def __len__(self) -> int:
        return len(self.image)

    @property
    def graded(self) -> Bool[np.ndarray, " n"]:
        return np.asarray(self.status, TEXT) == OK

    @property
    def referred(self) -> Bool[np.ndarray, " n"]:
        """The referral decision. A refused image is referred, since someone must look at it."""
        decided = self.grade >= REFERABLE_GRADE if self.referable is None else self.referable
        return decided.astype(bool) | ~self.graded

    @property
    def labels(self) -> Int[np.ndarray, " n"]:
        return np.full(len(self), NO_GRADE) if self.label is None else self.label

    @property
    def reference(self) -> Int[np.ndarray, " n"]:
        """1 for referable disease, 0 for none, or UNKNOWN. A label outranks a yes or no."""
        answers = UNKNOWN if self.referable_label is None else self.referable_label
        return np.where(self.labels == NO_GRADE, answers, self.labels >= REFERABLE_GRADE)

    @property
    def referenced(self) -> Bool[np.ndarray, " n"]:
        return self.reference != UNKNOWN

    @property
    def diseased(self) -> Bool[np.ndarray, " n"]:
        return self.reference == 1

    @property
    def marked_ungradable(self) -> Bool[np.ndarray, " n"]:
        return np.zeros(len(self), bool) if self.ungradable is None else self.ungradable

    @property
    def on_five_grades(self) -> bool:
        """Whether every reference and every prediction is a grade, as kappa needs."""
        yes_or_no = self.referenced & (self.labels == NO_GRADE)
        yes_or_no |= self.graded & (self.grade == NO_GRADE)
        return self.label is not None and not yes_or_no.any()

    def text(self, role: str) -> list[str]:
        """A column of `IDENTITY`, blank if there is none."""
        column = getattr(self, role)
        return [""] * len(self) if column is None else list(map(str, column.tolist()))

    def select(self, rows: Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]) -> "Predictions":
        """The rows that a mask or an array of indices picks."""
        columns = {name: column[rows] for name, column in self._columns().items()}
        other = self.other and {header: column[rows] for header, column in self.other.items()}
        return Predictions(**columns, other=other)

    def row(self, index: int) -> dict[str, Any]:
        return {name: column[index] for name, column in self._columns().items()}

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            k: column for k, column in vars(self).items() if column is not None and k != "other"
        }


def table_name(name: str) -> str:
    """A file's name may hold bytes that are not text."""
    return name.encode(errors="backslashreplace").decode()


def of_examples(examples: Sequence[Example]) -> Predictions:
    """The label table's rows, as yet without a grade."""
    names = np.array([table_name(example.image) for example in examples], TEXT)
    rows = Predictions(names, np.full(len(names), "", TEXT), np.full(len(names), NO_GRADE))
    return with_examples(rows, examples)


def with_examples(predictions: Predictions, examples: Sequence[Example]) -> Predictions:
    """Adds all that the label table says of each row. A column that it never fills stays out."""

    def text(cells: list[str]) -> Any:
        return np.array(cells, TEXT) if any(cells) else None

    labels = np.array([example.label for example in examples], np.int32)
    ungradable = np.array([example.ungradable for example in examples])
    answered = any(example.referable_label is not None for example in examples)
    cells = [dict(example.other) for example in examples]
    headers = dict.fromkeys(header for row in cells for header in row)
    return dataclasses.replace(
        predictions,
        label=labels if (labels != NO_GRADE).any() else None,
        referable_label=_answers([example.diseased for example in examples]) if answered else None,
        ungradable=ungradable if ungradable.any() else None,
        **{role: text([getattr(example, role) for example in examples]) for role in IDENTITY},
        other={h: np.array([row.get(h, "") for row in cells], TEXT) for h in headers},
    )


def write_predictions(path: Path, predictions: Predictions) -> None:
    with predictions_writer(path) as write:
        write(predictions)


@contextlib.contextmanager
def predictions_writer(path: Path) -> Iterator[Callable[[Predictions], None]]:
    """Yields a function that appends a batch. The file appears when the block ends well.

    The first batch sets the columns.
    """
    with contextlib.ExitStack() as stack:
        headers: list[str] = []
        write_row: Callable[[Any], None]

        def write(batch: Predictions) -> None:
            nonlocal write_row
            columns = _table_columns(batch)
            if not headers:
                headers.extend(columns)
                write_row = stack.enter_context(table_writer(path, headers))
            if list(columns) != headers:
                raise ValueError(f"a batch has the columns {list(columns)}, after {headers}")
            for row in zip(*columns.values(), strict=True):
                write_row(row)

        yield write
        if not headers:
            write(Predictions(np.empty(0, TEXT), np.empty(0, TEXT), np.empty(0, int)))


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
    if batch.label is not None:
        columns["label"] = shown(batch.label, batch.label != NO_GRADE)
    if batch.referable_label is not None:
        columns["referable_label"] = shown(batch.reference, batch.referenced)
    if batch.ungradable is not None:
        columns["gradable"] = shown(~batch.ungradable, batch.ungradable | batch.referenced)
    columns |= {role: getattr(batch, role) for role in IDENTITY if getattr(batch, role) is not None}
    last = {} if batch.notice is None else {"notice": batch.notice}
    for header, cells in (batch.other or {}).items():
        while header in columns | last or any(answers_to(role, header) for role in _ROLES):
            header = CLASH_PREFIX + header
        columns[header] = cells
    return columns | last


def read_predictions(
    path: Path | str,
    columns: Mapping[str, str] | None = None,
    *,
    need_labels: bool = False,
    named_for_another: bool = False,
) -> Predictions:
    """Reads anyone's predictions.

    Only `grade` or `referable` must be there, and `label` or `referable_label` if `need_labels`.
    """
    required = ["label", "grade"] if need_labels else ["grade"]
    optional = [role for role in _ROLES if role not in required]
    table = read_table(path, required, optional, columns, named_for_another=named_for_another)

    grade = _grades(table.grades("grade") if "grade" in table else [None] * len(table))
    answered = grade != NO_GRADE
    if "referable" in table and not answered.any():
        answered = _answers(table.referrals("referable")) != UNKNOWN
    status = np.array(table.known_text("status"), TEXT)
    claimed = np.array([not cell or plain(cell) == OK for cell in status])
    status[claimed] = np.where(answered[claimed], OK, "no grade")
    graded = status == OK
    referable = _model_output(table, "referable", table.referrals, graded)
    p_grade = [_model_output(table, role, table.numbers, graded) for role in GRADE_PROBABILITIES]
    found = [column for column in p_grade if column is not None]

    predictions = Predictions(
        image=np.array(table.text("image") if "image" in table else [""] * len(table), TEXT),
        status=status,
        grade=np.where(graded, grade, NO_GRADE),
        referable=None if referable is None else referable == 1,
        p_referable=_model_output(table, "p_referable", table.numbers, graded),
        p_grade=np.stack(found, axis=1) if len(found) == NUM_GRADES else None,
        **_references(table),
        **read_identity(table),
        other=table.others(),
    )
    _refuse_repeats(table, predictions)
    return predictions


def read_identity(table: Table) -> dict[str, Any]:
    """The columns of `IDENTITY` that the table has."""
    return {
        role: np.array(table.eyes() if role == "eye" else table.known_text(role), TEXT)
        for role in IDENTITY
        if role in table
    }


def _references(table: Table) -> dict[str, Any]:
    grades, answers, marked = read_references(table)
    labels, referable = _grades(grades), _answers(answers)
    # Here `gradable` may be the model's own word, so it takes no row's label away.
    denied = np.array([cell.casefold() in _NO for cell in table.known_text("gradable")])
    ungradable = np.array(marked) | (denied & (labels == NO_GRADE) & (referable == UNKNOWN))
    return {
        "label": labels if "label" in table else None,
        "referable_label": referable if "referable_label" in table else None,
        "ungradable": ungradable if ungradable.any() else None,
    }


def _grades(grades: Sequence[int | None]) -> Int[np.ndarray, " n"]:
    return np.array([NO_GRADE if grade is None else grade for grade in grades])


def _answers(answers: Sequence[bool | None]) -> Int[np.ndarray, " n"]:
    return np.array([UNKNOWN if answer is None else answer for answer in answers], np.int8)


def _model_output(
    table: Table, role: str, read: Callable[[str], list[Any]], graded: Bool[np.ndarray, " n"]
) -> Float[np.ndarray, " n"] | None:
    """A column of values from 0 to 1 that every graded row must fill, if any does."""
    if role not in table:
        return None
    values = np.where(graded, np.array(read(role), float), np.nan)
    if graded.any() and np.isnan(values).all():
        return None
    wrong = graded & ~((values >= 0) & (values <= 1 + 1e-6))  # a float32 sum can pass 1
    if wrong.any():
        raise table.error(
            int(wrong.argmax()),
            role,
            "is not from 0 to 1, though the row has a grade. Mend the cell, or drop the column.",
        )
    return values


def _refuse_repeats(table: Table, predictions: Predictions) -> None:
    """An image in two rows would count twice, or hold two grades."""
    patients = predictions.text("patient")
    seen: dict[str, int] = {}
    for index, (image, patient) in enumerate(zip(predictions.image, patients, strict=True)):
        first = seen.setdefault(f"{patient_key(patient)}\0{image}", index)
        if image and first != index:
            raise table.error(
                index,
                "image",
                f"is also in row {table.rows[first]}. Keep one row for each image. If the column "
                "does not name images, turn it off with --image_column=",
            )
