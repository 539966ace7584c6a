import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from drjax.fundus.field import circle, masked
from drjax.scoring.shortcuts import check_shortcut, outline_and_colour

N = 200


@pytest.fixture(scope="module")
def cameras():
    """The second camera's frame is wider, and it saw most of the disease."""
    rng = np.random.default_rng(0)
    second = rng.random(N) < 0.5
    diseased = second ^ (rng.random(N) < 0.1)
    labels = np.where(diseased, rng.integers(2, 5, N), rng.integers(0, 2, N))
    return {"size": 640.0 + 128 * second[:, None], "colour": rng.random((N, 1))}, labels


def test_labels_that_follow_the_camera_are_flagged_with_their_cue(cameras):
    cues, labels = cameras
    found = check_shortcut(cues, labels, labels >= 2, np.arange(N))
    assert found.flagged
    size, colour = found.auc_from.values()
    assert size.low < roc_auc_score(labels >= 2, cues["size"][:, 0]) < size.high
    assert colour.low < 0.5 < colour.high


def test_shuffled_labels_pass(cameras):
    labels = np.random.default_rng(0).permutation(cameras[1])
    found = check_shortcut({"size": cameras[0]["size"]}, labels, labels >= 2, np.arange(N))
    assert not found.flagged
    assert found.qwk.low < 0 < found.qwk.high


def test_recognising_a_patient_is_no_shortcut():
    rng, patient = np.random.default_rng(0), np.arange(480) // 12
    cues, diseased = {"colour": rng.random((40, 3))[patient]}, patient % 2 == 0
    assert check_shortcut(cues, None, diseased, np.arange(480)).flagged
    assert not check_shortcut(cues, None, diseased, patient).flagged


def test_too_few_patients_or_one_label_give_no_verdict(cameras):
    cues, labels = cameras
    assert check_shortcut(cues, labels, labels >= 2, np.arange(N) % 29) is None
    assert check_shortcut(cues, 0 * labels, labels > 4, np.arange(N)) is None


def test_the_cues_hold_the_cut_and_the_colour_but_no_retina():
    mask = circle(60) & (np.arange(60) >= 10)[:, None]
    image = np.full((60, 60, 3), (150, 80, 40), np.uint8)
    outline, colour = np.split(outline_and_colour(masked(image, mask)), [36])
    assert (outline[:6].max(), outline[14]) == pytest.approx((0, 1))
    assert colour == pytest.approx([150, 80, 40])
