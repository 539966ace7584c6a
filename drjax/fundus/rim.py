"""Find the camera's field of view from its rim."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from drjax.fundus.ellipse import Box, fit_ellipse

_SEARCH_SIDE = 256  # the rim is sought on a copy with this many pixels squared
_CLOSER_SIDE = 384  # and then on one where the field is this wide
_ROUGH_SIDE = 96
# Outlines are traced at these shares of the field's contrast with the background. They coincide
# at the rim, and part where a shadow or a glow meets it.
_LEVELS = np.array([0.04, 0.1, 0.22, 0.4])
_NOISE_FLOORS = np.array([3, 5, 8, 12])
_NEUTRAL = 24  # a background's channels differ by less than this
_MAX_POINTS = 600
_MIN_RIM_POINTS = 20
_MIN_RIM_SHARE = 0.2
_MIN_SIDE = 8
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Mask = Bool[np.ndarray, "h w"]


class Field(NamedTuple):
    """The field is the part of the ellipse inscribed in `rim` that lies inside `frame`."""

    rim: Box
    frame: Box


class _Sighting(NamedTuple):
    rim: Box | None
    frame: Box  # with no rim, all that is lit


def find_field(image: UInt8[np.ndarray, "h w 3"]) -> Field:
    """Fits the rim. Where none shows, the field is the circle around all that is lit."""
    whole = Box(0, 0, image.shape[1], image.shape[0])
    rim, frame = _search(image, whole)
    if rim is None and frame != whole:  # a margin may hold a photograph with its own background
        rim, frame = _search(image, frame)
    if rim is None:
        return Field(_circle_around(frame), frame)
    seen = _overlap(rim, frame)
    area = whole.width * whole.height
    if area > (2 * _SEARCH_SIDE) ** 2 or seen.width * seen.height < 0.3 * area:
        # That look was coarse. The next one's scale is the field's own, whatever its border.
        around = _overlap(_inset(seen, -0.04 * rim.width), whole)
        closer = _search(image, around, _CLOSER_SIDE / (rim.width * rim.height) ** 0.5)
        if closer.rim is not None:
            return Field(closer.rim, closer.frame)
    return Field(rim, frame)


def rough_width(image: UInt8[np.ndarray, "h w 3"]) -> float:
    """About how many pixels the field spans, for a small share of `find_field`'s time."""
    step = max(1, min(image.shape[:2]) // _ROUGH_SIDE)
    sample = np.ascontiguousarray(image[::step, ::step])
    if min(sample.shape[:2]) < _MIN_SIDE:
        return max(image.shape[:2])
    outline = _outline(contrast_with_background(sample) > _NOISE_FLOORS[-1])
    return max(image.shape[:2]) if outline is None else step * float(np.ptp(outline, axis=0).max())


def _search(
    image: UInt8[np.ndarray, "h w 3"], region: Box, scale: float | None = None
) -> _Sighting:
    left, top, right, bottom = map(round, region)
    part = image[top:bottom, left:right]
    height, width = part.shape[:2]
    scale = min(1.0, scale or _SEARCH_SIDE / (height * width) ** 0.5)
    size = round(width * scale), round(height * scale)
    if min(size) < _MIN_SIDE:
        return _Sighting(None, region)
    if scale < 1:  # sampling, then halving, is far quicker than averaging a large image
        doubled = cv2.resize(part, (2 * size[0], 2 * size[1]))
        part = cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)
    rim, frame = _fit(contrast_with_background(part))

    def in_image(box: Box) -> Box:
        corners = np.reshape(box, (2, 2)) * [width, height] / size + [left, top]
        return Box(*corners.ravel().tolist())

    return _Sighting(rim and in_image(rim), in_image(frame))


def contrast_with_background(image: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "h w"]:
    """The background is the usual colour of the grey corners, or black if the eye fills them."""
    corners = image[[1, 1, -2, -2], [1, -2, 1, -2]].tolist()
    grey = sorted((colour for colour in corners if max(colour) - min(colour) < _NEUTRAL), key=sum)
    background = grey[(len(grey) - 1) // 2] if grey else [0, 0, 0]
    contrast = brightest_channel(cv2.absdiff(image, np.array([*background, 0], np.float64)))
    return cv2.morphologyEx(contrast, cv2.MORPH_OPEN, _NEIGHBOURS)  # wipes out thin lines and text


def brightest_channel(image: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "h w"]:
    red, green, blue = cv2.split(image)
    return cv2.max(red, cv2.max(green, blue))


def _fit(contrast: UInt8[np.ndarray, "h w"]) -> _Sighting:
    whole = Box(0, 0, contrast.shape[1], contrast.shape[0])
    sample = contrast[::3, ::3]
    lit_values = sample[sample > _NOISE_FLOORS[-1]]
    typical = np.percentile(lit_values, 75) if lit_values.size else 0
    levels = np.maximum(_LEVELS * typical, _NOISE_FLOORS).astype(np.uint8)
    masks = [contrast > level for level in levels]
    outlines = [outline for mask in masks if (outline := _outline(mask)) is not None]
    if not outlines:
        return _Sighting(None, whole)
    middle = outlines[(len(outlines) - 1) // 2]
    lit = Box(*middle.min(axis=0) - 0.5, *middle.max(axis=0) + 0.5)

    points = np.vstack([_off_straight_edges(outline) for outline in outlines])
    # A rim is a step. The outline of a glow or a shadow runs over a gentle slope.
    steps = cv2.morphologyEx(contrast, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    columns, rows = points.astype(int).T
    points = points[steps[rows, columns] > levels[1]]
    if len(points) >= _MIN_RIM_POINTS:
        fit = fit_ellipse(points[:: len(points) // _MAX_POINTS + 1], lit)
        if fit is not None and fit[1] >= _MIN_RIM_SHARE:
            rim = _inset(fit[0], 1)  # inside the pixels that blend eye and background
            frame = _frame(masks[1], masks[2], rim)
            seen = _overlap(rim, frame)
            if seen.width > rim.width / 4 and seen.height > rim.height / 4:
                return _Sighting(rim, frame)
    if lit == whole or lit.width * lit.height < whole.width * whole.height / 100:
        return _Sighting(None, whole)
    return _Sighting(None, _inset(lit, 1))


def _outline(lit: Mask) -> Float[np.ndarray, "n 2"] | None:
    """The edge of the largest lit patch, which leaves out burnt-in text."""
    contours, _ = cv2.findContours(lit.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    points = max(contours, key=cv2.contourArea)[:, 0] + 0.5
    return points if np.ptp(points, axis=0).min() >= _MIN_SIDE else None


def _off_straight_edges(outline: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "m 2"]:
    """Where the frame cuts the circle, the outline runs along its own bounding box."""
    inside = (outline > outline.min(axis=0) + 1) & (outline < outline.max(axis=0) - 1)
    return outline[inside.all(axis=1)]


def _frame(dim: Mask, bright: Mask, rim: Box) -> Box:
    """The image's edges, or the camera's where a cut circle was later padded."""
    height, width = dim.shape
    x = (2 * np.arange(width) + 1 - rim.left - rim.right) / rim.width
    y = (2 * np.arange(height) + 1 - rim.top - rim.bottom) / rim.height
    inside = x[None, :] ** 2 <= 1 - y[:, None] ** 2
    lit = np.stack([dim & inside, bright & inside])
    columns, rows = (lit.sum(axis + 1) / np.maximum(inside.sum(axis), 1) for axis in (0, 1))
    right, bottom = _padding(columns[:, ::-1]), _padding(rows[:, ::-1])
    return Box(_padding(columns), _padding(rows), width - right, height - bottom)


def _padding(lit_shares: Float[np.ndarray, "2 lines"]) -> int:
    """How many lines lie before a straight cut. A shadow, unlike a cut, lifts gradually."""
    dim, bright = lit_shares
    first = int(np.argmax(bright > 0.75))
    abrupt = first > 0 and dim[max(0, first - 3)] < 0.25
    return first + 1 if abrupt else 0


def _circle_around(lit: Box) -> Box:
    x, y = (lit.left + lit.right) / 2, (lit.top + lit.bottom) / 2
    # Around a thin strip a true circle would be vast and nearly empty.
    dx, dy = np.minimum(np.hypot(lit.width, lit.height) / 2, [1.2 * lit.width, 1.2 * lit.height])
    return Box(x - dx, y - dy, x + dx, y + dy)


def _inset(box: Box, by: float) -> Box:
    return Box(box.left + by, box.top + by, box.right - by, box.bottom - by)


def _overlap(a: Box, b: Box) -> Box:
    return Box(
        max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom)
    )
