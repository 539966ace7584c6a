"""Scores labels and predictions that are arrays in memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drjax.data.examples import NO_GRADE
from drjax.data.predictions import Predictions
from drjax.data.tables import TEXT
from drjax.scoring.results import Score
from drjax.scoring.score import score_table
from drjax.stats import checks
from drjax.stats.resampling import Patients
from drjax.status import Status


def score_arrays(
    labels: ArrayLike,
    predictions: ArrayLike,
    p_referable: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    *,
    replicates: int = 5000,
) -> Score:
    """Computes kappa, sensitivity, AUC and the other metrics of `drjax score`, with 95% intervals.

    Args:
        labels: The true label of each image: grades from 0 to 4, or booleans for referable disease.
        predictions: The grader's answers: grades from 0 to 4, of which 2 and above are referred,
            or booleans that say whether each image is referred.
        p_referable: Each image's predicted probability of referable disease. If it is given, the
            result also has the AUC and the calibration metrics.
        patients: Each image's patient ID, with None or "" where it is unknown. For unknown
            patients the intervals are widened, in case two images are of one person.
        replicates: How many bootstrap replicates to draw.

    Returns:
        A `Score`. Its `qwk`, `sensitivity`, `specificity` and `auc` each have a `value`, `low` and
        `high`. Kappa and the other metrics that need grades are None if `labels` or `predictions`
        holds booleans. `to_json()` gives the JSON that `drjax score` can print.

    Example:
        >>> score = score_arrays([0, 0, 2, 3, 4], [0, 1, 1, 3, 4], patients=[1, 2, 3, 4, 5])
        >>> print(score.sensitivity)
        0.667 (0.132 to 0.983)
    """
    arrays = checks.vectors(
        "p_referable", labels=labels, predictions=predictions, p_referable=p_referable
    )
    truth, answers = np.asarray(arrays[0]), np.asarray(arrays[1])
    for name, values in (("labels", truth), ("predictions", answers)):
        checks.check_values(name, values, checks.GRADES)
        if values.dtype != bool and values.max() == 1:  # a yes would be read as mild disease
            raise ValueError(
                f"{name} must hold grades from 0 to 4, or booleans; got only 0 and 1. If 1 means "
                f"referable, pass {name} == 1. If it is the grade, pass {name} >= 2."
            )
    columns: dict[str, Any] = {"grade": np.full(len(truth), NO_GRADE)}
    columns["referable_label" if truth.dtype == bool else "label"] = truth.astype(int)
    columns |= {"referable": answers} if answers.dtype == bool else {"grade": answers.astype(int)}
    if p_referable is not None:
        checks.check_values("p_referable", arrays[2], checks.PROBABILITIES)
        columns["p_referable"] = np.asarray(arrays[2], float)
    if patients is not None:
        ids = checks.ids("patients", patients)
        checks.check_lengths({"labels": truth, "patients": ids})
        of_row, unknown = Patients.of(ids)
        columns["patient"] = np.where(unknown[of_row], "", of_row.astype(TEXT))
    names, statuses = (np.full(len(truth), text, TEXT) for text in ("", Status.OK.value))
    return score_table(Predictions(names, statuses, **columns), replicates)
