"""Heads: from features to logits, and from logits to a loss, a grade and probabilities."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from drjax.grades import NUM_GRADES, NUM_RANKS
from drjax.model.dense import Params, dense, init_dense, init_matrix

Features = Float[Array, "*batch features"]
Logits = Float[Array, "*batch logits"]
Grades = Int[Array, "*batch"]
Ranks = Float[Array, "*batch 4"]  # P(grade > k) for k = 0..3
Loss = Float[Array, ""]

HIDDEN = 128
DROPOUT = 0.3


class Head(NamedTuple):
    init: Callable[[PRNGKeyArray, int], Params]  # given the features' width
    apply: Callable[[Params, Features, PRNGKeyArray | None], Logits]  # a key only in training
    loss: Callable[[Logits, Grades], Loss]
    ranks: Callable[[Logits], Ranks]
    grade: Callable[[Logits], Grades]


def grade_probabilities(ranks: Ranks) -> Float[Array, "*batch 5"]:
    """P(grade = g). Sorting the ranks keeps each one non-negative, and the grade as it was."""
    falling = jnp.sort(ranks, axis=-1, descending=True)
    ends = jnp.ones_like(falling[..., :1])
    edges = jnp.concatenate([ends, falling, 0 * ends], axis=-1)
    return edges[..., :-1] - edges[..., 1:]


def _exceeds(labels: Grades) -> Bool[Array, "*batch 4"]:
    return jnp.stack([jnp.asarray(labels) > k for k in range(NUM_RANKS)], axis=-1)


def _rank_losses(logits: Logits, labels: Grades) -> Ranks:
    return optax.sigmoid_binary_cross_entropy(logits, _exceeds(labels))


def _hidden(params: Params, features: Features, key: PRNGKeyArray | None) -> Features:
    hidden = jax.nn.relu(dense(params["hidden"], features))
    if key is None:
        return hidden
    return jnp.where(jax.random.bernoulli(key, 1 - DROPOUT, hidden.shape), hidden, 0) / (
        1 - DROPOUT
    )


def init_ordinal_head(key: PRNGKeyArray, width: int = 1280, outputs: int = NUM_RANKS) -> Params:
    """Weights for `ordinal_head`, given the features' width."""
    first, second = jax.random.split(key)
    return {"hidden": init_dense(first, width, HIDDEN), "out": init_dense(second, HIDDEN, outputs)}


def ordinal_head(params: Params, features: Features, key: PRNGKeyArray | None = None) -> Logits:
    """Four independent logits of P(grade > k) (Niu et al., 2016). A key turns dropout on."""
    return dense(params["out"], _hidden(params, features, key))


def ordinal_loss(logits: Logits, labels: Grades) -> Loss:
    """Binary cross-entropy against `label > k`, averaged over the ranks and any batch axes."""
    return _rank_losses(logits, labels).mean()


def ordinal_grade(logits: Logits) -> Grades:
    """How many of the four probabilities are above one half."""
    return jnp.sum(jnp.asarray(logits) > 0, axis=-1)


def _init_coral(key: PRNGKeyArray, width: int) -> Params:
    first, second = jax.random.split(key)
    return {
        "hidden": init_dense(first, width, HIDDEN),
        "score": init_matrix(second, HIDDEN, 1),
        "first_bias": jnp.ones(1),
        "gaps": jnp.zeros(NUM_RANKS - 1),
    }


def _coral_head(params: Params, features: Features, key: PRNGKeyArray | None = None) -> Logits:
    """One score and four biases (Cao et al., 2020). Each bias is below the last, trained or not."""
    logits = [(_hidden(params, features, key) @ params["score"])[..., 0] + params["first_bias"][0]]
    for gap in jax.nn.softplus(params["gaps"]):
        logits.append(logits[-1] - gap)
    return jnp.stack(logits, axis=-1)


def _coral_loss(logits: Logits, labels: Grades) -> Loss:
    return _rank_losses(logits, labels).sum(axis=-1).mean()


def _coral_ranks(logits: Logits) -> Ranks:
    # A rounded sigmoid is not quite monotone.
    return jax.lax.cummin(jax.nn.sigmoid(logits), axis=logits.ndim - 1)


def _corn_loss(logits: Logits, labels: Grades) -> Loss:
    """Logit k is of P(grade > k | grade ≥ k), so only those grades teach it (Shi et al., 2021)."""
    teaches = _exceeds(labels + 1)
    return jnp.sum(_rank_losses(logits, labels), where=teaches) / teaches.sum()


def _corn_ranks(logits: Logits) -> Ranks:
    ranks = jnp.cumprod(jax.nn.sigmoid(logits), axis=-1)
    return jax.lax.cummin(ranks, axis=logits.ndim - 1)  # against rounding alone


def _softmax_ranks(logits: Logits) -> Ranks:
    tails = jax.lax.cumsum(jax.nn.softmax(logits), axis=logits.ndim - 1, reverse=True)
    return jax.lax.cummin(jnp.minimum(tails[..., 1:], 1), axis=logits.ndim - 1)


HEADS = {
    "ordinal": Head(init_ordinal_head, ordinal_head, ordinal_loss, jax.nn.sigmoid, ordinal_grade),
    "coral": Head(_init_coral, _coral_head, _coral_loss, _coral_ranks, ordinal_grade),
    "corn": Head(
        init_ordinal_head,
        ordinal_head,
        _corn_loss,
        _corn_ranks,
        grade=lambda logits: jnp.sum(_corn_ranks(logits) > 0.5, axis=-1),
    ),
    "softmax": Head(
        init=functools.partial(init_ordinal_head, outputs=NUM_GRADES),
        apply=ordinal_head,
        loss=lambda *pair: optax.softmax_cross_entropy_with_integer_labels(*pair).mean(),
        ranks=_softmax_ranks,
        grade=lambda logits: jnp.argmax(logits, axis=-1),
    ),
}
