import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from drjax.data.sets.synthetic import draw_fundus
from drjax.fundus.field import crop_field
from drjax.fundus.fingerprint import near_identical_groups, near_identical_matches, signature


def test_copies_are_grouped_and_other_eyes_are_not(retina):
    _, jpeg = cv2.imencode(".jpg", retina[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 50])
    images = [
        retina,
        cv2.flip(retina, 1),  # as like it as a fellow eye could be
        cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB),
        cv2.resize(retina, (224, 224), interpolation=cv2.INTER_AREA),
        cv2.copyMakeBorder(retina, 200, 10, 10, 300, cv2.BORDER_CONSTANT),
        cv2.convertScaleAbs(retina, alpha=0.7),
        *(draw_fundus(0, np.random.default_rng(seed), 64)[0] for seed in range(40)),
    ]
    signatures = [signature(crop_field(image, 224)) for image in images]
    assert signatures[0].nbytes == 64
    assert near_identical_groups(signatures) == [[0, 2, 3, 4, 5]]


def test_the_crop_size_does_not_matter(retina):
    signatures = [signature(crop_field(retina, size)) for size in (64, 300, 512)]
    assert near_identical_groups(signatures) == [[0, 1, 2]]


@given(st.integers(0, 10**6))
def test_the_index_agrees_with_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    originals = rng.random((40, 512)) < 0.5
    noise = rng.random((60, 512)) < rng.choice([0, 0.05], (60, 1))
    bits = originals[rng.integers(40, size=60)] ^ noise
    close = cdist(bits, bits, "hamming") <= 100 / 512
    count, component = connected_components(close)
    groups = [np.flatnonzero(component == label).tolist() for label in range(count)]

    signatures = np.packbits(bits, axis=1)
    assert near_identical_groups(signatures) == sorted(g for g in groups if len(g) > 1)
    matches = near_identical_matches(signatures[:25], signatures[25:])
    np.testing.assert_array_equal(matches, close[:25, 25:].any(axis=1))


def test_empty_inputs():
    one = [np.zeros(64, np.uint8)]
    assert near_identical_groups([]) == near_identical_groups(one) == []
    assert near_identical_matches(one, []).tolist() == [False]
    assert near_identical_matches([], one).tolist() == []
