import dataclasses
import functools

import device_gradients
import jax
import numpy as np
import optax
import pytest
from scipy.special import expit
from sklearn.metrics import confusion_matrix, log_loss

from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import apply_grader, init_grader, layer_depths
from drjax.runtime import devices
from drjax.training.config import OptimizerConfig
from drjax.training.loop import compile_step
from drjax.training.optimizer import make_optimizer
from drjax.training.packing import unpack
from drjax.training.recipe import MAIN_TASK, Recipe
from drjax.training.step import init_state, pack_state, train_step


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
    state = jax.eval_shape(
        lambda: pack_state(recipe, init_state(recipe, init_grader(recipe.architecture, key), key))
    )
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


TWO_TASKS = Architecture(("tiny",), "concat", "linear", tasks=(("other", "linear"),))
PROBE = Recipe(
    TWO_TASKS, Compute("stock", frozen_stages=99), optax.sgd(1.0), task_weights={"other": 0.5}
)
RNG = np.random.default_rng(0)
BATCH = {
    "views": (RNG.integers(256, size=(8, 16, 16, 3), dtype=np.uint8),),
    # Each half of the rows, dealt in turn, has as many labels. The first device has no `other`.
    "label": np.array([0, 1, -1, -1, 2, 3, 4, 0], np.int32),
    "task_labels": {"other": np.array([-1, -1, -1, -1, 1, 0, 3, 2], np.int32)},
    "logit_offsets": RNG.normal(size=(8, 2)).astype(np.float32),
}


@pytest.fixture(scope="module")
def first():
    return devices.to_host(jax.jit(functools.partial(init_grader, TWO_TASKS))(jax.random.key(0)))


def stepped(recipe, variables, packed=False):
    state = devices.to_host(init_state(recipe, variables, jax.random.key(0)))
    state = state._replace(step=np.int32(1000))  # past the start, when the EMA is short
    state = devices.replicate(pack_state(recipe, state) if packed else state)
    return unpack(devices.to_host(compile_step(recipe)(state, BATCH)))


def moves(before, state):
    return jax.tree.map(np.subtract, state.variables["params"], before["params"])


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


@pytest.fixture(scope="module")
def probed(first):
    return stepped(PROBE, first)


@pytest.fixture(scope="module")
def logits(first):
    forward = jax.jit(lambda: apply_grader(TWO_TASKS, first, BATCH["views"], Compute("stock"))[0])
    return devices.to_host(forward())


def test_the_loss_skips_missing_labels_weighs_tasks_and_offsets_two_logits(probed, logits):
    def cross_entropy(logits, labels):
        exceeds, known = labels[:, None] > np.arange(4), labels >= 0
        return log_loss(exceeds[known].ravel(), expit(logits[known]).ravel())

    offset = logits.logits + np.pad(BATCH["logit_offsets"], ((0, 0), (0, 2)))
    other = cross_entropy(logits.task_logits["other"], BATCH["task_labels"]["other"])
    _, metrics = probed
    assert metrics.task_losses["other"] == pytest.approx(other, rel=1e-5)
    assert metrics.loss == pytest.approx(
        cross_entropy(offset, BATCH["label"]) + other / 2, rel=1e-5
    )
    grades = (logits.logits > 0).sum(axis=1)  # without the offsets
    np.testing.assert_array_equal(
        metrics.confusion, confusion_matrix(BATCH["label"], grades, labels=range(5))
    )


def test_a_users_loss_replaces_the_heads_and_is_masked(logits):
    recipe = dataclasses.replace(PROBE, loss=lambda logits, labels: (logits[:, 0] - labels) ** 2)
    errors = (logits.logits[:, 0] - BATCH["label"])[BATCH["label"] >= 0]
    loss = recipe.task_loss(MAIN_TASK, logits.logits, BATCH["label"])
    assert loss == pytest.approx(np.mean(errors**2), rel=1e-5)


def test_a_probe_leaves_the_backbone_alone_and_has_no_backward_pass_through_it(first, probed):
    state, _ = probed
    for collection in first:
        after, before = (flat(tree[collection]["branch0"]) for tree in (state.variables, first))
        np.testing.assert_array_equal(after, before)
    assert flat(moves(first, state)["head"]).any()

    def convolutions(recipe):
        step = functools.partial(train_step, recipe)
        state = init_state(recipe, first, jax.random.key(0))
        traced = jax.make_jaxpr(step, axis_env=[(devices.AXIS, 1)])(state, BATCH)
        return str(traced).count("conv_general_dilated")

    assert convolutions(PROBE) == 2  # the stem's and one block's, forward
    assert convolutions(dataclasses.replace(PROBE, compute=Compute("stock"))) == 5


def test_accumulated_gradients_are_the_whole_batchs_and_are_clipped_together(first, probed):
    whole, norm = flat(moves(first, probed[0])), float(probed[1].gradient_norm)
    assert norm == pytest.approx(np.linalg.norm(whole), rel=1e-4)
    recipe = dataclasses.replace(PROBE, accumulation_steps=2, clip_norm=norm / 4)
    state, metrics = stepped(recipe, first)
    np.testing.assert_allclose(flat(moves(first, state)), whole / 4, atol=1e-6)
    np.testing.assert_allclose(flat(metrics), flat(probed[1]), rtol=1e-5)


FINE_TUNING = dataclasses.replace(
    PROBE,
    compute=Compute("stock", frozen_stages=1),
    optimizer=make_optimizer(OptimizerConfig(weight_decay=0.01), 0.1),
    ema_steps=4,
    clip_norm=0.5,
    layer_decay=0.5,
)


@pytest.fixture(scope="module")
def fine_tuned(first):
    return stepped(FINE_TUNING, first)[0]


def test_each_stage_learns_at_its_own_rate(first, fine_tuned):
    """Adam's first step moves a weight by its learning rate."""
    depths = flat(layer_depths(TWO_TASKS, first["params"]))
    largest = flat(jax.tree.map(lambda move: abs(move).max(), moves(first, fine_tuned)))
    rates = [largest[depths == depth].max() for depth in range(4)]
    assert rates == pytest.approx([0, 0.025, 0.05, 0.1], rel=0.03)
    assert rates[0] == 0  # weight decay spares a frozen stage too


def test_the_kept_weights_are_a_moving_average_of_the_trained_ones(first, fine_tuned):
    start, trained, kept = map(flat, (first, fine_tuned.variables, fine_tuned.eval_variables))
    assert np.abs(trained - start).max() > 0.05
    np.testing.assert_allclose(kept, 0.75 * start + 0.25 * trained, atol=1e-6)


def test_a_packed_state_takes_the_same_step_in_few_buffers(first, fine_tuned):
    state, _ = stepped(FINE_TUNING, first, packed=True)
    assert jax.tree.structure(state) == jax.tree.structure(fine_tuned)
    # Adam turns the rounding of a gradient near 0 into a whole step, so its moments are compared.
    np.testing.assert_allclose(flat(state.optimizer), flat(fine_tuned.optimizer), atol=1e-7)
    decided = abs(flat(state.optimizer[0].mu)) > 1e-6
    ours, theirs = (flat(s.variables["params"])[decided] for s in (state, fine_tuned))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    for part in (lambda s: s.variables["batch_stats"], lambda s: s.ema["params"]["head"]):
        np.testing.assert_allclose(flat(part(state)), flat(part(fine_tuned)), atol=1e-5)
    # Kernels and vectors at four depths, for the weights, their EMA and Adam's two moments.
    assert len(jax.tree.leaves(pack_state(FINE_TUNING, state))) == 4 * 8 + 2 + 3
