import cv2
import numpy as np
import pytest

from drjax.fundus.pipeline import load_photograph


def page(*insets, colour=(255, 255, 255), gap=30):
    """A report with a banner, a round logo and text."""
    image = np.full((1400, 1000, 3), colour, np.uint8)
    image[20:90, 40:960] = (20, 60, 160)
    cv2.circle(image, (880, 1300), 60, (200, 40, 30), cv2.FILLED)
    for y in range(700, 1200, 30):
        cv2.putText(image, "Report of the eye clinic", (60, y), 0, 0.9, (20, 20, 20), 2)
    left = 60
    for inset in insets:
        image[180 : 180 + len(inset), left : left + inset.shape[1]] = inset
        left += inset.shape[1] + gap
    return image


def half(image):
    return image[::2, ::2]


MONTAGES = {
    "side by side": lambda a: np.hstack([a, a[:, ::-1]]),
    "one above the other": lambda a: np.vstack([a, a[:, ::-1]]),
    "touching": lambda a: np.hstack([a[:, 50:510]] * 2),
    "four": lambda a: np.tile(a, (2, 2, 1)),
    "one dim": lambda a: np.hstack([a, a // 4]),
    "one blurred": lambda a: np.hstack([a, cv2.GaussianBlur(a, (0, 0), 4)]),
    "white page": lambda a: page(half(a), half(a)),
    "blue page": lambda a: page(half(a), half(a), colour=(30, 60, 120)),
    "insets that abut": lambda a: page(half(a), half(a), gap=0),
    "insets of two sizes": lambda a: page(a, a[::3, ::3]),
}


@pytest.mark.parametrize("form", MONTAGES)
def test_several_fields_are_refused(form, retina):
    assert load_photograph(MONTAGES[form](retina), 224).status == "multiple_fields"


@pytest.mark.parametrize(
    "make",
    [
        page,
        lambda a: a[150:-150],
        lambda a: (a * np.linspace(0, 1, a.shape[1])[None, :, None]).astype(np.uint8),
        lambda a: cv2.putText(a.copy(), "OD", (500, 60), 0, 2, (255, 200, 0), 12),
    ],
)
def test_one_field_is_not_taken_for_several(make, retina):
    assert load_photograph(make(retina), 224).status != "multiple_fields"
