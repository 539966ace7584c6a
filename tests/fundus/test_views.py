import cv2
import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import skimage.exposure
from hypothesis import given
from hypothesis import strategies as st

from drjax.fundus.augment import Augmentation, augment
from drjax.fundus.field import Crop, masked, resize_crop
from drjax.fundus.histogram import cumulative_histogram, match_histogram, pooled_histogram
from drjax.fundus.pipeline import Preprocessing, make_views
from drjax.fundus.views import clahe_view, graham_view, plain_view

NEVER = {"flip_p": 0, "brightness_contrast_p": 0, "gamma_p": 0}


def flat(level, size=4):
    return Crop(np.full((size, size, 3), level, np.uint8), np.ones((size, size), bool))


@given(st.integers(0, 10**6))
def test_matching_pairs_equal_ranks_in_the_field_alone(seed):
    rng = np.random.default_rng(seed)
    source, target = (
        masked(
            rng.normal(rng.uniform(0, 255, 3), 30, (32, 32, 3)).clip(0, 255).astype(np.uint8),
            rng.random((32, 32)) < 0.7,
        )
        for _ in range(2)
    )
    image, mask = match_histogram(source, cumulative_histogram(target))
    for channel in range(3):
        own, wanted = source.image[mask, channel], np.sort(target.image[target.mask, channel])
        ranks = ((scipy.stats.rankdata(x) - 0.5) / len(x) for x in (own, wanted))
        expected = np.interp(*ranks, wanted)
        np.testing.assert_allclose(image[mask, channel], expected, rtol=0, atol=0.5 + 1e-9)
    assert not image[~mask].any()


def test_matching_agrees_with_scikit_image_where_no_pixels_tie():
    rng = np.random.default_rng(0)
    source, target = (
        Crop(
            np.stack([rng.permutation(256)[:100] for _ in range(3)], axis=1)
            .astype(np.uint8)
            .reshape(10, 10, 3),
            np.ones((10, 10), bool),
        )
        for _ in range(2)
    )
    expected = skimage.exposure.match_histograms(source.image, target.image, channel_axis=2)
    np.testing.assert_array_equal(
        match_histogram(source, cumulative_histogram(target)).image, expected
    )


def test_resizing_leaves_no_dark_edge(crop):
    image, mask = resize_crop(masked(flat(200, 224).image, crop.mask), 150)
    assert image[mask].min() >= 180
    assert mask.mean() == pytest.approx(crop.mask.mean(), abs=0.015)


def test_matching_a_crop_to_itself_changes_nothing(crop):
    np.testing.assert_array_equal(
        match_histogram(crop, cumulative_histogram(crop)).image, crop.image
    )


def test_pooling_weighs_each_crop_alike():
    pooled = pooled_histogram(iter([flat(10, size=2), flat(20, size=8)]))
    assert pooled[:, [9, 10, 19, 20, 255]].tolist() == [[0, 0.5, 0.5, 1, 1]] * 3
    with pytest.raises(ValueError, match="no crops"):
        pooled_histogram([])


@pytest.mark.parametrize("size", [224, 112])
def test_graham_view_follows_its_formula(size, crop):
    image, mask = resize_crop(crop, size)
    sigma = 10 * size / 224
    blurred = scipy.ndimage.gaussian_filter(
        image / 1.0, (sigma, sigma, 0), mode="mirror", truncate=3
    )
    expected = np.where(mask[..., None], (4.0 * image - 4 * blurred + 128).clip(0, 255), 128)
    np.testing.assert_allclose(graham_view(crop, size), expected, rtol=0, atol=0.51)


def test_clahe_view_equalises_lightness_alone(crop):
    lightness, a, b = cv2.split(cv2.cvtColor(crop.image, cv2.COLOR_RGB2Lab))
    lab = cv2.merge([cv2.createCLAHE(2.0, (8, 8)).apply(lightness), a, b])
    expected = cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * crop.mask[..., None]
    np.testing.assert_array_equal(clahe_view(crop, 224), expected)


def test_a_flip_turns_image_and_mask_together(crop):
    cut = masked(crop.image, crop.mask & (np.arange(224) > 30))
    image, mask = augment(cut, Augmentation(**NEVER | {"flip_p": 1}), np.random.default_rng(0))
    np.testing.assert_array_equal(image, cut.image[:, ::-1])
    np.testing.assert_array_equal(mask, cut.mask[:, ::-1])


def test_gamma_has_its_known_value():
    squaring = Augmentation(**NEVER | {"gamma_p": 1}, gamma_range=(2, 2))
    assert augment(flat(51), squaring, np.random.default_rng(0)).image.max() == 10


@pytest.mark.parametrize(
    ("setting", "share", "lowest", "highest"),
    [
        ({"gamma_p": 0, "contrast": 0}, 0.5, 100 - 51, 100 + 51),
        ({"gamma_p": 0, "brightness": 0}, 0.5, 80, 120),
        ({"brightness_contrast_p": 0}, 0.3, 83, 121),
    ],
)
def test_default_changes_have_the_stated_chance_and_range(setting, share, lowest, highest):
    rng = np.random.default_rng(0)
    levels = np.array(
        [augment(flat(100), Augmentation(**setting), rng).image.max() for _ in range(2000)]
    )
    assert np.mean(levels != 100) == pytest.approx(share, abs=0.04)
    assert (levels.min(), levels.max()) == pytest.approx((lowest, highest), abs=1)


@given(seed=st.integers(0, 10**6))
def test_views_share_one_augmentation_made_after_matching(crop, seed):
    reference = np.tile(np.arange(1, 257) / 256, (3, 1))
    preprocessing = Preprocessing((("graham", 64), ("clahe", 96), ("plain", 224)), reference)
    views = make_views(crop, preprocessing, Augmentation(), np.random.default_rng(seed))
    shared = augment(match_histogram(crop, reference), Augmentation(), np.random.default_rng(seed))
    expected = graham_view(shared, 64), clahe_view(shared, 96), plain_view(shared, 224)
    for view, wanted in zip(views, expected, strict=True):
        np.testing.assert_array_equal(view, wanted)
    assert preprocessing.crop_size == 224
    assert not shared.image[~shared.mask].any()


def test_with_no_reference_or_augmentation_the_plain_view_is_the_crop(crop):
    (view,) = make_views(crop, Preprocessing((("plain", 224),), None))
    np.testing.assert_array_equal(view, crop.image)
