import cv2
import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

from drjax.errors import UserError
from drjax.fundus import artefacts, transforms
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
    {"dirt_p": 1},
    {"poor_p": 1},
    {"no_blue_p": 1},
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


def test_a_square_frame_cuts_all_four_sides_alike():
    settings = Augmentation(**NEVER, cut_p=1, cut_sides_p=1)
    mask = augment(flat(9, 200), settings, np.random.default_rng(1)).mask
    assert 0.76**2 <= mask.mean() < 1
    np.testing.assert_array_equal(mask, mask.T)


def test_a_veil_is_a_blend():
    veiled = transforms.veil(flat((200, 100, 0)), np.array([0, 100, 200]), np.full((64, 64), 0.25))
    assert veiled.image[5, 5].tolist() == [150, 100, 50]


@given(st.integers(0, 10**6))
def test_dirt_only_darkens_and_never_takes_the_colour_of_blood(seed):
    image = artefacts.add_dirt(flat(200, 224), np.random.default_rng(seed)).image.astype(int)
    assert 100 <= image.min() <= image.max() <= 200
    assert (np.diff(image, axis=-1) <= 0).all()  # blue is absorbed most


def test_dirt_and_poor_quality_leave_the_other_draws_as_they_were(crop):
    turned = Augmentation(rotation=180, cut_p=1)
    spoilt = Augmentation(rotation=180, cut_p=1, dirt_p=1, poor_p=1)
    first, second = (augment(crop, each, np.random.default_rng(3)) for each in (turned, spoilt))
    np.testing.assert_array_equal(first.mask, second.mask)


def test_a_users_augmentation_is_applied_and_checked(crop, tmp_path, monkeypatch):
    (tmp_path / "my_augmentations.py").write_text(
        "flip = lambda image, rng: image[::-1]\nfloats = lambda image, rng: image / 255"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def apply(name):
        return augment(crop, Augmentation(**NEVER, custom=name), np.random.default_rng(0))

    np.testing.assert_array_equal(apply("my_augmentations:flip").image, crop.image[::-1])
    with pytest.raises(UserError, match="returned float64"):
        apply("my_augmentations:floats")
    with pytest.raises(UserError, match="cannot be imported"):
        apply("my_augmentations:absent")
