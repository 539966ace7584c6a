"""The one way from a head's probabilities to a grade and a referral, in NumPy or in JAX."""

import numbers
from typing import NamedTuple

from drjax.errors import UserError
from drjax.stats.calibration import (
    DEFAULT_THRESHOLD,
    Array,
    Calibration,
    CumulativeProbs,
    apply_calibration,
    falling,
    referral_column,
)


class Decision(NamedTuple):
    """A model's answers. A yes-or-no model has no `grade` and no `p_grade`."""

    cumulative_probs: CumulativeProbs  # in the head's own order, unless a calibration moved them
    p_referable: Array  # [...]
    referable: Array  # [...]
    p_grade: Array | None  # [..., 5]
    grade: Array | None  # [...]


def checked_threshold(threshold: float) -> float:
    """A threshold that a user gave. At 0 everyone would be referred, and at 1 next to nobody."""
    if not (isinstance(threshold, numbers.Real) and 0 < float(threshold) < 1):
        raise UserError(f"`threshold` must lie strictly between 0 and 1, but it is {threshold!r}.")
    return float(threshold)


def refer(p_referable: Array, threshold: float = DEFAULT_THRESHOLD) -> Array:
    """Whether to refer: from the threshold up, whatever the grade and whatever the head.

    So a lower threshold never refers fewer. A probability of NaN clears nobody.
    """
    return ~(p_referable < threshold)


def decide(
    cumulative_probs: CumulativeProbs, head_grade: Array, calibration: Calibration | None = None
) -> Decision:
    """Calibrates a head's probabilities, and gives the grade and the referral.

    Args:
        cumulative_probs: P(grade > k) from the head, shaped [..., 4], as a NumPy or a JAX array.
            A yes-or-no head gives one column.
        head_grade: The head's own grade. It stands unless the calibration has cutpoints, or moves
            the probabilities. In the last case the grade is the median of the new ones.
        calibration: Plain numbers, which are constants under `jit`.

    Returns:
        Arrays of the same library, with probabilities of the same dtype.

    Example:
        >>> import numpy as np
        >>> decided = decide(np.array([0.6, 0.55, 0.3, 0.1]), head_grade=np.array(0))
        >>> float(decided.p_referable), bool(decided.referable)
        (0.55, True)
    """
    xp, calibration = cumulative_probs.__array_namespace__(), calibration or Calibration()
    probs = cumulative_probs
    if calibration.moves_probabilities:
        probs = apply_calibration(calibration, probs).astype(probs.dtype)
    ordered = falling(probs)
    p_referable = ordered[..., referral_column(probs)]
    referable = refer(p_referable, calibration.threshold)
    if probs.shape[-1] == 1:
        return Decision(probs, p_referable, referable, None, None)

    grade = head_grade
    if calibration.cutpoints:
        expected = xp.sum(probs, axis=-1)
        grade = xp.sum(xp.stack([expected >= cut for cut in calibration.cutpoints]), axis=0)
    elif calibration.moves_probabilities:
        grade = xp.sum(probs > 0.5, axis=-1)
    if grade is not head_grade:  # NaN must not pass for grade 0
        grade = xp.where(xp.isnan(p_referable), -1, grade)
    ones = xp.ones_like(ordered[..., :1])
    edges = xp.concat([ones, ordered, 0 * ones], axis=-1)
    return Decision(probs, p_referable, referable, edges[..., :-1] - edges[..., 1:], grade)
