from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drjax.data import sampling
from drjax.data.cameras import camera_offsets, frame_shape
from drjax.data.config import DataConfig
from drjax.data.examples import Example
from drjax.errors import UserError
from drjax.fundus.field import Crop, circle
from drjax.fundus.transforms import cut

LABELS = np.repeat([0, 2, 4], [81, 9, 1])


def weights_of(method, sets=("one",) * 91, **settings):
    examples = [Example(name, "", Path(), 0) for name in sets]
    return sampling.draw_weights(method, LABELS, examples, DataConfig(**settings))


def make_sampler(method, labels, batch_size, seed, **settings):
    return sampling.make_sampler(method, labels, weights_of(method, **settings), batch_size, seed)


def test_a_shuffled_epoch_repeats_no_image_and_the_next_has_another_order():
    sample = make_sampler("shuffled", LABELS, batch_size=7, seed=1)
    first, second = np.array([sample(number, None) for number in range(182)]).reshape(2, 91)
    assert sorted(first) == sorted(second) == list(range(91))
    assert first.tolist() != second.tolist()
    assert make_sampler("shuffled", LABELS, 7, seed=1)(100, None) == second[9]  # as on resuming


def test_images_past_the_last_full_batch_get_their_turn():
    sample = make_sampler("shuffled", LABELS, batch_size=16, seed=1)
    epochs = np.array([sample(number, None) for number in range(80 * 6)]).reshape(6, 80)
    assert all(len(set(epoch)) == 80 for epoch in epochs)
    assert len(np.unique(epochs)) == 91


@given(st.integers(0, 10**6))
def test_a_tempered_epoch_follows_the_roots_of_the_counts(seed):
    order = sampling.epoch_order(weights_of("tempered"), 91, np.random.default_rng(seed))
    wanted = np.repeat([63 / 81, 21 / 9, 7], [81, 9, 1])  # 9 to 3 to 1 of 91
    assert (abs(np.bincount(order, minlength=91) - wanted) < 1 + 1e-9).all()


def test_even_sets_gives_each_set_half_an_epoch_whatever_its_size_and_grades():
    sets = ["large"] * 76 + ["small"] * 15
    sample = make_sampler("even_sets", LABELS, batch_size=10, seed=1, sets=sets)
    times = np.bincount([sample(number, None) for number in range(90)], minlength=91)
    assert times[76:].tolist() == [3] * 15
    assert sorted(times[:76]) == [0] * 31 + [1] * 45


def test_sites_get_their_shares_and_grades_a_power_of_their_counts():
    sets = ["a"] * 72 + ["b"] * 19  # b has 9, 9 and 1 of the three grades
    weights = weights_of("sites", sets, site_shares=("b=0.7", "a=0.3"), grade_power=0.5)
    totals = np.add.reduceat(weights, [0, 72, 81, 90])
    np.testing.assert_allclose(totals, [0.3, 0.3, 0.3, 0.1])


@pytest.mark.parametrize("shares", ["a=1", "a=1 b=0", "a=1 b", "a=1 b=1 c=1", "a=1 b=1 b=2"])
def test_shares_must_name_each_site_once(shares):
    with pytest.raises(UserError, match="as in a=1,b=1"):
        weights_of("sites", ["a"] * 72 + ["b"] * 19, site_shares=tuple(shares.split()))


@pytest.mark.parametrize(("conditional", "odds"), [(False, 1 / 9), (True, 1)])
def test_a_cameras_offset_is_its_odds_ratio(conditional, odds):
    labels = np.repeat([0, 1, 2, 0, 1, 2], np.array([8, 1, 1, 2, 4, 4]) * 10_000)
    cameras = np.repeat(["a", "b"], 100_000)
    offsets = camera_offsets(cameras, labels, np.ones(len(labels)), conditional)
    overall = 1 if conditional else 1 / 3
    np.testing.assert_allclose(np.exp(offsets[0]), [1 / 4, odds / overall], rtol=0.01)


def test_frames_differ_by_their_cut():
    whole = Crop(np.zeros((100, 100, 3), np.uint8), circle(100))
    shapes = [frame_shape(crop).tolist() for crop in (whole, cut(whole, 0.08), cut(whole, 0, 0.03))]
    assert shapes == [[0, 0], [0, 2], [1, 0]]
