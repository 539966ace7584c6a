import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from drjax.fundus.decode import is_photograph
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import load_crop
from drjax.fundus.quality import quality_status
from drjax.fundus.samples import as_rgb8

SIZES = pytest.mark.parametrize("size", [64, 100, 300])


def filled_below(image, share, level):
    image = image.copy()
    image[round(share * len(image)) :] = level
    return image


def page():
    image = np.full((600, 450, 3), 250, np.uint8)
    for y in range(40, 580, 24):
        cv2.putText(image, "Referral letter for the eye clinic", (20, y), 0, 0.7, (20, 20, 60), 2)
    return image


def noise(low, high):
    return np.random.default_rng(0).integers(low, high, (300, 300, 3), np.uint8)


CHANGES = {
    "as taken": (lambda a: a, "ok"),
    "dim": (lambda a: a // 3, "ok"),
    "soft": (lambda a: cv2.GaussianBlur(a, (0, 0), 1.5), "ok"),
    "cut at top and bottom": (lambda a: a[70:-70], "ok"),
    "black": (np.zeros_like, "too_dark"),
    "nearly black": (lambda a: a // 16, "too_dark"),
    "stray light only": (lambda a: (a[..., :1] > 15) * np.uint8([[[28, 36, 35]]]), "too_dark"),
    "white": (lambda a: np.full_like(a, 255), "overexposed"),
    "blown out": (lambda a: cv2.convertScaleAbs(a, alpha=4), "overexposed"),
    "washed out": (lambda a: cv2.convertScaleAbs(a, beta=180), "overexposed"),
    "grey": (lambda a: as_rgb8(a[..., 1]), "not_colour"),
    "blurred": (lambda a: cv2.GaussianBlur(a, (0, 0), 12), "blurred"),
    "one colour": (lambda a: np.full_like(a, (200, 90, 40)), "blurred"),
    "ends in grey": (lambda a: filled_below(a, 0.6, 128), "cut_short"),
    "ends in black": (lambda a: filled_below(a, 0.5, 0), "cut_short"),
    "blue and red swapped": (lambda a: as_rgb8(a[..., ::-1]), "not_fundus"),
    "noise": (lambda a: noise(0, 256), "not_fundus"),
    "orange noise": (lambda a: noise((120, 40, 0), (256, 140, 80)), "not_fundus"),
}


@SIZES
@pytest.mark.parametrize("change", CHANGES)
def test_each_fault_has_its_status(change, size, retina):
    make, status = CHANGES[change]
    assert quality_status(crop_field(make(retina), size)) == status


@SIZES
@pytest.mark.parametrize(
    "name",
    [
        "astronaut", "camera", "chelsea", "coffee", "colorwheel", "hubble_deep_field",
        "immunohistochemistry", "logo", "moon", "page", "rocket",
    ],
)  # fmt: skip
def test_other_pictures_are_refused(name, size):
    assert quality_status(crop_field(as_rgb8(getattr(skimage.data, name)()), size)) != "ok"


@SIZES
def test_a_document_is_refused(size):
    assert quality_status(crop_field(page(), size)) != "ok"


@pytest.mark.filterwarnings("error")
@given(arrays(np.uint8, st.tuples(st.integers(1, 30), st.integers(1, 30), st.just(3))))
def test_tiny_scribbles_are_refused_without_a_warning(image):
    assert quality_status(crop_field(image, 300)) != "ok"


def test_real_photographs_are_almost_all_accepted(real_data):
    paths = sorted(filter(is_photograph, real_data.rglob("*")))
    sample = paths[:: max(1, len(paths) // 200)]
    assert sample
    assert np.mean([quality_status(load_crop(path, 224)) != "ok" for path in sample]) <= 0.01
