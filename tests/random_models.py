"""Saved models with random weights, made without compiling anything."""

import math
import re

import jax
import numpy as np

from drjax.fundus.pipeline import Preprocessing
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.model.grader import init_grader


def random_model(architecture, side=32, calibration=None):
    """No weight is 0 or 1, so a layer that is left out or misplaced shows."""
    rng = np.random.default_rng(0)

    def drawn(path, leaf):
        if leaf.ndim > 1:
            return rng.standard_normal(leaf.shape, np.float32) / math.prod(leaf.shape[:-1]) ** 0.5
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        centre = {"scale": 1.45, "var": 0.9}.get(path[-1].key, 0)
        # As in a trained network. At full strength, residual blocks would amplify rounding.
        if re.search(r"block\d+_[1-9].*/scale", name):
            centre = 0.6
        return centre + 0.1 * rng.standard_normal(leaf.shape, np.float32)

    shapes = jax.eval_shape(lambda: init_grader(architecture, jax.random.key(0)))
    unseen = ImageSet(np.empty((0, 32), np.uint8), np.empty((0, 64), np.uint8))
    return SavedModel(
        architecture,
        Preprocessing((("plain", side),) * len(architecture.backbones), None),
        jax.tree.map_with_path(drawn, shapes),
        trained_on=unseen,
        tuned_on=unseen,
        origin={"name": "random", "seed": 0, "epoch": 0, "sites": [], "synthetic": True},
        calibration=calibration,
    )
