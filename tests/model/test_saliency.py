import dataclasses

import cv2
import jax
import numpy as np
import pytest
from eyes import MODEL
from scipy.ndimage import center_of_mass

from drjax import load_model
from drjax.data.sets.synthetic import draw_fundus
from drjax.inference.model import Model
from drjax.model.architecture import Architecture
from drjax.model.backbones import BACKBONES
from drjax.model.backbones.base import Backbone, Mode
from drjax.model.backbones.convnet import backbone_of
from drjax.model.backbones.efficientnet import scaled
from drjax.model.backbones.vit import dinov2
from drjax.model.heads import HEADS
from drjax.model.saliency import _log_odds_gradient, apply_explained


@pytest.fixture(scope="module")
def model():
    return load_model(MODEL, batch_size=4)


@pytest.fixture(scope="module")
def planted():
    """Off-centre in a wide frame, so that a map which is put back wrongly misses."""
    drawn = (draw_fundus(2, np.random.default_rng(n), 160, site=n % 2) for n in range(8))
    return [
        (np.pad(image, ((0, 0), (90, 10), (0, 0))), np.pad(lesions, ((0, 0), (90, 10))))
        for image, lesions in drawn
    ]


def maps_of(model, planted):
    return [sum(found.evidence) for found in model.explain([image for image, _ in planted])]


def times_chance(heat, image, lesions):
    return heat[lesions].sum() / heat.sum() / lesions[image.any(axis=-1)].mean()


def test_the_mass_lies_on_the_lesions_and_leaves_them_with_random_weights(model, planted):
    learnt = maps_of(model, planted)
    assert min(times_chance(heat, *pair) for heat, pair in zip(learnt, planted, strict=True)) > 3

    rng = np.random.default_rng(0)
    variables = model.saved.variables | {
        "params": jax.tree.map(lambda x: rng.permuted(x), model.saved.variables["params"])
    }
    random = maps_of(Model(dataclasses.replace(model.saved, variables=variables), 4), planted)
    for first, second, (image, lesions) in zip(learnt, random, planted, strict=True):
        field = image.any(axis=-1)
        assert np.corrcoef(first[field], second[field])[0, 1] < 0.5
        assert times_chance(second, image, lesions) < 2


@pytest.mark.parametrize("head", HEADS)
def test_the_surest_logits_still_have_a_gradient(head):
    rising = np.arange({"softmax": 5, "binary": 1}.get(head, 4), dtype=np.float32)
    logits = np.array([40 * rising + 50, -40 * rising - 50, 0.1 * rising])
    gradient = np.asarray(jax.jit(_log_odds_gradient, static_argnums=0)(HEADS[head], logits))
    assert np.isfinite(gradient).all()
    assert (abs(gradient).max(axis=1) > 0.1).all()


def test_the_ordinal_heads_map_is_of_its_second_largest_logit():
    logits = np.float32([[3, 1, -1, -4], [60, 20, 30, -9]])
    gradient = jax.jit(_log_odds_gradient, static_argnums=0)(HEADS["ordinal"], logits)
    np.testing.assert_allclose(gradient, [[0, 1, 0, 0], [0, 0, 1, 0]], atol=1e-4)


@pytest.mark.parametrize(
    ("backbone", "stage"),
    [
        (backbone_of(scaled(0.05, 0.1, stages=4)._replace(top=0)), 4),
        (backbone_of(scaled(0.05, 0.1, stages=4)._replace(top=0, tensorflow=True)), 4),
        (dinov2(width=64, blocks=0), 0),
    ],
    ids=["PyTorch's padding", "TensorFlow's padding", "patches"],
)
def test_a_cell_is_centred_on_the_pixels_that_it_sees(backbone, stage):
    """With equal weights, and biases that keep SiLU straight, those pixels lie symmetrically."""
    shapes = jax.eval_shape(backbone.init, jax.random.key(0))

    def uniform(path, leaf):
        value = {"mean": 0, "var": 1, "scale": 1, "bias": 20}.get(path[-1].key, 1)
        return np.full(leaf.shape, 0 if path[-2].key in ("squeeze", "excite") else value, "f")

    def cell(images, variables):
        return backbone.apply(variables, images, Mode())[0][stage][0, 5, 4].sum()

    images, variables = np.zeros((1, 182, 180, 3), "f"), jax.tree.map_with_path(uniform, shapes)
    seen = np.asarray(jax.jit(jax.grad(cell))(images, variables))[0].sum(-1)
    cells = jax.eval_shape(lambda: backbone.apply(variables, images, Mode())[0][stage]).shape
    wanted = backbone.centres(182, cells[1])[5], backbone.centres(180, cells[2])[4]
    np.testing.assert_allclose(center_of_mass(seen), wanted, atol=0.01)


def test_the_map_is_the_gradient_times_the_centred_activation_of_an_earlier_stage(monkeypatch):
    def apply(variables, images, mode):
        fine = images[:, ::4, ::4]
        return [fine, 2 * mode.probed(0, fine)], {}

    own = Backbone(None, apply, width=3, mean=(0, 0, 0), deviation=(1, 1, 1), evidence_stage=0)
    monkeypatch.setitem(BACKBONES, "own", own)
    head = {"kernel": np.tile(np.float32([[1], [0], [0]]), 4), "bias": np.float32([3, 1, -1, -3])}
    variables = {"params": {"branch0": {}, "fusion": {}, "head": head}, "batch_stats": {}}
    view = np.zeros((1, 16, 16, 3), np.uint8)
    view[0, 4:8, 8:12, 0] = view[0, 12:, :4, 1] = 255  # the head sees only red
    architecture = Architecture(("own",), "concat", "linear", flips=2)
    outputs = jax.jit(apply_explained, static_argnums=0)(architecture, variables, [view])
    np.testing.assert_allclose(outputs.logits[0], head["bias"] + 2 / 16, atol=1e-6)
    wanted = cv2.resize(2 * (view[0, ::4, ::4, 0] / 255 - 1 / 16), (8, 8)).clip(0)
    np.testing.assert_allclose(outputs.evidence[0][0], wanted, atol=1e-4)
