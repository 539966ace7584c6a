"""Evidence maps: where in each view the evidence for referral lies.

A map is the gradient of the log-odds of referral times the activation, summed over the channels of
one stage. Each channel is first centred on its mean, so that what is everywhere counts nowhere.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from drjax.grades import REFERABLE_GRADE
from drjax.model import grader
from drjax.model.architecture import Architecture, Compute
from drjax.model.backbones.base import Backbone, Mode, Variables
from drjax.model.heads import Head, Logits
from drjax.model.layout import Pooled
from drjax.model.normalization import FeatureMap

Evidence = tuple[Float[Array, "batch height width"], ...]  # for each branch, at its view's pixels

_UNSATURATED = 10.0  # a float32 probability has no gradient left when its logit nears 17


def evidence_maps(
    architecture: Architecture, compute: Compute, variables: Variables, views: grader.Views
) -> Evidence:
    """Each view's evidence for referral, averaged over the model's flips and cut at 0.

    A region's mean, times its share of the view, is about what it adds to the log-odds. So the
    values compare between branches and between photographs.
    """
    explain = functools.partial(_signed_evidence, architecture, compute, variables)
    stacks = grader.over_flips(architecture, explain, views)
    return tuple(jax.nn.relu(grader.turned_back(stack)) for stack in stacks)


def _signed_evidence(
    architecture: Architecture, compute: Compute, variables: Variables, views: grader.Views
) -> Evidence:
    backbones = architecture.find_backbones()
    layouts = [grader.layout_of(backbone, compute, len(views[0])) for backbone in backbones]

    def branch(index: int, zeros: FeatureMap | None = None) -> tuple[Pooled, FeatureMap]:
        backbone, stage = backbones[index], backbones[index].evidence_stage
        mode = Mode(layouts[index], probe=None if zeros is None else (stage, zeros))
        maps, _ = grader.apply_branch(backbone, variables, index, views[index], "float32", mode)
        return grader.pool(architecture, mode.layout, mode.probed(-1, maps[-1])), maps[stage]

    def logits_of(zeros: Sequence[FeatureMap]) -> tuple[Logits, Sequence[FeatureMap]]:
        features, maps = zip(*(branch(*pair) for pair in enumerate(zeros)), strict=True)
        return grader.apply_top(architecture, variables["params"], features).logits, maps

    shapes = [jax.eval_shape(functools.partial(branch, index))[1] for index in range(len(views))]
    logits, pull_back, maps = jax.vjp(logits_of, list(map(jnp.zeros_like, shapes)), has_aux=True)
    (gradients,) = pull_back(_log_odds_gradient(architecture.find_head(), logits))
    evidence = []
    for index, layout in enumerate(layouts):
        x, gradient = layout.channels_last(maps[index]), layout.channels_last(gradients[index])
        cells = jnp.sum(gradient * (x - x.mean((1, 2), keepdims=True)), axis=-1)
        rows, columns = (
            _enlarging(backbones[index], views[index].shape[axis], x.shape[axis]) for axis in (1, 2)
        )
        evidence.append(jnp.einsum("bhw,hy,wx->byx", cells * cells[0].size, rows, columns))
    return tuple(evidence)


def _enlarging(backbone: Backbone, pixels: int, cells: int) -> Float[np.ndarray, "cells pixels"]:
    """Linear interpolation between the cells' centres, which padding may put off their tiles'."""
    centres, everywhere = backbone.centres(pixels, cells), np.arange(pixels)
    return np.array([np.interp(everywhere, centres, one) for one in np.eye(cells)], np.float32)


grad_cam = evidence_maps


def _log_odds_gradient(head: Head, logits: Logits) -> Logits:
    def log_odds(logits: Logits) -> Float[Array, ""]:
        rising = jnp.sort(head.ranks(logits), axis=-1)
        p_referable = rising[:, -min(REFERABLE_GRADE, rising.shape[-1])]  # a binary head has one
        return jax.scipy.special.logit(p_referable).sum()

    # Shrinking keeps the logits' order, and the surest photographs would otherwise get no map.
    spread = jnp.ptp(logits, axis=-1, keepdims=True)
    largest = jnp.maximum(spread, jnp.abs(logits).max(axis=-1, keepdims=True))
    return jax.grad(log_odds)(logits / jnp.maximum(largest / _UNSATURATED, 1))
