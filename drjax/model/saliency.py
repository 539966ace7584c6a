"""Grad-CAM (Selvaraju et al., 2017): where in each view the evidence for referral lies."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drjax.grades import REFERABLE_GRADE
from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import Variables, Views, apply_averaged, apply_top, pool
from drjax.model.heads import Head, Logits
from drjax.model.layout import Images, Stock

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

    def logits_of(maps: Sequence[Images]) -> Logits:
        features = [pool(architecture, Stock(), feature_map) for feature_map in maps]
        return apply_top(architecture, variables["params"], features).logits

    logits, pull_back = jax.vjp(logits_of, maps)
    (weights,) = pull_back(_log_odds_gradient(architecture.find_head(), logits))
    return tuple(
        jax.nn.relu(jnp.einsum("bhwc,bc->bhw", feature_map, weight.sum((1, 2))))
        for feature_map, weight in zip(maps, weights, strict=True)
    )


def _log_odds_gradient(head: Head, logits: Logits) -> Logits:
    def log_odds(logits: Logits) -> Float[Array, ""]:
        rising = jnp.sort(head.ranks(logits), axis=-1)
        p_referable = rising[:, -min(REFERABLE_GRADE, rising.shape[-1])]  # a binary head has one
        return jax.scipy.special.logit(p_referable).sum()

    # Shrinking keeps the logits' order, and the surest photographs would otherwise get no map.
    spread = jnp.ptp(logits, axis=-1, keepdims=True)
    largest = jnp.maximum(spread, jnp.abs(logits).max(axis=-1, keepdims=True))
    return jax.grad(log_odds)(logits / jnp.maximum(largest / _UNSATURATED, 1))
