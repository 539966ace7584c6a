"""Heads: from features to logits, and from logits to a loss, a grade and probabilities."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from drjax.grades import NUM_GRADES, NUM_RANKS
from drjax.model import arguments
from drjax.model.dense import Params, dense, init_dense, init_matrix
from drjax.stats.checks import check_whole_number

Features = Float[Array, "*batch features"]
Logits = Float[Array, "*batch logits"]
Grades = Int[Array, "*batch"]
CumulativeProbs = Float[Array, "*batch ranks"]  # P(label > k) for k = 0, 1, ...
Loss = Float[Array, ""]

HIDDEN = 128
DROPOUT = 0.3


class Head(NamedTuple):
    """The last layers of a network, with their loss and their answers, as pure functions.

    To use one of your own, name it in a config as `module:attribute`.

    Args:
        init: takes a key and the features' width, and returns the weights.
        apply: takes the weights, one image's features, and a key in training or else None.
            It returns that image's logits.
        loss: takes a batch's logits and labels, and returns each example's loss or their mean.
        ranks: takes logits, and returns P(label > k) for k = 0, 1, ..., which is four
            probabilities for the grade and one for yes or no.
        grade: takes logits, and returns the answers as integers from 0.
        weights: takes the labels, and returns each example's weight in the mean loss. It is needed
            only if `loss` weighs examples unequally, to take the mean over part of a batch.

    Example:
        >>> from drjax.model.heads import HEADS
        >>> squared = HEADS["binary"]._replace(
        ...     loss=lambda logits, labels: (jax.nn.sigmoid(logits[..., 0]) - labels) ** 2
        ... )
    """

    init: Callable[[PRNGKeyArray, int], Params]
    apply: Callable[[Params, Features, PRNGKeyArray | None], Logits]
    loss: Callable[[Logits, Grades], Float[Array, "..."]]
    ranks: Callable[[Logits], CumulativeProbs]
    grade: Callable[[Logits], Grades]
    weights: Callable[[Grades], Float[Array, "*batch"]] | None = None


def example_losses(
    head: Head,
    logits: Float[Array, "batch logits"],
    labels: Int[Array, " batch"],
    where: Bool[Array, " batch"] | None = None,
) -> Float[Array, " batch"]:
    """Each example's loss under any head.

    Args:
        head: a `Head`. Its `loss` may return each example's loss, or their mean.
        logits: the head's outputs.
        labels: an integer from 0 for each example. Any value will do where `where` is false.
        where: which examples have a label. By default all have.

    Returns:
        The losses. They and their gradients are 0 where `where` is false.

    Example:
        >>> labels = jnp.array([1, -1])
        >>> example_losses(HEADS["binary"], jnp.zeros((2, 1)), labels, where=labels >= 0)
        Array([0.6931472, 0.       ], dtype=float32)
    """
    logits, labels, where = _masked(logits, labels, where)
    losses = jax.vmap(lambda *one: head.loss(*one).mean())(logits[:, None], labels[:, None])
    return jnp.where(where, losses, 0)


def mean_loss(
    head: Head,
    logits: Float[Array, "batch logits"],
    labels: Int[Array, " batch"],
    where: Bool[Array, " batch"] | None = None,
) -> Loss:
    """The loss of a batch under any head, over the examples that have a label.

    Args:
        head: a `Head`. Its `loss` may return each example's loss, or their mean.
        logits: the head's outputs.
        labels: an integer from 0 for each example. Any value will do where `where` is false.
        where: which examples have a label. By default all have one.

    Returns:
        The head's own mean over those examples, or 0 if there is none.

    Example:
        >>> labels = jnp.array([1, -1])
        >>> mean_loss(HEADS["binary"], jnp.zeros((2, 1)), labels, where=labels >= 0)
        Array(0.6931472, dtype=float32)
    """
    if where is None:
        return head.loss(logits, labels).mean()
    logits, labels, where = _masked(logits, labels, where)

    def of_some() -> Loss:
        weights = where * (1.0 if head.weights is None else head.weights(labels))
        total = jnp.sum(weights * example_losses(head, logits, labels, where))
        return total / jnp.where(where.any(), weights.sum(), 1)

    # A user's loss need not split into examples, as a smooth kappa does not, so it gets every
    # whole batch whole.
    return jax.lax.cond(where.all(), lambda: mean_loss(head, logits, labels), of_some)


def _masked(logits: Logits, labels: Grades, where: Array | None) -> tuple[Logits, Grades, Array]:
    """Puts harmless values in the rows without a label, whose NaN would reach the gradient."""
    logits, labels = arguments.as_numbers("logits", logits), jnp.asarray(labels)
    where = jnp.ones(labels.shape, bool) if where is None else jnp.asarray(where)
    if logits.ndim != 2:
        raise ValueError(f"`logits` must have the shape (batch, logits), not {logits.shape}.")
    if where.dtype != bool:
        raise TypeError(f"`where` must be an array of booleans, not of {where.dtype}.")
    for name, array in (("labels", labels), ("where", where)):
        arguments.require_shape(name, array, logits.shape[:1], "one for each row of `logits`")
    return jnp.where(where[:, None], logits, 0), jnp.where(where, labels, 0), where


def grade_probabilities(ranks: CumulativeProbs) -> Float[Array, "*batch 5"]:
    """The probability of each grade.

    Args:
        ranks: the four cumulative probabilities P(grade > k). They are sorted first, which keeps
            each result non-negative and the grade as it was.

    Returns:
        P(grade = g) for g = 0 to 4. They sum to 1.

    Example:
        >>> grade_probabilities(jnp.array([1.0, 0.75, 0.25, 0.0]))
        Array([0.  , 0.25, 0.5 , 0.25, 0.  ], dtype=float32)
    """
    ranks = arguments.as_shares("ranks", arguments.as_numbers("ranks", ranks, NUM_RANKS))
    falling = jnp.sort(ranks, axis=-1, descending=True)
    ends = jnp.ones_like(falling[..., :1])
    edges = jnp.concatenate([ends, falling, 0 * ends], axis=-1)
    unknown = jnp.isnan(ranks).any(axis=-1, keepdims=True)
    return jnp.where(unknown, jnp.nan, edges[..., :-1] - edges[..., 1:])


def _checked_labels(logits: Logits, labels: Grades, classes: int) -> Float[Array, "*batch"]:
    labels = arguments.as_numbers("labels", labels)
    arguments.require_shape("labels", labels, logits.shape[:-1], "one for each row of `logits`")
    valid = (labels >= 0) & (labels < classes) & (labels == jnp.round(labels))
    return arguments.nan_unless(valid, "labels", labels, f"whole numbers from 0 to {classes - 1}")


def _rank_losses(logits: Logits, labels: Grades, ranks: int = NUM_RANKS) -> CumulativeProbs:
    """Each logit's binary cross-entropy against `label > k`."""
    logits = arguments.as_numbers("logits", logits, ranks)
    labels = _checked_labels(logits, labels, ranks + 1)
    exceeds = jnp.stack([jnp.clip(labels - k, 0, 1) for k in range(ranks)], axis=-1)  # keeps NaN
    return -exceeds * jax.nn.log_sigmoid(logits) - (1 - exceeds) * jax.nn.log_sigmoid(-logits)


def _unless_nan(logits: Logits, grades: Grades) -> Grades:
    """A NaN passes no comparison, and would be graded as healthy."""
    return jnp.where(jnp.isnan(logits).any(axis=-1), -1, grades)


def _count_positive(logits: Logits) -> Grades:
    return _unless_nan(logits, jnp.sum(logits > 0, axis=-1))


def _hidden(params: Params, features: Features, key: PRNGKeyArray | None) -> Features:
    hidden = jax.nn.relu(dense(params["hidden"], features))
    if key is None:
        return hidden
    return jnp.where(jax.random.bernoulli(key, 1 - DROPOUT, hidden.shape), hidden, 0) / (
        1 - DROPOUT
    )


def init_ordinal_head(key: PRNGKeyArray, width: int = 1280, outputs: int = NUM_RANKS) -> Params:
    """Random weights for `ordinal_head`.

    Args:
        key: a random key.
        width: the number of features.
        outputs: the number of logits.

    Returns:
        `{"hidden": {"kernel", "bias"}, "out": {"kernel", "bias"}}`, with 128 hidden units.

    Example:
        >>> init_ordinal_head(jax.random.key(0))["hidden"]["kernel"].shape
        (1280, 128)
    """
    arguments.require_key(key)
    check_whole_number("width", width, least=1)
    check_whole_number("outputs", outputs, least=1)
    first, second = jax.random.split(key)
    return {"hidden": init_dense(first, width, HIDDEN), "out": init_dense(second, HIDDEN, outputs)}


def ordinal_head(params: Params, features: Features, key: PRNGKeyArray | None = None) -> Logits:
    """The paper's head: a hidden layer, then four independent logits of P(grade > k).

    Args:
        params: from `init_ordinal_head`.
        features: of the width that `params` was made for, with any leading batch axes.
        key: a random key, which turns dropout on. Give none outside training.

    Returns:
        The logits, for k = 0 to 3.

    Example:
        >>> ordinal_head(init_ordinal_head(jax.random.key(0)), jnp.ones((8, 1280))).shape
        (8, 4)

    References:
        Niu et al., "Ordinal Regression with Multiple Output CNN for Age Estimation", 2016.
    """
    arguments.require_entries("params", params, ("hidden", "out"), "init_ordinal_head")
    features = arguments.as_numbers("features", features, len(params["hidden"]["kernel"]))
    if key is not None:
        arguments.require_key(key)
    return dense(params["out"], _hidden(params, features, key))


def ordinal_loss(logits: Logits, labels: Grades) -> Loss:
    """Binary cross-entropy against `label > k`, averaged over the ranks and any batch axes.

    `example_losses` and `mean_loss` give each example's loss, and take a mask.

    Args:
        logits: four for each example, as `ordinal_head` gives them.
        labels: a grade from 0 to 4 for each example. Any other value raises ValueError, or gives
            NaN under `jit` and `vmap`.

    Returns:
        One number.

    Example:
        >>> ordinal_loss(jnp.zeros((2, 4)), jnp.array([0, 3]))
        Array(0.6931472, dtype=float32)
    """
    return _rank_losses(logits, labels).mean()


def ordinal_grade(logits: Logits) -> Grades:
    """The grade: how many of the four probabilities P(grade > k) are above one half.

    Args:
        logits: four for each example, as `ordinal_head` gives them.

    Returns:
        A grade from 0 to 4 for each example, or -1 where a logit is NaN.

    Example:
        >>> ordinal_grade(jnp.array([3.0, 1.0, -1.0, -4.0]))
        Array(2, dtype=int32)
    """
    return _count_positive(arguments.as_numbers("logits", logits, NUM_RANKS))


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


def _coral_probs(logits: Logits) -> CumulativeProbs:
    # A rounded sigmoid is not quite monotone.
    return jax.lax.cummin(jax.nn.sigmoid(logits), axis=logits.ndim - 1)


def _corn_teaches(labels: Grades) -> Bool[Array, "*batch 4"]:
    """Logit k is of P(grade > k | grade ≥ k), so only those grades teach it (Shi et al., 2021)."""
    return jnp.stack([jnp.maximum(labels, 0) >= k for k in range(NUM_RANKS)], axis=-1)


def _corn_loss(logits: Logits, labels: Grades) -> Loss:
    losses, teaches = _rank_losses(logits, labels), _corn_teaches(labels)
    return jnp.sum(losses, where=teaches) / teaches.sum()


def _corn_probs(logits: Logits) -> CumulativeProbs:
    probs = jnp.cumprod(jax.nn.sigmoid(logits), axis=-1)
    return jax.lax.cummin(probs, axis=logits.ndim - 1)  # against rounding alone


def _softmax_loss(logits: Logits, labels: Grades) -> Loss:
    logits = arguments.as_numbers("logits", logits, NUM_GRADES)
    labels = _checked_labels(logits, labels, NUM_GRADES)
    picked = jnp.take_along_axis(logits, labels[..., None].astype(int), axis=-1)[..., 0]
    return jnp.mean(jax.nn.logsumexp(logits, axis=-1) - picked + 0 * labels)  # keeps a NaN


def _softmax_probs(logits: Logits) -> CumulativeProbs:
    tails = jax.lax.cumsum(jax.nn.softmax(logits), axis=logits.ndim - 1, reverse=True)
    return jax.lax.cummin(jnp.minimum(tails[..., 1:], 1), axis=logits.ndim - 1)


_ORDINAL = Head(init_ordinal_head, ordinal_head, ordinal_loss, jax.nn.sigmoid, ordinal_grade)
HEADS = {
    "ordinal": _ORDINAL,
    "coral": Head(_init_coral, _coral_head, _coral_loss, _coral_probs, ordinal_grade),
    "corn": _ORDINAL._replace(
        loss=_corn_loss,
        ranks=_corn_probs,
        grade=lambda logits: _unless_nan(logits, jnp.sum(_corn_probs(logits) > 0.5, axis=-1)),
        weights=lambda labels: _corn_teaches(labels).sum(axis=-1, dtype=jnp.float32),
    ),
    "softmax": _ORDINAL._replace(
        init=functools.partial(init_ordinal_head, outputs=NUM_GRADES),
        loss=_softmax_loss,
        ranks=_softmax_probs,
        grade=lambda logits: _unless_nan(logits, jnp.argmax(logits, axis=-1)),
    ),
    # No hidden layer and no dropout: on frozen backbones, it is a linear probe.
    "linear": _ORDINAL._replace(
        init=lambda key, width: init_dense(key, width, NUM_RANKS),
        apply=lambda params, features, key: dense(params, features),
    ),
    "binary": _ORDINAL._replace(
        init=functools.partial(init_ordinal_head, outputs=1),
        loss=lambda logits, labels: _rank_losses(logits, jnp.multiply(labels, 1), ranks=1).mean(),
        grade=_count_positive,
    ),
}
