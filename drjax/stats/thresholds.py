"""A referral threshold that meets a target with a stated confidence, and not just on average."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

SENSITIVITY, SPECIFICITY = "sensitivity", "specificity"


class Target(NamedTuple):
    metric: str  # sensitivity or specificity
    value: float
    confidence: float

    def __str__(self) -> str:
        return f"{self.metric} of {self.value:.1%} with {self.confidence:.1%} confidence"

    @property
    def patients_needed(self) -> int:
        """With fewer, even a sample without one error cannot show that the target is met."""
        return math.ceil(math.log(1 - self.confidence) / math.log(self.value) - 1e-9)

    def to_json(self) -> dict[str, Any]:
        return {"figure": self.metric, "value": self.value, "confidence": self.confidence}


def threshold_for(
    target: Target,
    scores: Float[np.ndarray, " n"],
    patients: Int[np.ndarray, " n"],
    times: float = 1.0,
) -> float:
    """The boldest threshold whose Clopper–Pearson lower bound still reaches the target.

    A patient is one trial, shared between their scores, as if their eyes always erred together.

    Args:
        target: What must hold when every score from the threshold up is referred.
        scores: Of the referable cases for a sensitivity, and of the others for a specificity.
        patients: Whose each score is.
        times: Answers for a sample like this one, but so many times as large.

    Returns:
        The threshold. With too few patients, only referring everyone proves a sensitivity, so it
        is 0, and only referring nobody proves a specificity, so it is infinite.

    References:
        Tong, Feng and Li, "Neyman-Pearson classification algorithms and NP receiver operating
        characteristics", Science Advances 4(2), 2018.
    """
    _, patient, counts = np.unique(patients, return_inverse=True, return_counts=True)
    for_sensitivity, trials = target.metric == SENSITIVITY, times * len(counts)
    if trials < target.patients_needed:
        return 0.0 if for_sensitivity else math.inf
    worst_first = np.argsort(scores if for_sensitivity else -scores, kind="stable")
    shares = 1 / counts[patient[worst_first]]
    # If everything before a score is given up: the worse of the shares of patients and of scores.
    errors = times * np.maximum(np.cumsum(shares) - shares, np.arange(len(scores)) / counts.mean())
    by_luck = special.betainc(trials - errors, errors + 1, target.value)
    given_up = np.count_nonzero(by_luck[1:] <= 1 - target.confidence)
    last_kept = scores[worst_first[given_up]]
    # A model compares in float32, where the next float64 would be no higher.
    return float(last_kept if for_sensitivity else np.nextafter(np.float32(last_kept), np.inf))
