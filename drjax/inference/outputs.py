"""What a model says of a batch, and the one way from there to the predictions table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped, UInt8

from drjax.data.predictions import NO_GRADE, Predictions, TaskColumns, table_name
from drjax.data.tables import TEXT
from drjax.errors import UserError
from drjax.fundus.gradability import Judged
from drjax.inference.trees import flatten, unflatten
from drjax.scoring.notices import with_notices
from drjax.stats.calibration import Array, Calibration
from drjax.stats.decisions import decide
from drjax.status import Status


class TaskAnswers(NamedTuple):
    """A model's outputs for a further task, such as macular oedema.

    Attributes:
        answer: The predicted label, `[n]`.
        probability: The probability that the label is above 0, `[n]`.
    """

    answer: Array
    probability: Array


class Inferred(NamedTuple):
    """A model's outputs. They are JAX arrays from `Model.apply`, and NumPy arrays otherwise.

    Attributes:
        logits: The head's raw outputs, `[n, logits]`. Calibration does not change them.
        cumulative_probs: P(grade > k), `[n, 4]`, or `[n, 1]` for a yes-or-no model.
        p_referable: The probability of referable disease, `[n]`.
        referable: Whether that probability reaches the model's threshold, `[n]`.
        grade: 0 to 4, `[n]`, or -1 throughout for a yes-or-no model.
        tasks: Each further task's answers, by name.
        task_logits: Each further task's logits, by name.
        p_grade: The probability of each grade, `[n, 5]`. A yes-or-no model has none.
        gate: The mean share taken from the first branch, `[n]`, if the fusion has a gate.
        features: The feature vector that the head receives, `[n, features]`.
        stages: If asked for, each branch's feature maps by stage, `[n, height, width, channels]`.
        evidence: If asked for, each branch's evidence for referral, `[n, height, width]`.
    """

    logits: Array
    cumulative_probs: Array
    p_referable: Array
    referable: Array
    grade: Array
    tasks: dict[str, TaskAnswers]
    task_logits: dict[str, Array]
    p_grade: Array | None = None
    gate: Array | None = None
    features: Array | None = None
    stages: Any = None
    evidence: tuple[Array, ...] | None = None

    @classmethod
    def of_columns(cls, columns: Mapping[str, Array]) -> "Inferred":
        """The inverse of `flatten`."""
        tree = unflatten(columns)
        tasks = {name: TaskAnswers(**task) for name, task in tree.pop("tasks", {}).items()}
        if maps := tree.get("evidence"):
            tree["evidence"] = tuple(maps[str(branch)] for branch in range(len(maps)))
        return cls(task_logits=tree.pop("task_logits", {}), tasks=tasks, **tree)


class Embeddings(NamedTuple):
    """Each photograph's name, status and features. A refused photograph's features are NaN.

    Attributes:
        image: Each photograph's name, as in the predictions table, `[n]`.
        status: "ok", or the reason why the photograph was refused, `[n]`.
        features: The feature vector that the model's head receives, in float32, `[n, features]`.
    """

    image: Shaped[np.ndarray, " n"]
    status: Shaped[np.ndarray, " n"]
    features: Float[np.ndarray, "n features"]


class Explanation(NamedTuple):
    """One photograph, with the evidence for referral that the model found in it.

    Attributes:
        status: "ok", or the reason why the photograph was refused.
        photograph: The upright RGB photograph, at most 640 px wide or high. It is None if the
            file could not be read.
        evidence: One map for each branch of the model, of the same size as `photograph`. A
            refused photograph has none.
    """

    status: str
    photograph: UInt8[np.ndarray, "h w 3"] | None
    evidence: tuple[Float[np.ndarray, "h w"], ...]


class Evidence(NamedTuple):
    """A batch's evidence maps, as the backbones give them. A refused row's means nothing."""

    cells: tuple[Float[np.ndarray, "n h w"], ...]  # over the crop, for each branch
    box: Float[np.ndarray, "n 4"]  # the crop's left, top, width and height, as shares of the frame


def concatenate(batches: Sequence[Inferred]) -> Inferred:
    flat = list(map(flatten, batches))
    return Inferred.of_columns({name: np.concatenate([b[name] for b in flat]) for name in flat[0]})


def calibrated(inferred: Inferred, calibration: Calibration | None) -> Inferred:
    """The answers under a calibration, given those without one. It serves NumPy and JAX."""
    decision = decide(inferred.cumulative_probs, inferred.grade, calibration)._asdict()
    return inferred._replace(**{k: column for k, column in decision.items() if column is not None})


def settled(judged: Sequence[Judged], inferred: Inferred) -> list[str]:
    """Each photograph's status, given the grader's calibrated answers."""
    rows = zip(judged, inferred.p_referable.tolist(), inferred.referable.tolist(), strict=True)
    return [row.settled(p_referable, referable) for row, p_referable, referable in rows]


def as_predictions(
    names: Sequence[str], judged: Sequence[Judged], inferred: Inferred
) -> Predictions:
    """The table's rows. A refused one is referred, and holds no number that could clear it."""
    image, status, graded = _rows(names, judged, inferred)
    quality = [row.quality for row in judged]
    rows = Predictions(
        image=image,
        status=status,
        grade=_where(graded, inferred.grade, NO_GRADE),
        referable=_where(graded, inferred.referable, True),
        p_referable=_where(graded, inferred.p_referable, np.nan),
        p_grade=None if inferred.p_grade is None else _where(graded, inferred.p_grade, np.nan),
        tasks={
            task: TaskColumns(_where(graded, answer, NO_GRADE), _where(graded, p, np.nan), None)
            for task, (answer, p) in inferred.tasks.items()
        },
        quality=None if set(quality) == {None} else np.array(quality, float),
    )
    return with_notices(rows)


def as_embeddings(names: Sequence[str], judged: Sequence[Judged], inferred: Inferred) -> Embeddings:
    image, status, graded = _rows(names, judged, inferred)
    return Embeddings(image, status, _where(graded, inferred.features, np.nan))


def _rows(
    names: Sequence[str], judged: Sequence[Judged], inferred: Inferred
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    status = np.array(list(map(str, settled(judged, inferred))), TEXT)
    graded = status == Status.OK.value
    logits = [inferred.logits, *inferred.task_logits.values()]
    if not all(np.isfinite(np.asarray(head)[graded]).all() for head in logits):
        raise UserError(
            "The model's outputs are not finite (they hold NaN or infinity), so it cannot grade. "
            "Its training may have diverged. Train it again, or use another model."
        )
    return np.array(list(map(table_name, names)), TEXT), status, graded


def _where(graded: np.ndarray, column: Array, refused: float) -> np.ndarray:
    return np.where(graded.reshape(-1, *[1] * (column.ndim - 1)), column, refused)
