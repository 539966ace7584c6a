"""Trains a head further on frozen features. The backbones and the fusion stay as they are."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from drjax.calibration.cases import Features
from drjax.calibration.logistic import Truths
from drjax.model.dense import Params
from drjax.model.heads import Head
from drjax.stats.calibration import Calibration
from drjax.stats.decisions import Decision, decide

# Short and slow, so that a few dozen labels nudge the head and do not replace what it knows.
_PASSES = 20
_FEWEST_STEPS = 100
_BATCH_SIZE = 32
_LEARNING_RATE = 3e-4


class CalibratedHead(NamedTuple):
    """All that follows the frozen features, for the main task."""

    head: Head
    params: Params
    calibration: Calibration

    def decide(self, features: Features) -> Decision:
        probs, grade = jax.device_get(_apply(self.head, self.params, _padded(features)))
        return decide(probs[: len(features)], grade[: len(features)], self.calibration)


def refit_head(head: Head, params: Params, features: Features, truths: Truths) -> Params:
    """Adam on the log loss of the cumulative probabilities, which suits any head."""
    steps = max(_FEWEST_STEPS, _PASSES * len(features) // _BATCH_SIZE)
    padded = _padded(features), _padded(truths.astype(np.float32))
    return jax.device_get(_refit(head, params, *padded, len(features), steps))


def _padded(rows: Float[np.ndarray, "n columns"]) -> Float[np.ndarray, "more columns"]:
    """To a power of two, so that folds of like size share one compiled program."""
    return np.pad(rows, ((0, max(256, 1 << len(rows).bit_length()) - len(rows)), (0, 0)))


@functools.partial(jax.jit, static_argnums=0)
def _apply(
    head: Head, params: Params, features: Array, keys: Array | None = None
) -> tuple[Float[Array, "n k"], Int[Array, " n"]]:
    logits = jax.vmap(head.apply, in_axes=(None, 0, 0))(params, features, keys)
    return head.ranks(logits), head.grade(logits)


@functools.partial(jax.jit, static_argnums=0)
def _refit(
    head: Head,
    params: Params,
    features: Array,
    truths: Array,
    count: Int[Array, ""],
    steps: Int[Array, ""],
) -> Params:
    optimizer = optax.adam(lambda step: _LEARNING_RATE * (1 - step / steps))

    def loss_of(params: Params, key: Array) -> Float[Array, ""]:
        keys = jax.random.split(key, _BATCH_SIZE + 1)
        rows = jax.random.randint(keys[0], (_BATCH_SIZE,), 0, count)
        probs, _ = _apply(head, params, features[rows], keys[1:])
        likelihood = jnp.where(truths[rows] == 1, probs, 1 - probs)
        return -jnp.sum(jnp.log(likelihood + 1e-7), where=~jnp.isnan(truths[rows])) / _BATCH_SIZE

    def step(number: Array, carried: tuple) -> tuple:
        params, state = carried
        grads = jax.grad(loss_of)(params, jax.random.fold_in(jax.random.key(0), number))
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(params, updates), state

    return jax.lax.fori_loop(0, steps, step, (params, optimizer.init(params)))[0]
