import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drjax.data.sampling import epoch_order, make_sampler

LABELS = np.repeat([0, 2, 4], [81, 9, 1])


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
    order = epoch_order(LABELS, 0.5, 91, np.random.default_rng(seed))
    wanted = np.repeat([63 / 81, 21 / 9, 7], [81, 9, 1])  # 9 to 3 to 1 of 91
    assert (abs(np.bincount(order, minlength=91) - wanted) < 1 + 1e-9).all()


def test_even_sets_gives_each_set_half_an_epoch_whatever_its_size_and_grades():
    sets = ["large"] * 76 + ["small"] * 15
    sample = make_sampler("even_sets", LABELS, batch_size=10, seed=1, sets=sets)
    times = np.bincount([sample(number, None) for number in range(90)], minlength=91)
    assert times[76:].tolist() == [3] * 15
    assert sorted(times[:76]) == [0] * 31 + [1] * 45
