"""Find the camera's field of view by fitting an ellipse to its rim."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

_SEARCH_SIDE = 256  # the rim is sought on a copy about this large
_TRIALS = 128
_ON_RIM = 1.0  # pixels of that copy
_MAX_SQUASH = 2.0  # a 16:9 frame squashed to a square gives 1.78

Points = Float[np.ndarray, "n 2"]  # x, y


class Box(NamedTuple):
    """Edges in pixels, where pixel (0, 0) spans 0 to 1."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Field(NamedTuple):
    """The field is the part of the ellipse inscribed in `rim` that lies inside `frame`."""

    rim: Box
    frame: Box


def find_field(image: UInt8[np.ndarray, "h w 3"]) -> Field:
    """Fits the rim. Where none shows, the field is the circle around all that is lit."""
    height, width = image.shape[:2]
    small = _shrunk(image)
    outline = _outline(small)
    if outline is None:
        return _without_rim(Box(0, 0, width, height))
    frame, on_cut = _straight_cuts(outline, small.shape[1], small.shape[0])
    lit = Box(*outline.min(axis=0), *outline.max(axis=0))
    rim = _fit_rim(outline[~on_cut], lit)
    field = _without_rim(lit) if rim is None else Field(rim, frame)
    scale = np.tile([width / small.shape[1], height / small.shape[0]], 2)
    return Field(*(Box(*(scale * box).tolist()) for box in field))


def _shrunk(image: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "y x 3"]:
    height, width = image.shape[:2]
    scale = min(1.0, _SEARCH_SIDE / (height * width) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _outline(image: UInt8[np.ndarray, "h w 3"]) -> Points | None:
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]]
    background = np.median(corners, axis=0)
    contrast = np.abs(image - background).max(axis=2)
    lit = (contrast > max(4, 0.12 * np.percentile(contrast, 90))).astype(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    largest = max(contours, key=cv2.contourArea)
    return largest[:, 0] + 0.5 if cv2.contourArea(largest) > 50 else None


def _straight_cuts(outline: Points, width: int, height: int) -> tuple[Box, Bool[np.ndarray, " n"]]:
    on_cut = ((outline < 1) | (outline > [width - 1, height - 1])).any(axis=1)
    return Box(0, 0, width, height), on_cut


def _fit_rim(points: Points, lit: Box) -> Box | None:
    if len(points) < 16:
        return None
    (x, y), (w, h), angle = cv2.fitEllipse(points.astype(np.float32))
    if 45 < angle < 135:
        w, h = h, w
    if not (0.7 * lit.width < w < 2 * lit.width and 0.7 * lit.height < h < 2 * lit.height):
        return None
    return Box(x - w / 2, y - h / 2, x + w / 2, y + h / 2)


def _without_rim(lit: Box) -> Field:
    x, y = (lit.left + lit.right) / 2, (lit.top + lit.bottom) / 2
    radius = float(np.hypot(lit.width, lit.height)) / 2
    return Field(Box(x - radius, y - radius, x + radius, y + radius), lit)
