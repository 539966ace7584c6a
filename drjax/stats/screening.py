"""The screening benchmark: 80% sensitivity with 95% specificity for referable disease."""

from drjax.stats.intervals import Interval

TARGET_SENSITIVITY = 0.80
TARGET_SPECIFICITY = 0.95


def benchmark_verdict(sensitivity: Interval, specificity: Interval) -> str:
    """`met` if both intervals clear their targets, `not met` if either falls wholly short."""
    if sensitivity.high < TARGET_SENSITIVITY or specificity.high < TARGET_SPECIFICITY:
        return "not met"
    if sensitivity.low >= TARGET_SENSITIVITY and specificity.low >= TARGET_SPECIFICITY:
        return "met"
    return "inconclusive"
