import dataclasses

import cv2
import jax
import numpy as np
import pytest
from eyes import MODEL, eye

from drjax import load_model
from drjax.data.sets.synthetic import draw_fundus
from drjax.fundus.field import place_crop
from drjax.fundus.overlay import onto_original
from drjax.inference.model import Model
from drjax.model.heads import HEADS
from drjax.model.saliency import _log_odds_gradient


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


def test_a_cell_lands_where_its_convolutions_are_centred():
    placed = place_crop(np.pad(eye(0, size=300), ((0, 0), (80, 0), (0, 0))), 300, max_side=1000)
    cells = np.zeros((7, 7), np.float32)
    cells[2, 4] = 1  # five strides of 2 centre it on pixel (64, 128) of a 224 px view
    moments = cv2.moments(onto_original(cells, 224, placed))
    radius = 0.47 * 300
    expected = np.array([80 + 150, 150]) + radius * (np.array([128.5, 64.5]) / 112 - 1) - 0.5
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre, expected, atol=1.5)
