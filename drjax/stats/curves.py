"""The ROC curve and the reliability diagram, as pure functions for `jit` and `vmap`."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int


class Roc(NamedTuple):
    false_positive_rate: Float[Array, " points"]
    sensitivity: Float[Array, " points"]
    thresholds: Float[Array, " points"]  # a score at or above this is referred


class Reliability(NamedTuple):
    predicted: Float[Array, " bins"]  # the mean probability; NaN in an empty bin
    observed: Float[Array, " bins"]  # the share that came true
    counts: Int[Array, " bins"]


@jax.jit
def roc_curve(diseased: Bool[ArrayLike, " n"], scores: Float[ArrayLike, " n"]) -> Roc:
    """The n + 1 points from (0, 0) to (1, 1). Tied scores repeat one point."""
    scores = jnp.asarray(scores, float)
    order = jnp.argsort(-scores)
    falling = scores[order]
    referred = jnp.pad(jnp.searchsorted(-falling, -falling, side="right"), (1, 0))
    found = jnp.pad(jnp.cumsum(jnp.asarray(diseased, int)[order]), (1, 0))[referred]
    false_alarms = referred - found
    thresholds = jnp.pad(falling, (1, 0), constant_values=jnp.inf)
    return Roc(false_alarms / false_alarms[-1], found / found[-1], thresholds)


@functools.partial(jax.jit, static_argnames="bins")
def reliability_bins(
    outcomes: Bool[ArrayLike, " n"], probabilities: Float[ArrayLike, " n"], bins: int = 10
) -> Reliability:
    """Predicted against observed risk in equally wide bins, each holding its upper edge."""
    probabilities = jnp.asarray(probabilities, float)
    index = jnp.maximum(jnp.ceil(probabilities * bins) - 1, 0)
    members = index[None] == jnp.arange(bins)[:, None]
    counts = members.sum(1)
    predicted = jnp.where(members, probabilities[None], 0).sum(1) / counts
    observed = (members & jnp.asarray(outcomes, bool)[None]).sum(1) / counts
    return Reliability(predicted, observed, counts)
