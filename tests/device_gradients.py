"""One batch's gradients on whatever devices there are. As a script, one host of several."""

import functools
import sys

import jax
import numpy as np
import optax

from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import init_grader
from drjax.runtime.devices import AXIS, Pmapped, replicate, to_host
from drjax.runtime.process import join_hosts
from drjax.training.recipe import Recipe
from drjax.training.step import gradients

BATCH = 8


def inputs(head):
    recipe = Recipe(Architecture(("tiny", "tiny"), "gate", head), Compute(), optax.adam(1e-3))
    variables = jax.jit(functools.partial(init_grader, recipe.architecture))(jax.random.key(0))
    rng = np.random.default_rng(0)
    # Each image has its own brightness, so that statistics kept per device would be far off.
    levels = np.linspace(40, 250, BATCH).reshape(-1, 1, 1, 1)
    views = tuple((rng.random((BATCH, s, s, 3)) * levels).astype(np.uint8) for s in (16, 19))
    batch = {"views": views, "label": np.array([0, 0, 0, 1, 2, 4, 4, 3], np.int32)}
    return functools.partial(gradients, recipe, key=jax.random.PRNGKey(1)), variables, batch


def on_one_device(head):
    function, variables, batch = inputs(head)
    mapped = jax.pmap(function, AXIS, in_axes=(None, 0), out_axes=None, devices=jax.devices()[:1])
    return flat(mapped(variables, jax.tree.map(lambda x: x[None], batch)))


def on_all_devices(head):
    function, variables, batch = inputs(head)
    share = jax.tree.map(lambda x: np.split(x, jax.process_count())[jax.process_index()], batch)
    return flat(Pmapped(function)(replicate(variables), share))


def flat(outputs):
    names = ("gradients", "statistics", "loss", "confusion")
    grads, statistics, metrics = to_host(outputs)
    trees = grads, statistics, metrics.loss, metrics.confusion
    return {
        name: np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(tree)])
        for name, tree in zip(names, trees, strict=True)
    }


def assert_same(ours, theirs):
    for name, expected in theirs.items():
        assert np.linalg.norm(ours[name] - expected) <= 1e-5 * np.linalg.norm(expected), name


if __name__ == "__main__":
    coordinator, host, output = sys.argv[1:]
    join_hosts(coordinator, 2, int(host))
    np.savez(output, devices=jax.device_count(), **on_all_devices("ordinal"))
