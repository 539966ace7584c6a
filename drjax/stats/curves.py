"""The ROC curve and the reliability diagram, as pure functions for `jit` and `vmap`.

Under those the values are not known, so one that would raise an error makes the result NaN.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from drjax.stats import checks


class Roc(NamedTuple):
    false_positive_rate: Float[Array, " points"]
    sensitivity: Float[Array, " points"]
    thresholds: Float[Array, " points"]  # a score at or above this is referred


class ReliabilityBins(NamedTuple):
    predicted: Float[Array, " bins"]  # the mean probability; NaN in an empty bin
    observed: Float[Array, " bins"]  # the share that came true
    counts: Int[Array, " bins"]


def roc_curve(diseased: Bool[ArrayLike, " n"], scores: Float[ArrayLike, " n"]) -> Roc:
    """The receiver operating characteristic: sensitivity against the false positive rate.

    Args:
        diseased: Whether each case has the disease. For grades, pass `labels >= 2`.
        scores: Higher where disease is more likely, as probabilities or logits are.

    Returns:
        The n + 1 points from (0, 0) to (1, 1), with their thresholds. Tied scores repeat a point.
        A rate is NaN if its class is absent.

    Example:
        >>> roc_curve([False, True, True], [0.2, 0.1, 0.9]).sensitivity.tolist()
        [0.0, 0.5, 0.5, 1.0]
    """
    diseased, scores = checks.vectors(diseased=diseased, scores=scores)
    checks.check_values("diseased", diseased, checks.YES_OR_NO)
    checks.check_values("scores", scores, checks.SCORES)
    return _roc_curve(diseased, scores)


@jax.jit
def _roc_curve(diseased: Array, scores: Array) -> Roc:
    scores = scores.astype(float)
    order = jnp.argsort(-scores)
    falling = scores[order]
    referred = jnp.pad(jnp.searchsorted(-falling, -falling, side="right"), (1, 0))
    found = jnp.pad(jnp.cumsum(diseased.astype(int)[order]), (1, 0))[referred]
    false_alarms = referred - found
    valid = jnp.all(checks.YES_OR_NO[1](diseased) & ~jnp.isnan(scores))
    rates = (jnp.where(valid, counts / counts[-1], jnp.nan) for counts in (false_alarms, found))
    return Roc(next(rates), next(rates), jnp.pad(falling, (1, 0), constant_values=jnp.inf))


def reliability_bins(
    outcomes: Bool[ArrayLike, " n"], probabilities: Float[ArrayLike, " n"], bins: int = 10
) -> ReliabilityBins:
    """Predicted against observed risk, for a reliability diagram.

    Args:
        outcomes: Whether each case has the disease.
        probabilities: Each case's predicted probability of it, from 0 to 1.
        bins: How many equally wide bins to make. Each holds its upper edge.

    Returns:
        Each bin's mean probability, the share of its cases that came true, and their number.

    Example:
        >>> reliability_bins([False, True, True], [0.2, 0.4, 0.9], bins=2).observed.tolist()
        [0.5, 1.0]
    """
    outcomes, probabilities = checks.vectors(outcomes=outcomes, probabilities=probabilities)
    checks.check_values("outcomes", outcomes, checks.YES_OR_NO)
    checks.check_values("probabilities", probabilities, checks.PROBABILITIES)
    checks.check_whole_number("bins", bins, least=1)
    return _reliability_bins(outcomes, probabilities, bins)


@functools.partial(jax.jit, static_argnames="bins")
def _reliability_bins(outcomes: Array, probabilities: Array, bins: int) -> ReliabilityBins:
    probabilities = probabilities.astype(float)
    index = jnp.clip(jnp.ceil(probabilities * bins) - 1, 0, bins - 1)
    members = index[None] == jnp.arange(bins)[:, None]
    counts = members.sum(1)
    valid = jnp.all(checks.YES_OR_NO[1](outcomes) & checks.PROBABILITIES[1](probabilities))
    predicted, observed = (
        jnp.where(valid, jnp.where(members, values[None], 0).sum(1) / counts, jnp.nan)
        for values in (probabilities, outcomes.astype(float))
    )
    return ReliabilityBins(predicted, observed, counts)
