"""Grad-CAM (Selvaraju et al., 2017): where in each view the evidence for referral lies."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drjax.grades import REFERABLE_GRADE
from drjax.model.grader import Architecture, Compute, Variables, Views, apply_averaged, apply_top
from drjax.model.heads import Head, Logits

Evidence = tuple[Float[Array, "batch height width"], ...]  # for each branch

_UNSATURATED = 10.0  # a float32 probability has no gradient left when its logit nears 17


def grad_cam(
    architecture: Architecture, compute: Compute, variables: Variables, views: Views
) -> Evidence:
    """Each backbone's last map, weighted by the gradient of the log-odds of referral, cut at 0.

    The values are in log-odds, so they compare between branches and between photographs.
    """
    outputs = apply_averaged(architecture, variables, views, compute)
    maps = [feature_map.astype(jnp.float32) for feature_map in outputs.maps]

    def logits_of(features: Sequence[Float[Array, "batch _"]]) -> Logits:
        return apply_top(architecture, variables["params"], features).logits

    # Average pooling gives every cell of a channel one gradient, so no backbone runs backwards.
    logits, pull_back = jax.vjp(logits_of, [feature_map.mean((1, 2)) for feature_map in maps])
    (weights,) = pull_back(_log_odds_gradient(architecture.find_head(), logits))
    return tuple(
        jax.nn.relu(jnp.einsum("bhwc,bc->bhw", feature_map, weight))
        for feature_map, weight in zip(maps, weights, strict=True)
    )


def _log_odds_gradient(head: Head, logits: Logits) -> Logits:
    def log_odds(logits: Logits) -> Float[Array, ""]:
        p_referable = jnp.sort(head.ranks(logits), axis=-1)[:, -REFERABLE_GRADE]
        return jax.scipy.special.logit(p_referable).sum()

    # Shrinking keeps the logits' order, and the surest photographs would otherwise get no map.
    spread = jnp.ptp(logits, axis=-1, keepdims=True)
    largest = jnp.maximum(spread, jnp.abs(logits).max(axis=-1, keepdims=True))
    return jax.grad(log_odds)(logits / jnp.maximum(largest / _UNSATURATED, 1))
