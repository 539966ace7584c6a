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

# What each column of the file means. TASK stands for the name of a further task.
ANSWER_COLUMNS = {
    "image": (
        "The photograph's name. `predict` gives its path below the folder that you named, or the "
        "file's name if you named the file itself. If two rows would share a name, every row has "
        "its path as you gave it. In a table to be scored, a name may appear once for each "
        "patient."
    ),
    "status": (
        "It is `ok`, or the [reason](reference/statuses.md) why the photograph has no grade. In "
        "such a row the grade, the probabilities and `referable` are empty. Scoring counts the "
        "row as refused."
    ),
    "grade": (
        "The predicted grade, from 0 (no retinopathy) to 4 (proliferative). It is empty for a "
        "model that answers only yes or no. Otherwise, scoring counts a row without a grade as "
        "refused."
    ),
    "referable": (
        "It is 1 if `p_referable` reaches the model's threshold, and otherwise 0. The shipped "
        "model's [threshold](model_card.md#the-threshold-and-the-grades) is low, so it refers some "
        "eyes of grade 0 or 1. [Calibrating](calibrating.md) can move the threshold, and you can "
        "set it for one job. If a table to be scored lacks this column, a grade of 2 or more is "
        "referred."
    ),
    "p_referable": (
        "The probability of referable disease, which is a grade of 2 or more. Scoring needs it "
        "for the AUC and the calibration metrics."
    ),
    "p_grade0, p_grade1, p_grade2, p_grade3, p_grade4": (
        "The probability of each grade. The five add up to 1. The grade need not be the most "
        "likely one: an ordinal head takes their median, and a model with cutpoints, such as the "
        "shipped one, compares their mean with those. A yes-or-no model has none of these columns."
    ),
    "TASK, p_TASK": (
        "For each further task of the model, its answer and the probability of an answer above 0, "
        "as in `oedema` and `p_oedema`. `referable` still speaks of retinopathy alone."
    ),
    "quality": (
        "The photograph's quality, from 0 to 1. A [poor photograph](gradability.md) is refused, "
        "unless disease is plain in it. In that case it keeps its grade and is referred. A model "
        "whose views are smaller than 224 px has no such column."
    ),
    "notice": (
        'The words "For research only. No diagnosis." They stand in every row, because rows get '
        "copied on their own. A further sentence follows in a row whose referral does not follow "
        "its grade, and in a row that has macular oedema and is not referred."
    ),
}
REFERENCE_COLUMNS = {
    "label": (
        "The true grade, from 0 to 4. Scoring leaves out the rows that have no reference, and "
        "counts them."
    ),
    "referable_label": (
        "Whether there truly is referable disease, as yes or no. It is the reference of a row "
        "that has no `label`."
    ),
    "TASK_label": "The true answer to a further task, as in `oedema_label`.",
    "gradable": (
        "A 0 marks a row without a reference as ungradable to the human grader, as the label "
        "`ungradable` does."
    ),
    "patient": (
        "The patient's ID. Without this column, drjax looks for [patients in the files' "
        "names](tables.md)."
    ),
    "eye, visit": (
        "Which eye the photograph shows, and the visit at which it was taken. They are used when "
        "eyes or patients are scored."
    ),
    "site": "Where the photograph was taken. A table of several sites is also scored by site.",
}


class TaskColumns(NamedTuple):
    """The columns `TASK`, `p_TASK` and `TASK_label` of a further task. Each may be None."""

    answer: Int[np.ndarray, " n"] | None = None
    """The predicted answer, or -1 where there is none."""
    probability: Float[np.ndarray, " n"] | None = None
    """The probability of a label above 0."""
    label: Int[np.ndarray, " n"] | None = None
    """The true answer, or -1 where there is none."""

    @staticmethod
    def headers(task: str) -> tuple[str, str, str]:
        return task, f"p_{task}", f"{task}_label"

    def select(self, rows: Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]) -> "TaskColumns":
        return TaskColumns(*(None if column is None else column[rows] for column in self))


@dataclasses.dataclass(frozen=True)
class Predictions:
    """A predictions table in memory, as NumPy arrays with one entry for each image.

    A column that the table lacks is None. Where `status` is not "ok", there is no grade and
    no probability. `referred` gives every row's referral, even without `referable`, and is true for
    such a row. docs/reference/formats.md explains the columns in full.
    """

    image: Shaped[np.ndarray, " n"]
    """Each photograph's name."""
    status: Shaped[np.ndarray, " n"]
    """It is "ok", or the reason why the photograph has no grade."""
    grade: Int[np.ndarray, " n"]
    """The grade from 0 to 4. It is -1 for a refused photograph, and throughout for a grader who
    says only yes or no."""
    referable: Bool[np.ndarray, " n"] | None = None
    """Whether the photograph is referred. A model refers every photograph that it refuses."""
    p_referable: Float[np.ndarray, " n"] | None = None
    """The probability of referable disease. It is NaN for a refused photograph."""
    p_grade: Float[np.ndarray, "n 5"] | None = None
    """The probability of each grade, shaped `[n, 5]`."""
    label: Int[np.ndarray, " n"] | None = None
    """The true grade, or -1 where it is unknown."""
    patient: Shaped[np.ndarray, " n"] | None = None
    """The patient's ID, which is empty where it is unknown."""
    referable_label: Int[np.ndarray, " n"] | None = None
    """The true referral as 1 or 0, or -1 where it is unknown. It counts where there is no
    `label`."""
    ungradable: Bool[np.ndarray, " n"] | None = None
    """Whether the human grader could not grade the photograph, which then has no reference."""
    eye: Shaped[np.ndarray, " n"] | None = None
    """Which eye the photograph shows."""
    visit: Shaped[np.ndarray, " n"] | None = None
    """The visit at which it was taken."""
    other: Mapping[str, Shaped[np.ndarray, " n"]] | None = None
    """The table's other columns, by header."""
    notice: Shaped[np.ndarray, " n"] | None = None
    """The reminder that the results are for research only, with the reason for any referral that
    does not follow the grade."""
    site: Shaped[np.ndarray, " n"] | None = None
    """Where the photograph was taken, which is empty where it is unknown."""
    tasks: Mapping[str, TaskColumns] = dataclasses.field(default_factory=dict)
    """Each further task's `answer`, `probability` and `label`, by the task's name."""
    patient_source: str = ""
    """How the patients were known, in words, if the table was read from a file that names them."""
    quality: Float[np.ndarray, " n"] | None = None
    """The photograph's quality from 0 to 1, or NaN where its file was not read."""

    def __post_init__(self) -> None:
        columns = {**(self.other or {}), **self.columns(), **self.task_columns()}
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
        columns = {name: column[rows] for name, column in self.columns().items()}
        other = self.other and {header: column[rows] for header, column in self.other.items()}
        tasks = {task: found.select(rows) for task, found in self.tasks.items()}
        return dataclasses.replace(self, **columns, other=other, tasks=tasks)

    def row(self, index: int) -> dict[str, Any]:
        columns = self.task_columns() | self.columns()
        return {name: column[index] for name, column in columns.items()}

    def task_columns(self) -> dict[str, np.ndarray]:
        """The further tasks' columns, by header."""
        return {
            header: column
            for task, columns in self.tasks.items()
            for header, column in zip(TaskColumns.headers(task), columns, strict=True)
            if column is not None
        }

    def columns(self) -> dict[str, Any]:
        """The columns that the table has, by name, apart from `other` and `tasks`."""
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
