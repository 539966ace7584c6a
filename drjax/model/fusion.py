"""Ways to join the branches' features into one vector."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drjax.model import arguments
from drjax.model.dense import Params, dense, init_dense, init_matrix
from drjax.stats.checks import check_whole_number

Features = Float[Array, "*batch features"]
GATE_HIDDEN = 256


class Fusion(NamedTuple):
    """A way to join the backbones' features into one vector, described by two pure functions.

    To use one of your own, name it in a config as `module:attribute`.

    Args:
        init: takes a key and each branch's width, and returns the weights, which may be `{}`.
        apply: takes the weights and each branch's features for a batch. It returns the joined
            features, and the gate's values from 0 to 1, or None where there is no gate.

    Example:
        >>> total = Fusion(lambda key, widths: {}, lambda params, features: (sum(features), None))
    """

    init: Callable[[PRNGKeyArray, Sequence[int]], Params]
    apply: Callable[[Params, Sequence[Features]], tuple[Features, Features | None]]


def init_gate(key: PRNGKeyArray, widths: Sequence[int] = (1280, 1536)) -> Params:
    """Random weights for `gate`.

    Args:
        key: a random key.
        widths: the widths of `f0` and `f3`, the narrower first.

    Returns:
        The matrices `{"w1", "w2"}`, with 256 hidden units between them and no biases.

    Example:
        >>> init_gate(jax.random.key(0))["w1"].shape
        (2816, 256)
    """
    arguments.require_key(key)
    if np.shape(widths) != (2,) or widths[0] > widths[1]:
        raise ValueError(f"`widths` must be two widths, the narrower first, not {widths!r}.")
    for width in widths:
        check_whole_number("widths", width, least=1)
    first, second = jax.random.split(key)
    return {
        "w1": init_matrix(first, sum(widths), GATE_HIDDEN),
        "w2": init_matrix(second, GATE_HIDDEN, widths[0]),
    }


def gate(
    params: Params, f0: Float[Array, "*batch narrow"], f3: Float[Array, "*batch wide"]
) -> Float[Array, "*batch narrow"]:
    """The paper's gate, `sigmoid(relu([f0; f3] · w1) · w2)`.

    Args:
        params: from `init_gate`.
        f0: the narrower branch's features, with any leading batch axes.
        f3: the wider branch's, with the same leading axes.

    Returns:
        For each feature, the share from 0 to 1 that `fuse` takes from `f0`.

    Example:
        >>> gate(init_gate(jax.random.key(0)), jnp.ones((8, 1280)), jnp.ones((8, 1536))).shape
        (8, 1280)
    """
    arguments.require_entries("params", params, ("w1", "w2"), "init_gate")
    narrow = params["w2"].shape[-1]
    f0, f3 = arguments.as_numbers("f0", f0, narrow), arguments.as_numbers("f3", f3)
    wanted = (*f0.shape[:-1], len(params["w1"]) - narrow)
    arguments.require_shape("f3", f3, wanted, "to fit `f0` and `params`")
    hidden = jax.nn.relu(jnp.concatenate([f0, f3], axis=-1) @ params["w1"])
    return jax.nn.sigmoid(hidden @ params["w2"])


def fuse(
    f0: Float[Array, "*batch narrow"],
    f3: Float[Array, "*batch wide"],
    g: Float[Array, "*batch narrow"],
) -> Float[Array, "*batch narrow"]:
    """The paper's fusion, `f0 · g + f3 · (1 − g)`, with `f3` cut to the width of `f0`.

    Args:
        f0: the narrower branch's features, with any leading batch axes.
        f3: the wider branch's, with the same leading axes.
        g: shares from 0 to 1, shaped as `f0`, as `gate` gives them; or one share for all.

    Returns:
        The fused features, shaped as `f0`.

    Example:
        >>> fuse(jnp.array([1.0, 2.0]), jnp.array([10.0, 20.0, 30.0]), jnp.array([1.0, 0.5]))
        Array([ 1., 11.], dtype=float32)
    """
    f0, f3, g = map(arguments.as_numbers, ("f0", "f3", "g"), (f0, f3, g))
    if not f0.ndim or f3.shape[:-1] != f0.shape[:-1] or f3.shape[-1:] < f0.shape[-1:]:
        raise ValueError(
            f"`f3` must have the leading axes of `f0` and be at least as wide, but their shapes "
            f"are {f3.shape} and {f0.shape}."
        )
    if g.ndim:
        arguments.require_shape("g", g, f0.shape, "as `f0` has")
    return _mix(f0, f3, arguments.as_shares("g", g))


def _mix(f0: Features, f3: Features, g: Features) -> Features:
    return f0 * g + f3[..., : f0.shape[-1]] * (1 - g)


def _gated(params: Params, features: Sequence[Features]) -> tuple[Features, Features]:
    f0, f3 = features
    g = gate(params, f0, f3)
    return _mix(f0, f3, g), g


def _init_projected(key: PRNGKeyArray, widths: Sequence[int]) -> Params:
    gate_key, *keys = jax.random.split(key, 3)
    projections = {
        name: init_dense(key, width, widths[0])
        for name, key, width in zip(("f0", "f3"), keys, widths, strict=True)
    }
    return {"gate": init_gate(gate_key, widths), **projections}


def _projected(params: Params, features: Sequence[Features]) -> tuple[Features, Features]:
    f0, f3 = features
    g = gate(params["gate"], f0, f3)
    return _mix(dense(params["f0"], f0), dense(params["f3"], f3), g), g


FUSIONS = {
    "gate": Fusion(init_gate, _gated),
    "projected_gate": Fusion(_init_projected, _projected),
    "concat": Fusion(
        init=lambda key, widths: {},
        apply=lambda params, features: (jnp.concatenate(features, axis=-1), None),
    ),
}
