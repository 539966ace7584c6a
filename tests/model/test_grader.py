"""Tasks, pooling, stages, freezing and stochastic depth, on the smallest backbones."""

import dataclasses
import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from drjax.model.architecture import Architecture, Compute
from drjax.model.backbones import BACKBONES
from drjax.model.backbones.base import Mode
from drjax.model.backbones.convnet import Design, Stage, backbone_of
from drjax.model.backbones.vit import dinov2
from drjax.model.grader import apply_averaged, apply_grader, init_grader, layer_depths
from drjax.model.layout import Stock, Tuned

TASKS = (("oedema", "binary"), ("quality", "softmax"))
TINY = Architecture(("tiny",), "concat", tasks=TASKS, pooling="mean_max")
VIEWS = [np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), np.uint8)]
KEYS = jax.random.split(jax.random.key(0), 4)
SMALL_VIT = dinov2(width=64, blocks=2)


def random_variables(init):
    """From NumPy, because JAX's generator is slow to compile."""
    rng = np.random.default_rng(0)

    def draw(leaf):
        values = (
            rng.uniform(0.5, 1, leaf.shape) if leaf.ndim == 1 else rng.normal(0, 0.2, leaf.shape)
        )
        return values.astype(np.float32)

    return jax.tree.map(draw, jax.eval_shape(init, KEYS[0]))


@pytest.fixture(scope="module")
def variables():
    return random_variables(functools.partial(init_grader, TINY))


@functools.partial(jax.jit, static_argnums=0)
def averaged(architecture, variables, views):
    return apply_averaged(architecture, variables, views, stages=True)


def test_the_architecture_imports_no_jax():
    code = (
        "import sys, drjax.model.architecture as a; a.Architecture(); print('jax' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_each_task_has_logits_and_each_stage_a_map(variables):
    outputs = averaged(TINY, variables, VIEWS)
    assert jax.tree.map(jnp.shape, outputs.task_logits) == {"oedema": (4, 1), "quality": (4, 5)}
    assert [stage.shape[1:] for stage in outputs.stages[0]] == [(8, 8, 8), (8, 8, 8), (8, 8, 64)]
    last = np.asarray(outputs.maps[0])
    pooled = np.hstack([last.mean((1, 2)), 0.15 * last.max((1, 2))])
    np.testing.assert_allclose(outputs.features, pooled, atol=1e-5)


def test_each_head_starts_from_its_own_weights_and_tasks_leave_the_main_one_alone():
    def params_with(*tasks):
        architecture = Architecture(("tiny",), "concat", "linear", tasks=tasks)
        return init_grader(architecture, KEYS[0], [{"params": {}}])["params"]

    params = params_with(("first", "linear"), ("second", "linear"))
    np.testing.assert_array_equal(params["head"]["kernel"], params_with()["head"]["kernel"])
    assert (
        len({head["kernel"][0, 0].item() for head in [params["head"], *params["tasks"].values()]})
        == 3
    )


def test_flips_average_each_views_own_maximum(variables):
    singly = [
        averaged(TINY, variables, [view]).features for view in (VIEWS[0], VIEWS[0][:, :, ::-1])
    ]
    together = averaged(dataclasses.replace(TINY, flips=2), variables, VIEWS).features
    np.testing.assert_allclose(together, np.mean(singly, axis=0), atol=1e-5)


def test_inference_asks_for_full_float32(variables):
    text = averaged.lower(TINY, variables, VIEWS).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_frozen_stages_get_no_gradient_and_keep_their_statistics(variables):
    def loss_of(params):
        both, compute = variables | {"params": params}, Compute(frozen_stages=2)
        outputs, batch_stats = apply_grader(TINY, both, VIEWS, compute, dropout_keys=KEYS)
        return sum(map(jnp.sum, [outputs.logits, *outputs.task_logits.values()])), batch_stats

    grads, batch_stats = jax.jit(jax.grad(loss_of, has_aux=True))(variables["params"])
    depths = layer_depths(TINY, variables["params"])
    assert set(jax.tree.leaves(depths)) == {0, 1, 2, TINY.depth}
    learns = jax.tree.map(lambda grad: np.any(np.asarray(grad)), grads)
    assert learns == jax.tree.map(lambda depth: depth >= 2, depths)
    moved = jax.tree.map(
        lambda *pair: not np.array_equal(*pair), batch_stats, variables["batch_stats"]
    )
    assert [name for name, part in moved["branch0"].items() if any(jax.tree.leaves(part))] == [
        "top_norm"
    ]


@pytest.mark.parametrize("name", ["v2_b0", "b0_early", "dinov2_small"])
def test_every_parameter_is_in_one_stage(name):
    params = jax.eval_shape(BACKBONES[name].init, jax.random.key(0))["params"]
    assert sorted(part for stage in BACKBONES[name].stages for part in stage) == sorted(params)


def test_stochastic_depth_drops_more_with_depth_and_keeps_the_mean():
    keys = jax.random.split(jax.random.key(0), 20_000)
    scales = np.array(list(Mode(keys=keys, drop_path=0.4).path_scales(4)))
    np.testing.assert_allclose((scales == 0).mean(1), [0, 0.1, 0.2, 0.3], atol=0.01)
    np.testing.assert_allclose(scales.mean(1), 1, atol=0.02)


@pytest.mark.parametrize("family", ["convolutions", "transformer"])
def test_a_dropped_block_passes_its_input_on_unless_it_is_frozen(family):
    block = Stage(expansion=2, kernel=3, stride=1, channels=8, blocks=1, fused=True)
    convolutions = family == "convolutions"
    backbone = backbone_of(Design(8, (block, block), 0)) if convolutions else SMALL_VIT
    layout, keys = Tuned(32) if convolutions else Stock(), jax.random.split(KEYS[0], 32)
    images = np.random.default_rng(0).standard_normal((32, 14, 14, 3), np.float32)

    @jax.jit
    def skipped(variables, images, keys):
        modes = [Mode(layout, keys, None, 0.9, n) for n in (0, 3)]
        runs = [
            map(layout.channels_last, backbone.apply(variables, images, m)[0][1:3]) for m in modes
        ]
        return [jnp.equal(*maps).all((1, 2, 3)).sum() for maps in runs]

    training, frozen = skipped(random_variables(backbone.init), images, keys)
    assert frozen == 0 < training < 24


@pytest.mark.parametrize("layout", ["stock", "tuned"])
def test_the_pixels_have_a_gradient(variables, layout):
    def logit(view):
        return apply_grader(TINY, variables, [view], Compute(layout))[0].features.sum()

    view, both = VIEWS[0].astype(np.float32), jax.jit(jax.value_and_grad(logit))
    value, slope = both(view)
    assert value == pytest.approx(averaged(TINY, variables, VIEWS).features.sum().item(), rel=1e-5)
    step = 0.5 * np.sign(slope)
    assert both(view + step)[0] - both(view - step)[0] == pytest.approx(
        abs(slope).sum().item(), rel=0.05
    )
    assert np.isnan(both(view / 255)[0])


def test_the_stock_layout_has_forward_mode_derivatives(variables):
    def logits(view):
        return apply_grader(TINY, variables, [view], Compute("stock"))[0].logits

    view = VIEWS[0].astype(np.float32)
    assert jax.eval_shape(functools.partial(jax.jvp, logits), [view], [view])[1].shape == (4, 4)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (
            [VIEWS[0] / 255],
            r"`views\[0\]` must be pixels on the scale of 0 to 255, not from 0 to 1",
        ),
        ([(VIEWS[0] - 128.0) / 58], "scale of 0 to 255"),
        ([VIEWS[0].astype(np.uint16) * 257], "scale of 0 to 255"),
        ([VIEWS[0] * np.nan], "scale of 0 to 255"),
        ([VIEWS[0] > 0], "not of bool"),
        ([VIEWS[0][0]], r"\(batch, height, width, 3\), not \(16, 16, 3\)"),
        ([VIEWS[0].transpose(0, 3, 1, 2)], r"not \(4, 3, 16, 16\)"),
        ([VIEWS[0][:, :0]], r"not \(4, 0, 16, 3\)"),
        (VIEWS[0], "`views` must be a list or tuple .* not ndarray"),
        (VIEWS * 2, "an entry for each of the backbones .* not 2"),
    ],
)
def test_wrong_views_are_refused(variables, views, message):
    with pytest.raises((ValueError, TypeError), match=message):
        apply_grader(TINY, variables, views)


def test_other_wrong_arguments_are_refused(variables):
    with pytest.raises(ValueError, match="`variables` must hold"):
        apply_grader(TINY, variables["params"], VIEWS)
    with pytest.raises(ValueError, match=r"`variables\[.params.\]` must hold .*branch1"):
        apply_grader(Architecture(("tiny", "tiny"), "concat"), variables, VIEWS * 2)
    with pytest.raises(ValueError, match="a key for each of the 4 examples"):
        apply_grader(TINY, variables, VIEWS, dropout_keys=KEYS[0])
    with pytest.raises(ValueError, match=r"`backbones` must be a list .* not 1"):
        init_grader(Architecture(), KEYS[0], [variables])


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (Architecture, "backbones", "b0"),
        (Architecture, "flips", 3),
        (Architecture, "pooling", "max"),
        (Architecture, "tasks", (("a", "binary"), ("a", "corn"))),
        (Compute, "layout", "fast"),
        (Compute, "dtype", "float16"),
        (Compute, "drop_path", 1.0),
        (Compute, "frozen_stages", -1),
    ],
)
def test_a_wrong_field_is_named(kind, field, value):
    with pytest.raises(ValueError, match=f"`{field}` must be"):
        kind(**{field: value})
