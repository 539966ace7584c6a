"""Ways to join the branches' features into one vector."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from drjax.model.dense import Params, dense, init_dense, init_matrix

Features = Float[Array, "*batch features"]
GATE_HIDDEN = 256


class Fusion(NamedTuple):
    """`init(key, widths)` makes the weights, and `apply(params, features)` joins the branches.

    `apply` returns the joined features and the gate's values, or None where there is no gate.
    """

    init: Callable[[PRNGKeyArray, Sequence[int]], Params]
    apply: Callable[[Params, Sequence[Features]], tuple[Features, Features | None]]


def init_gate(key: PRNGKeyArray, widths: Sequence[int] = (1280, 1536)) -> Params:
    """Weights for `gate`, given the widths of `f0` and `f3`."""
    first, second = jax.random.split(key)
    return {
        "w1": init_matrix(first, sum(widths), GATE_HIDDEN),
        "w2": init_matrix(second, GATE_HIDDEN, widths[0]),
    }


def gate(
    params: Params, f0: Float[Array, "*batch narrow"], f3: Float[Array, "*batch wide"]
) -> Float[Array, "*batch narrow"]:
    """`sigmoid(relu([f0; f3] · w1) · w2)`: for each feature, the share to take from `f0`."""
    hidden = jax.nn.relu(jnp.concatenate([f0, f3], axis=-1) @ params["w1"])
    return jax.nn.sigmoid(hidden @ params["w2"])


def fuse(
    f0: Float[Array, "*batch narrow"],
    f3: Float[Array, "*batch wide"],
    g: Float[Array, "*batch narrow"],
) -> Float[Array, "*batch narrow"]:
    """`f0 · g + f3 · (1 − g)`, with `f3` cut to the width of `f0`."""
    return f0 * g + f3[..., : f0.shape[-1]] * (1 - g)


def _gated(params: Params, features: Sequence[Features]) -> tuple[Features, Features]:
    f0, f3 = features
    g = gate(params, f0, f3)
    return fuse(f0, f3, g), g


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
    return fuse(dense(params["f0"], f0), dense(params["f3"], f3), g), g


FUSIONS = {
    "gate": Fusion(init_gate, _gated),
    "projected_gate": Fusion(_init_projected, _projected),
    "concat": Fusion(
        init=lambda key, widths: {},
        apply=lambda params, features: (jnp.concatenate(features, axis=-1), None),
    ),
}
