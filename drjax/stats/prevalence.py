"""What a referral means where disease is as common as the user says."""

import numpy as np

from drjax.stats.estimates import Estimate
from drjax.stats.intervals import Interval, pooled_interval


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> dict[str, Interval]:
    """`ppv`, `npv` and the share `referred`, by Bayes' rule. The prevalence is taken as exact.

    Both estimates must come from the same draws.
    """
    values = _bayes(
        np.array(sensitivity.interval.value), np.array(specificity.interval.value), prevalence
    )
    replicates = _bayes(sensitivity.replicates[:, None], specificity.replicates[None], prevalence)
    return {name: pooled_interval(float(values[name]), replicates[name]) for name in values}


def _bayes(
    sensitivity: np.ndarray, specificity: np.ndarray, prevalence: float
) -> dict[str, np.ndarray]:
    found, missed = prevalence * sensitivity, prevalence * (1 - sensitivity)
    cleared, alarmed = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    with np.errstate(invalid="ignore"):
        return {
            "ppv": found / (found + alarmed),
            "npv": cleared / (cleared + missed),
            "referred": found + alarmed,
        }
