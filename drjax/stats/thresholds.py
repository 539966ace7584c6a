"""A referral threshold that meets a target with a stated confidence, and not just on average."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special


class Target(NamedTuple):
    figure: str  # sensitivity or specificity
    value: float
    confidence: float

    @property
    def patients_needed(self) -> int:
        """With fewer, even a sample without one error cannot show that the target is met."""
        return math.ceil(math.log(1 - self.confidence) / math.log(self.value) - 1e-9)


def threshold_for(
    target: Target, scores: Float[np.ndarray, " n"], patients: Int[np.ndarray, " n"]
) -> float:
    """The boldest threshold whose Clopper–Pearson lower bound still reaches the target.

    A patient is one trial, shared between their scores, as if their eyes always erred together.

    Args:
        target: What must hold when every score from the threshold up is referred.
        scores: Of the referable cases for a sensitivity, and of the others for a specificity.
        patients: Whose each score is. There must be `target.patients_needed` or more.

    References:
        Tong, Feng and Li, "Neyman-Pearson classification algorithms and NP receiver operating
        characteristics", Science Advances 4(2), 2018.
    """
    _, patient, counts = np.unique(patients, return_inverse=True, return_counts=True)
    if len(counts) < target.patients_needed:
        raise ValueError(f"{target} needs {target.patients_needed} patients; got {len(counts)}")
    for_sensitivity = target.figure == "sensitivity"
    worst_first = np.argsort(scores if for_sensitivity else -scores, kind="stable")
    shares = 1 / counts[patient[worst_first]]
    # If everything before a score is given up: the worse of the shares of patients and of scores.
    errors = np.maximum(np.cumsum(shares) - shares, np.arange(len(scores)) / counts.mean())
    by_luck = special.betainc(len(counts) - errors, errors + 1, target.value)
    given_up = np.count_nonzero(by_luck[1:] <= 1 - target.confidence)
    last_kept = float(scores[worst_first[given_up]])
    return last_kept if for_sensitivity else math.nextafter(last_kept, math.inf)
