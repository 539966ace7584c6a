"""What a referral means where disease is as common as the user says."""

import numpy as np
from jaxtyping import Float

from drjax.stats.estimates import Estimate
from drjax.stats.intervals import Interval, percentile_interval

Shares = Float[np.ndarray, " samples"]


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> dict[str, Interval]:
    """`ppv`, `npv` and the share `referred`, by Bayes' rule. The prevalence is taken as exact.

    Both estimates must come from the same draws.
    """
    first, second = sensitivity.interval, specificity.interval
    values = _bayes(np.array([first.value]), np.array([second.value]), prevalence)
    replicates = _bayes(sensitivity.replicates, specificity.replicates, prevalence)
    intervals = {name: percentile_interval(values[name][0], replicates[name]) for name in values}
    if not (sensitivity.wilson or specificity.wilson):
        return intervals
    # Replicates without spread would promise a value of 1. The corners of both intervals do not.
    corners = _bayes(np.repeat(first[1:3], 2), np.tile(second[1:3], 2), prevalence)
    return {
        name: interval
        if np.isnan(interval.value)
        else interval._replace(low=np.nanmin(corners[name]), high=np.nanmax(corners[name]))
        for name, interval in intervals.items()
    }


def _bayes(sensitivity: Shares, specificity: Shares, prevalence: float) -> dict[str, Shares]:
    found, missed = prevalence * sensitivity, prevalence * (1 - sensitivity)
    cleared, alarmed = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    with np.errstate(invalid="ignore"):
        return {
            "ppv": found / (found + alarmed),
            "npv": cleared / (cleared + missed),
            "referred": found + alarmed,
        }
