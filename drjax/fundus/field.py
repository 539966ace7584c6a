"""Map a photograph's field of view to a centred circle in a square, black outside."""

import functools
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from drjax.fundus.ellipse import Box
from drjax.fundus.rim import Field, find_field

# Models and runs record it, and are refused under another. Raise it with any change to the pixels
# of a crop that could be graded.
CROP_VERSION = 4


class Crop(NamedTuple):
    """A square RGB image, and the pixels of it that show the eye."""

    image: UInt8[np.ndarray, "size size 3"]
    mask: Bool[np.ndarray, "size size"]


class PlacedCrop(NamedTuple):
    """A crop, the photograph that it came from, and the `cv2.warpAffine` map from one to other."""

    crop: Crop
    original: UInt8[np.ndarray, "h w 3"]
    crop_to_original: Float[np.ndarray, "2 3"]


def crop_field(image: UInt8[np.ndarray, "h w 3"], size: int) -> Crop:
    """The field as a circle that fills the square. Any image gives a crop, fundus or not."""
    return _cut_out(image, find_field(image), size)


def place_crop(image: UInt8[np.ndarray, "h w 3"], size: int, max_side: int) -> PlacedCrop:
    """`crop_field`'s crop, with the photograph reduced to at most `max_side` for overlays."""
    field = find_field(image)
    height, width = image.shape[:2]
    reduction = min(1.0, max_side / max(height, width))
    original = resize(image, max(1, round(width * reduction)), max(1, round(height * reduction)))
    window = _whole_pixels(field.rim)
    shrink = np.array([original.shape[1] / width, original.shape[0] / height])
    scale = shrink * [window.width, window.height] / size
    # OpenCV measures from pixel centres, a Box from pixel edges.
    shift = shrink * [window.left, window.top] + scale / 2 - 0.5
    return PlacedCrop(
        _cut_out(image, field, size), original, np.column_stack([np.diag(scale), shift])
    )


def masked(image: UInt8[np.ndarray, "size size 3"], mask: Bool[np.ndarray, "size size"]) -> Crop:
    """The crop that is black outside `mask`."""
    return Crop(cv2.copyTo(image, mask.view(np.uint8)), mask)


def resize_crop(crop: Crop, size: int) -> Crop:
    if len(crop.mask) == size:
        return crop
    # Pixels that straddle the edge blend with black, and would draw a dark line around the field.
    inside = resize(crop.mask * np.uint8(255), size, size) > 230
    return masked(resize(crop.image, size, size), inside)


def resize(
    image: UInt8[np.ndarray, "h w *c"], width: int, height: int
) -> UInt8[np.ndarray, "y x *c"]:
    """Averages along an axis that shrinks and interpolates along one that grows."""
    # INTER_AREA stops averaging as soon as either axis grows, hence two steps.
    shrunk = min(width, image.shape[1]), min(height, image.shape[0])
    image = cv2.resize(image, shrunk, interpolation=cv2.INTER_AREA)
    if shrunk == (width, height):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)


def _cut_out(image: UInt8[np.ndarray, "h w 3"], field: Field, size: int) -> Crop:
    height, width = image.shape[:2]
    window = _whole_pixels(field.rim)
    left, top, right, bottom = map(int, window)
    seen = image[max(top, 0) : bottom, max(left, 0) : right]
    beyond = max(-top, 0), max(bottom - height, 0), max(-left, 0), max(right - width, 0)
    square = resize(cv2.copyMakeBorder(seen, *beyond, cv2.BORDER_REPLICATE), size, size)

    centres = (np.arange(size) + 0.5) / size
    x, y = left + centres * window.width, top + centres * window.height
    columns = (field.frame.left <= x) & (x <= field.frame.right)
    rows = (field.frame.top <= y) & (y <= field.frame.bottom)
    return masked(square, circle(size) & rows[:, None] & columns[None, :])


def _whole_pixels(box: Box) -> Box:
    """Cutting between pixels needs no interpolation, which would blur small lesions."""
    return Box(*map(round, box))


@functools.cache
def circle(size: int) -> Bool[np.ndarray, "size size"]:
    offsets = np.arange(size) + 0.5 - size / 2
    return np.hypot(offsets[:, None], offsets[None, :]) <= size / 2
