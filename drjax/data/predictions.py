"""The predictions table: one row for every image, graded or not."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from drjax.data.table_headers import patient_key, plain
from drjax.data.tables import MISSING, TEXT, Table, read_table, table_writer
from drjax.fundus.quality import OK
from drjax.grades import NUM_GRADES, REFERABLE_GRADE

NO_GRADE = -1  # the grade of a refused image, and the label of an unlabelled one
GRADE_PROBABILITIES = tuple(f"p_grade{grade}" for grade in range(NUM_GRADES))


@dataclasses.dataclass(frozen=True)
class Predictions:
    """Equally long columns. Where `status` is not `ok`, the model's columns mean nothing."""

    image: Shaped[np.ndarray, " n"]
    status: Shaped[np.ndarray, " n"]
    grade: Int[np.ndarray, " n"]
    referable: Bool[np.ndarray, " n"] | None = None
    p_referable: Float[np.ndarray, " n"] | None = None
    p_grade: Float[np.ndarray, "n 5"] | None = None
    label: Int[np.ndarray, " n"] | None = None  # NO_GRADE where unknown
    patient: Shaped[np.ndarray, " n"] | None = None  # "" where unknown

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self._columns().items()}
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

    def select(self, rows: Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]) -> "Predictions":
        """The rows that a mask or an array of indices picks."""
        return Predictions(**{name: column[rows] for name, column in self._columns().items()})

    def row(self, index: int) -> dict[str, Any]:
        return {name: column[index] for name, column in self._columns().items()}

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in vars(self).items() if column is not None}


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

    outputs: dict[str, np.ndarray] = {"grade": batch.grade, "referable": batch.referred}
    if batch.p_referable is not None:
        outputs["p_referable"] = batch.p_referable
    if batch.p_grade is not None:
        outputs.update(zip(GRADE_PROBABILITIES, batch.p_grade.T, strict=True))
    columns: dict[str, Any] = {"image": batch.image, "status": batch.status}
    columns.update({name: shown(column, batch.graded) for name, column in outputs.items()})
    if batch.label is not None:
        columns["label"] = shown(batch.label, batch.label != NO_GRADE)
    if batch.patient is not None:
        columns["patient"] = batch.patient
    return columns


def read_predictions(
    path: Path | str, columns: Mapping[str, str] | None = None, *, need_labels: bool = False
) -> Predictions:
    """Reads anyone's predictions. Only `grade` must be there, and `label` if `need_labels`."""
    required = ["label", "grade"] if need_labels else ["grade"]
    roles = ["label", "image", "patient", "status", "referable", "p_referable"]
    optional = [role for role in (*roles, *GRADE_PROBABILITIES) if role not in required]
    table = read_table(path, required, optional, columns)

    grade = _grades(table, "grade")
    status = _identifiers(table, "status")
    claimed = np.array([not cell or plain(cell) == OK for cell in status])
    status[claimed] = np.where(grade[claimed] == NO_GRADE, "no grade", OK)
    graded = status == OK
    referable = _model_output(table, "referable", table.yes_no, graded)
    p_grade = [_model_output(table, role, table.numbers, graded) for role in GRADE_PROBABILITIES]
    found = [column for column in p_grade if column is not None]

    predictions = Predictions(
        image=np.array(table.text("image") if "image" in table else [""] * len(table), TEXT),
        status=status,
        grade=np.where(graded, grade, NO_GRADE),
        referable=None if referable is None else referable == 1,
        p_referable=_model_output(table, "p_referable", table.numbers, graded),
        p_grade=np.stack(found, axis=1) if len(found) == NUM_GRADES else None,
        label=_grades(table, "label") if "label" in table else None,
        patient=_identifiers(table, "patient") if "patient" in table else None,
    )
    _refuse_repeats(table, predictions)
    return predictions


def _grades(table: Table, role: str) -> Int[np.ndarray, " n"]:
    return np.array([NO_GRADE if grade is None else grade for grade in table.grades(role)])


def _identifiers(table: Table, role: str) -> Shaped[np.ndarray, " n"]:
    cells = table.text(role) if role in table else [""] * len(table)
    return np.array(["" if cell.casefold() in MISSING else cell for cell in cells], TEXT)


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
    patients = predictions.patient if predictions.patient is not None else [""] * len(table)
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
