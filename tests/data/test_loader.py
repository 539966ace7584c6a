import threading

import numpy as np
import pytest
from scipy.stats import chisquare

from drjax.data import loader
from drjax.data.loader import training_batches
from drjax.data.sets.synthetic import draw_fundus
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import Preprocessing

PREPROCESSING = Preprocessing((("graham", 24), ("clahe", 32)), None)
LABELS = [0, 0, 0, 0, 0, 0, 0, 2, 2, 4]


@pytest.fixture(scope="module")
def crops():
    rng = np.random.default_rng(0)
    return [crop_field(draw_fundus(label, rng, 48, 0)[0], 32) for label in LABELS]


def train(crops, **options):
    defaults = {"batch_size": 4, "seed": 1, "start_step": 0, "end_step": 5, "workers": 1}
    return training_batches(crops, LABELS, PREPROCESSING, Augmentation(), **(defaults | options))


def stacked(batches):
    """The labels and each view, as [step, row, ...]."""
    columns = zip(*((batch["label"], *batch["views"]) for batch in batches), strict=True)
    return [np.stack(column) for column in columns]


def test_shapes_and_types(crops):
    assert [(array.shape, array.dtype) for array in stacked(train(crops))] == [
        ((5, 4), np.int32),
        ((5, 4, 24, 24, 3), np.uint8),
        ((5, 4, 32, 32, 3), np.uint8),
    ]
    assert list(train(crops, start_step=5)) == []


@pytest.mark.parametrize(
    ("hosts", "workers", "start"), [(1, 0, 0), (1, 3, 2), (2, 1, 0), (4, 2, 3)]
)
def test_the_stream_is_the_same_however_it_is_read(crops, hosts, workers, start):
    shares = [
        stacked(train(crops, host=host, hosts=hosts, workers=workers, start_step=start))
        for host in range(hosts)
    ]
    for whole, *parts in zip(stacked(train(crops)), *shares, strict=True):
        np.testing.assert_array_equal(np.concatenate(parts, axis=1), whole[start:])


def test_draws_are_balanced_and_seeds_unrelated(monkeypatch):
    monkeypatch.setattr(loader, "make_views", lambda index, *_: (index, index))
    draws = []
    for seed in (1, 2):
        labels, views, _ = stacked(train(range(10), seed=seed, batch_size=100, end_step=30))
        draws.append(views.ravel())
        np.testing.assert_array_equal(labels.ravel(), np.take(LABELS, draws[-1]))
    chances = np.array([1 / 7] * 7 + [1 / 2] * 2 + [1]) / 3
    assert chisquare(np.bincount(draws[0]), 3000 * chances).pvalue > 0.01
    for shift in (-100, -1, 0, 1, 100):
        agreement = np.mean(draws[0] == np.roll(draws[1], shift))
        assert agreement == pytest.approx(np.sum(chances**2), abs=0.03)


def test_each_draw_has_its_own_augmentation(crops):
    labels, views, _ = stacked(train(crops, end_step=20))
    assert len({view.tobytes() for view in views[labels == 4]}) > 5  # of one photograph


def test_an_abandoned_loader_reads_little_and_leaves_no_thread(crops, monkeypatch):
    made = []
    monkeypatch.setattr(loader, "make_views", lambda *_: made.append(1) or (0, 0))
    before = set(threading.enumerate())
    batches = train(crops, end_step=10**9, workers=2)
    next(batches)
    threads = set(threading.enumerate()) - before
    del batches
    for thread in threads:
        thread.join(30)
    assert threads
    assert not any(thread.is_alive() for thread in threads)
    assert len(made) <= 4 * 4


def test_a_workers_error_reaches_the_caller_unchanged(crops, monkeypatch):
    def fail(*_):
        raise UserError("The cache is damaged.")

    monkeypatch.setattr(loader, "make_views", fail)
    with pytest.raises(UserError) as refusal:
        next(train(crops))
    assert str(refusal.value) == "The cache is damaged."


def test_hosts_must_divide_the_batch(crops):
    with pytest.raises(ValueError, match="no equal share"):
        train(crops, hosts=3)
