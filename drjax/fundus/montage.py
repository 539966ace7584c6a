"""Tells a picture of several fields, such as both eyes or a report's page, from a photograph.

The crop would take one of them, or squash them together, and the other's disease would be lost.
"""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from drjax.fundus.rim import brightest_channel, contrast_with_background

_SIDE = 192  # they are sought on a copy with about this many pixels squared
_MIN_RADIUS = 5  # in that copy
_MIN_SHARE = 0.15  # of the largest patch's radius, for another to count
_NECK = 0.85  # two patches are apart if what joins them is narrower than this share of the smaller
_MIN_RIM = 0.7  # the share of directions in which a field must end abruptly
_ROUND = 0.95  # of a circle's area. The outline of seven fields in a ring fills 0.90
_TRIES = 6  # a page's logos and panels may be larger than its second field
_DIRECTIONS = np.exp(2j * np.pi * np.arange(48) / 48)  # a point is x + iy throughout
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class _Circle(NamedTuple):
    centre: complex
    radius: float


def shows_several_fields(image: UInt8[np.ndarray, "h w 3"]) -> bool:
    """Whether two coloured, shaded patches each have a rim, and a gap or a neck between them."""
    height, width = image.shape[:2]
    scale = min(1.0, _SIDE / (height * width) ** 0.5)
    size = round(width * scale), round(height * scale)
    if min(size) < 2 * _MIN_RADIUS:
        return False
    small = cv2.resize(image, size)
    depth = _depth_in_patch(small)
    return any(
        _sample(depth, np.linspace(large.centre, lesser.centre, 128)).min() < _NECK * lesser.radius
        and _is_field(small, depth, lesser, large.centre)
        and _is_field(small, depth, large, lesser.centre)
        for large, lesser in itertools.combinations(_largest_circles(depth), 2)
    ) and not _within_one_rim(small)


def _within_one_rim(image: UInt8[np.ndarray, "h w 3"]) -> bool:
    """Whether all that is lit has a round outline, so that the patches are parts of one field."""
    lit = cv2.findNonZero((contrast_with_background(image) > 3).view(np.uint8))
    _, radius = cv2.minEnclosingCircle(hull := cv2.convexHull(lit))
    return cv2.contourArea(hull) > _ROUND * np.pi * radius**2


def _depth_in_patch(image: UInt8[np.ndarray, "h w 3"]) -> Float[np.ndarray, "h w"]:
    """How far each pixel lies from the background: black, the corners' colour or any flat one."""
    top = brightest_channel(image)
    flat = brightest_channel(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEIGHBOURS)) == 0
    flat = cv2.dilate(flat.view(np.uint8), _NEIGHBOURS).view(bool)  # up to a panel's very edge
    lit = (top > 20) & (contrast_with_background(image) > 10) & ~flat
    patches = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS)
    patches[[0, -1]] = patches[:, [0, -1]] = 0
    outlines, _ = cv2.findContours(patches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(patches, outlines, -1, 1, cv2.FILLED)
    return cv2.distanceTransform(patches, cv2.DIST_L2, cv2.DIST_MASK_5)


def _largest_circles(depth: Float[np.ndarray, "h w"]) -> list[_Circle]:
    """Circles that fit in the patches and hardly overlap, the largest first."""
    circles = []
    rows, columns = (axis.astype(np.float32) for axis in np.ogrid[: len(depth), : depth.shape[1]])
    free, smallest = depth.copy(), max(_MIN_RADIUS, _MIN_SHARE * depth.max())
    for _ in range(_TRIES):
        _, radius, _, (x, y) = cv2.minMaxLoc(free)
        if radius < smallest:
            break
        circles.append(_Circle(complex(x, y), radius))
        free[(columns - x) ** 2 + (rows - y) ** 2 < (0.8 * (radius + depth)) ** 2] = 0
    return circles


def _is_field(
    image: UInt8[np.ndarray, "h w 3"],
    depth: Float[np.ndarray, "h w"],
    circle: _Circle,
    neighbour: complex,
) -> bool:
    """A logo is flat, text is grey, and the lit part of a shadowed field fades out gradually."""
    centre, radius = circle
    inside = _sample(image, centre + np.outer(_DIRECTIONS, np.linspace(0.1, 0.8, 8) * radius))
    colours = inside.reshape(-1, 3).astype(int)
    flat = np.abs(colours - np.median(colours, axis=0)).max(axis=1) <= 1
    if flat.mean() > 0.5 or np.median(np.ptp(colours, axis=1)) < 4:
        return False
    rays = centre + np.outer(_DIRECTIONS, np.arange(0.8 * radius, 1.7 * radius + 2))
    levels = _sample(np.pad(image, ((1, 1), (1, 1), (0, 0))), rays + 1 + 1j).astype(int)
    steps = np.abs(levels[:, 2:] - levels[:, :-2]).max(axis=2)
    abrupt = steps > np.maximum(12, 0.55 * levels[:, :-2].max(axis=2))
    outside = _sample(depth, rays[:, 2:]) == 0  # a vessel or the disc has a step too
    # Where two fields touch, the rays towards the neighbour run on into it.
    towards = np.abs(np.angle(_DIRECTIONS / (neighbour - centre))) < np.pi / 4
    counted = outside.any(axis=1) | ~towards
    return bool((abrupt & outside).any(axis=1)[counted].mean() >= _MIN_RIM)


def _sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The nearest pixel to each point."""
    rows = np.rint(points.imag).astype(int).clip(0, len(image) - 1)
    return image[rows, np.rint(points.real).astype(int).clip(0, image.shape[1] - 1)]
