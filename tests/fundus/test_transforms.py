import cv2
import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from drjax.fundus import transforms
from drjax.fundus.augment import Augmentation, augment
from drjax.fundus.field import Crop, circle, resize_crop

NEVER = {"flip_p": 0, "brightness_contrast_p": 0, "gamma_p": 0}
EACH = [
    {"rotation": 180},
    {"zoom_range": (0.8, 0.9)},
    {"cut_p": 1},
    {"colour_p": 1, "saturation": 0.3, "shading": 0.3},
    {"sharpness_p": 1},
    {"noise_p": 1},
    {"jpeg_p": 1},
]


def flat(colour, size=64):
    return Crop(np.full((size, size, 3), colour, np.uint8), np.ones((size, size), bool))


def test_a_quarter_turn_moves_pixels_and_blurs_none(crop):
    np.testing.assert_array_equal(transforms.turn(crop, 90, 1).image, np.rot90(crop.image))


def test_zooming_out_shrinks_the_field_and_zooming_in_keeps_the_circle(crop):
    assert transforms.turn(crop, 30, 0.8).mask.sum() / crop.mask.sum() == pytest.approx(
        0.64, abs=0.02
    )
    np.testing.assert_array_equal(transforms.turn(crop, 30, 1.2).mask, circle(224))


def test_known_values():
    assert np.flatnonzero(transforms.cut(flat(9, 20), 0.1).mask[:, 0]).tolist() == [*range(2, 18)]
    assert transforms.recolour(flat((200, 100, 50)), (2, 0.5, 1)).image[0, 0].tolist() == [
        255,
        50,
        50,
    ]
    grey = cv2.cvtColor(flat((200, 100, 50)).image, cv2.COLOR_RGB2GRAY)[0, 0]
    assert (
        transforms.recolour(flat((200, 100, 50)), (1, 1, 1), 0).image[0, 0].tolist() == [grey] * 3
    )
    row = transforms.shade(flat(100, 5), np.log(2), 0, 0).image[2, ::2, 0]
    assert row.tolist() == [50, 100, 200]
    noisy = transforms.add_noise(flat(100), 0.04, np.random.default_rng(0)).image
    assert (noisy.mean(), noisy.std()) == pytest.approx((100, 10.2), abs=0.3)
    np.testing.assert_allclose(
        transforms.compress(flat((200, 100, 50)), 60).image[9, 9], (200, 100, 50), atol=3
    )


@pytest.mark.parametrize("amount", [-1, 0.7])
def test_sharpening_is_scipys_unsharp_mask(crop, amount):
    image = crop.image.astype(float)
    expected = image + amount * (image - scipy.ndimage.gaussian_filter(image, (1.12, 1.12, 0)))
    middle = np.s_[60:160, 60:160]
    got = transforms.sharpen(crop, amount, 0.005).image
    np.testing.assert_allclose(got[middle], expected.clip(0, 255)[middle], atol=1.5)


@pytest.mark.parametrize("setting", EACH)
def test_each_setting_changes_the_crop(crop, setting):
    rng = np.random.default_rng(0)
    assert augment(crop, Augmentation(**NEVER), rng) is crop
    assert (augment(crop, Augmentation(**NEVER, **setting), rng).image != crop.image).any()


@given(st.integers(0, 10**6))
def test_any_augmentation_is_repeatable_and_black_outside_the_field(crop, seed):
    small, everything = resize_crop(crop, 48), Augmentation(**{k: s[k] for s in EACH for k in s})
    first, again = (augment(small, everything, np.random.default_rng(seed)) for _ in range(2))
    np.testing.assert_array_equal(first.image, again.image)
    assert first.image[first.mask].any() and not first.image[~first.mask].any()
