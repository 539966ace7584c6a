import functools

import device_gradients
import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from drjax.errors import UserError
from drjax.model.grader import Architecture, Compute, init_grader
from drjax.model.loops import barrier
from drjax.runtime import devices
from drjax.training.step import Recipe, init_state, train_step


@pytest.mark.parametrize("head", ["ordinal", "corn"])
def test_two_devices_give_one_devices_gradients_and_statistics(head):
    assert jax.device_count() == 2
    one = device_gradients.on_one_device(head)
    assert np.linalg.norm(one["gradients"]) > 0.01
    device_gradients.assert_same(device_gradients.on_all_devices(head), one)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_step_lowers_for_cuda(precision):
    recipe = Recipe(
        Architecture(("narrow", "tiny"), "concat"), Compute("stock", precision), optax.adam(1e-4)
    )
    key = jax.random.key(0)
    state = jax.eval_shape(lambda: init_state(recipe, init_grader(recipe.architecture, key), key))
    rows = np.zeros((2, 2), np.int32)
    batch = {"views": (np.zeros((2, 2, 32, 32, 3), np.uint8),) * 2, "label": rows, "request": rows}
    step = jax.pmap(
        functools.partial(train_step, recipe), devices.AXIS, in_axes=(None, 0), out_axes=None
    )
    lowered = jax.jit(step).trace(state, batch).lower(lowering_platforms=("cuda",))

    convolutions = [
        line for line in lowered.as_text().splitlines() if "stablehlo.convolution" in line
    ]
    assert any("feature_group_count = 48" in line for line in convolutions)
    assert all(("xbf16>" in line) == (precision == "bfloat16") for line in convolutions)
    new_state, _ = lowered.out_info
    assert {leaf.dtype.name for leaf in jax.tree.leaves(new_state.variables)} == {"float32"}


def test_a_batch_that_the_devices_do_not_divide_is_refused():
    with pytest.raises(UserError, match=r"batch of 7 .* 2 devices.*--config.batch_size=8"):
        devices.check_batch_size(7)


def test_running_out_of_memory_names_the_batch_size():
    terabytes = devices.Pmapped(lambda x, _: barrier(jax.numpy.full((2**20, 2**20), x)).sum())
    with (
        pytest.raises(UserError, match=r"batch of 16 does not fit.*--config.batch_size=8"),
        devices.explain_out_of_memory(16),
    ):
        terabytes(devices.replicate(np.float32(1)), np.zeros(2))


@pytest.mark.parametrize(
    ("message", "raised"),
    [("RESOURCE_EXHAUSTED: Out of memory", UserError), ("INTERNAL", jax.errors.JaxRuntimeError)],
)
def test_only_a_gpus_memory_errors_are_explained(message, raised):
    with pytest.raises(raised), devices.explain_out_of_memory(16):
        raise jax.errors.JaxRuntimeError(message)


def test_the_kept_weights_are_a_moving_average_of_the_trained_ones():
    recipe = Recipe(Architecture(("tiny",), "concat"), Compute("stock"), optax.adam(0.1), 4)
    key, rng = jax.random.key(0), np.random.default_rng(0)
    first = jax.jit(functools.partial(init_grader, recipe.architecture))(key)
    state = init_state(recipe, first, key)._replace(step=np.int32(1000))
    labels = np.arange(4, dtype=np.int32)
    batch = {"views": (rng.integers(256, size=(4, 16, 16, 3), dtype=np.uint8),), "label": labels}
    step = devices.Pmapped(functools.partial(train_step, recipe))
    state, _ = step(devices.replicate(state), batch | {"request": 0 * labels})
    start, trained, kept = (
        ravel_pytree(tree)[0] for tree in (first, state.variables, state.eval_variables)
    )
    assert np.abs(trained - start).max() > 0.05
    np.testing.assert_allclose(kept, 0.75 * start + 0.25 * trained, atol=1e-6)
