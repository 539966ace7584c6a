"""A predictions table in memory: equally long columns, with one row for every image."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from drjax.data.examples import NO_GRADE, Example
from drjax.data.tables.cells import TEXT
from drjax.data.tables.identity import IDENTITY
from drjax.data.tables.references import REFERENCE_ROLES
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.status import Status

GRADE_PROBABILITIES = tuple(f"p_grade{grade}" for grade in range(NUM_GRADES))
UNKNOWN = -1  # in `referable_label`, and in a task's answers and labels
ROLES = (
    *("image", "status", "grade", "referable", "p_referable", *GRADE_PROBABILITIES),
    *(*REFERENCE_ROLES, "gradable", *IDENTITY, "site"),
)


class TaskColumns(NamedTuple):
    """The columns `T`, `p_T` and `T_label` of a further task `T`. Each may be absent."""

    answer: Int[np.ndarray, " n"] | None = None  # UNKNOWN where there is none
    probability: Float[np.ndarray, " n"] | None = None  # of a label above 0
    label: Int[np.ndarray, " n"] | None = None  # UNKNOWN where there is none

    @staticmethod
    def headers(task: str) -> tuple[str, str, str]:
        return task, f"p_{task}", f"{task}_label"

    def select(self, rows: Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]) -> "TaskColumns":
        return TaskColumns(*(None if column is None else column[rows] for column in self))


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
    site: Shaped[np.ndarray, " n"] | None = None  # "" where unknown
    tasks: Mapping[str, TaskColumns] = dataclasses.field(default_factory=dict)
    patient_source: str = ""  # in words, if the table was read from a file that names patients
    quality: Float[np.ndarray, " n"] | None = None  # from 0 to 1; NaN where the file was not read

    def __post_init__(self) -> None:
        columns = {**(self.other or {}), **self._columns(), **self.task_columns()}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"the columns of predictions differ in length: {lengths}")

    def __len__(self) -> int:
        return len(self.image)

    @property
    def graded(self) -> Bool[np.ndarray, " n"]:
        return np.asarray(self.status, TEXT) == Status.OK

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
        """A column of `IDENTITY`, or the site; blank if there is none."""
        column = getattr(self, role)
        return [""] * len(self) if column is None else list(map(str, column.tolist()))

    def select(self, rows: Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]) -> "Predictions":
        """The rows that a mask or an array of indices picks."""
        columns = {name: column[rows] for name, column in self._columns().items()}
        other = self.other and {header: column[rows] for header, column in self.other.items()}
        tasks = {task: found.select(rows) for task, found in self.tasks.items()}
        return dataclasses.replace(self, **columns, other=other, tasks=tasks)

    def row(self, index: int) -> dict[str, Any]:
        columns = self.task_columns() | self._columns()
        return {name: column[index] for name, column in columns.items()}

    def task_columns(self) -> dict[str, np.ndarray]:
        """The further tasks' columns, by header."""
        return {
            header: column
            for task, columns in self.tasks.items()
            for header, column in zip(TaskColumns.headers(task), columns, strict=True)
            if column is not None
        }

    def _columns(self) -> dict[str, Any]:
        return {
            name: column
            for name, column in vars(self).items()
            if column is not None and name not in ("other", "tasks", "patient_source")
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
    """Adds all that the label table says of each row.

    A column that it never fills stays out, and so do the labels of a task that has no answers.
    """

    def text(cells: list[str]) -> Any:
        return np.array(cells, TEXT) if any(cells) else None

    def task_labels(task: str) -> Any:
        found = whole_numbers([example.task_labels.get(task) for example in examples])
        return found if (found != UNKNOWN).any() else None

    labels = np.array([example.label for example in examples], np.int32)
    ungradable = np.array([example.ungradable for example in examples])
    answered = any(example.referable_label is not None for example in examples)
    cells = [dict(example.other) for example in examples]
    headers = dict.fromkeys(header for row in cells for header in row)
    return dataclasses.replace(
        predictions,
        label=labels if (labels != NO_GRADE).any() else None,
        referable_label=whole_numbers([example.diseased for example in examples])
        if answered
        else None,
        ungradable=ungradable if ungradable.any() else None,
        **{role: text([getattr(example, role) for example in examples]) for role in IDENTITY},
        site=text([example.site for example in examples]),
        tasks={
            task: columns._replace(label=task_labels(task))
            for task, columns in predictions.tasks.items()
        },
        other={h: np.array([row.get(h, "") for row in cells], TEXT) for h in headers},
    )


def whole_numbers(values: Sequence[int | None]) -> Int[np.ndarray, " n"]:
    """Grades, labels, or yes and no as 1 and 0. None becomes -1, which is NO_GRADE and UNKNOWN."""
    return np.array([UNKNOWN if value is None else value for value in values], int)
