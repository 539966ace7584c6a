"""Evidence maps: where in each view the evidence for referral lies.

A map is the gradient of the log-odds of referral times the activation, summed over the channels of
one stage. Each channel is first centred on its mean, so that what is everywhere counts nowhere.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from drjax.model.architecture import Architecture, Compute
from drjax.model.backbones.base import Backbone, Variables, tile_centres
from drjax.model.grader import Outputs, Views, apply_grader, average_flips
from drjax.model.heads import Head, Logits
from drjax.model.layout import Images
from drjax.stats.calibration import falling, referral_column

Evidence = tuple[Float[Array, "batch height width"], ...]  # for each branch

_UNSATURATED = 10.0  # a float32 probability has no gradient left when its logit nears 17


def apply_explained(
    architecture: Architecture,
    variables: Variables,
    views: Views,
    compute: Compute = Compute(),
    stages: bool = False,
) -> Outputs:
    """`apply_averaged`'s outputs, and from the same pass each view's evidence for referral.

    The arguments are the same as those of `apply_grader`.

    Returns:
        The `Outputs`, whose `evidence` has a map for each branch, averaged over the flips and cut
        at 0. Its cells tile the view evenly. A region's mean, times its share of the view, is about
        what it adds to the log-odds, so the values compare between branches and photographs.
    """
    once = functools.partial(_explain_once, architecture, variables, compute, stages)
    outputs = average_flips(architecture, variables["params"], once, views)
    return outputs._replace(evidence=tuple(map(jax.nn.relu, outputs.evidence)))


def _explain_once(
    architecture: Architecture, variables: Variables, compute: Compute, stages: bool, views: Views
) -> Outputs:
    backbones = architecture.find_backbones()

    def forward(probes: list[Images] | None) -> tuple[Logits, Outputs]:
        outputs, _ = apply_grader(
            architecture, variables, views, compute, stages=True, probes=probes
        )
        return outputs.logits, outputs

    def explained_maps(outputs: Outputs) -> list[Images]:
        return [
            maps[one.evidence_stage] for one, maps in zip(backbones, outputs.stages, strict=True)
        ]

    zeros = list(map(jnp.zeros_like, explained_maps(jax.eval_shape(forward, None)[1])))
    logits, pull_back, outputs = jax.vjp(forward, zeros, has_aux=True)
    (gradients,) = pull_back(_log_odds_gradient(architecture.find_head(), logits))
    evidence = tuple(map(_evidence, backbones, views, explained_maps(outputs), gradients))
    return outputs._replace(evidence=evidence, stages=outputs.stages if stages else ())


def _evidence(backbone: Backbone, view: Array, x: Images, gradient: Images) -> Array:
    centred = x - x.mean((1, 2), jnp.float32, keepdims=True)
    cells = jnp.sum(gradient * centred, axis=-1) * (x.shape[1] * x.shape[2])
    rows, columns = (_retiling(backbone, view.shape[axis], x.shape[axis]) for axis in (1, 2))
    return ((cells @ columns).swapaxes(1, 2) @ rows).swapaxes(1, 2)


def _retiling(backbone: Backbone, pixels: int, cells: int) -> Float[np.ndarray, "cells tiles"]:
    """Interpolates from a map's cells, which padding puts off centre, to twice as many tiles."""
    centres, tiles = backbone.centres(pixels, cells), tile_centres(pixels, 2 * cells)
    return np.array([np.interp(tiles, centres, one) for one in np.eye(cells)], np.float32)


def _log_odds_gradient(head: Head, logits: Logits) -> Logits:
    def log_odds(logits: Logits) -> Float[Array, ""]:
        probs = falling(head.ranks(logits))  # the gradient of jnp.sort cannot be exported
        p_referable = probs[:, referral_column(probs)]
        return jax.scipy.special.logit(p_referable).sum()

    # Shrinking keeps the logits' order, and the surest photographs would otherwise get no map.
    spread = jnp.ptp(logits, axis=-1, keepdims=True)
    largest = jnp.maximum(spread, jnp.abs(logits).max(axis=-1, keepdims=True))
    return jax.grad(log_odds)(logits / jnp.maximum(largest / _UNSATURATED, 1))
