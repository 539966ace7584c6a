"""Finds dirt on a camera: dark spots that lie in the same place in different eyes.

Each photograph gives a small `spot_map`, and `find_dirt` compares the maps. No label is needed.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from drjax.fundus.field import Crop, resize_crop

FEWEST_EYES = 8
_SIDE = 160  # a speck of dirt is 2 to 5 pixels wide at this size
_MOST_SPOTS = 150  # of one photograph; they cover about 7% of its field
_FAINTEST = 0.002  # curvature of the log of brightness; a speck that dims by 2% has about this
_CHANCE = 0.15  # of a spot at a given place: twice the usual, since anatomy has favourite places
_SAME_EYE = 0.6  # correlation of vessels: about 0.1 for two eyes, and 0.8 for two copies
_BLOCK = 512  # photographs that are compared with each other, which keeps the time linear
_MARGIN = 5.0  # by which the evidence, a natural log, must beat what chance would give
_LINES = (
    np.ones((1, 9), np.uint8),
    np.ones((9, 1), np.uint8),
    np.eye(7, dtype=np.uint8),
    np.eye(7, dtype=np.uint8)[::-1].copy(),
)
_SPOTS, _VESSELS = slice(_SIDE**2 // 8), slice(_SIDE**2 // 8, None)  # the parts of a map

SpotMap = UInt8[np.ndarray, " 4000"]


class Dirt(NamedTuple):
    """Spots that a group of photographs shares."""

    photographs: Int[np.ndarray, " members"]  # indices of the maps, rising
    spots: Float[np.ndarray, "spots 2"]  # x and y, as shares of the crop's side


class _Pattern(NamedTuple):
    pixels: Int[np.ndarray, " spots"]  # in a flattened map
    share: float  # of these spots, that a photograph through this dirt shows on average


def spot_map(crop: Crop) -> SpotMap:
    """Where a photograph has small dark spots, and where it has vessels, as 4 KB of packed bits."""
    image, mask = resize_crop(crop, _SIDE)
    inside = _away_from_rim(mask)
    # Most lenses have a reflex at their very centre, and most eyes their fovea.
    cv2.circle(inside, (_SIDE // 2, _SIDE // 2), _SIDE // 16, 0, cv2.FILLED)
    light = np.log(image[..., 1:].sum(axis=-1, dtype=np.float32) + 16)  # dirt dims red the least
    light = cv2.GaussianBlur(light, (0, 0), 1.2)
    xx, yy, xy = (cv2.Sobel(light, -1, *order, scale=0.25) for order in ((2, 0), (0, 2), (1, 1)))
    # The Hessian's eigenvalues are mean ± spread. A spot curves both ways, and a vessel one way.
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    roundness = (mean - 1.5 * spread) * inside
    peaks = (roundness == _widened(roundness, 5)) & (roundness > _FAINTEST)
    if peaks.sum() > _MOST_SPOTS:
        peaks &= roundness >= np.sort(roundness[peaks])[-_MOST_SPOTS]
    spots = _widened(peaks.view(np.uint8), 3)
    return np.packbits(np.append(spots, _vessels(light[::2, ::2], inside[::2, ::2])))


def find_dirt(maps: Sequence[SpotMap]) -> list[Dirt]:
    """Groups the photographs that were taken through the same dirt.

    Photographs of one eye share its lesions too, so they count once, and a group needs
    `FEWEST_EYES` different eyes. Patterns are looked for among neighbours in `maps`, a few hundred
    at a time, and then in every photograph. So time and memory grow in step with the folder.

    Args:
        maps: Each photograph's `spot_map`, in the order of the files' names.

    Returns:
        A `Dirt` for each group, the largest first, or nothing if the camera seems clean.

    Example:
        >>> for dirt in find_dirt([spot_map(crop) for crop in crops]):
        ...     print(len(dirt.photographs), "photographs share", len(dirt.spots), "spots")
    """
    if len(maps) < FEWEST_EYES:
        return []
    packed, patterns = np.asarray(maps), list[_Pattern]()
    for block in np.array_split(packed, math.ceil(len(packed) / _BLOCK)):
        unexplained = block[_best_pattern(block, patterns) < 0]
        patterns += _patterns(_different_eyes(unexplained))
    best = _best_pattern(packed, patterns)
    groups = [
        Dirt(members, (np.column_stack(np.divmod(pattern.pixels, _SIDE)[::-1]) + 0.5) / _SIDE)
        for index, pattern in enumerate(patterns)
        if len(members := np.flatnonzero(best == index)) >= FEWEST_EYES
    ]
    return sorted(groups, key=lambda dirt: -len(dirt.photographs))


def dirt_picture(
    crops: Sequence[Crop], spots: Float[np.ndarray, "spots 2"]
) -> UInt8[np.ndarray, "side side 3"]:
    """The median of a group's photographs, each divided by its own blur, with the spots ringed.

    The median removes what differs between the eyes, and leaves what is on the camera.
    """
    side = 2 * len(crops[0].mask)

    def detail(crop: Crop) -> Float[np.ndarray, "size size 3"]:
        weight = np.repeat(_away_from_rim(crop.mask)[..., None], 3, axis=-1).astype(np.float32)
        light = np.log(crop.image + np.float32(8)) * weight
        total, count = (cv2.GaussianBlur(x, (0, 0), side / 80) for x in (light, weight))
        return (light - total / (count + 1e-6)) * weight

    median = cv2.resize(np.median(list(map(detail, crops)), axis=0), (side, side))
    picture = np.clip(170 + 1500 * median, 0, 255).astype(np.uint8)
    for centre in (spots * side).astype(int).tolist():
        cv2.circle(picture, centre, side // 50, (0, 90, 255), 1, cv2.LINE_AA)
    return picture


def _vessels(light: np.ndarray, inside: np.ndarray) -> Bool[np.ndarray, "side side"]:
    """The darkest lines. Spots are filled in first, or shared dirt would pass for a shared eye."""
    filled = [cv2.morphologyEx(light, cv2.MORPH_CLOSE, line) for line in _LINES]
    depth = (np.max(filled, axis=0) - np.min(filled, axis=0)) * inside
    depth = cv2.GaussianBlur(depth, (0, 0), 0.8)  # so that a slight shift changes little
    return depth > np.quantile(depth, 0.9)


def _different_eyes(maps: UInt8[np.ndarray, "n 4000"]) -> UInt8[np.ndarray, "eyes 4000"]:
    return maps[~np.tril(_correlations(maps[:, _VESSELS]) > _SAME_EYE, -1).any(axis=1)]


def _patterns(maps: UInt8[np.ndarray, "eyes 4000"]) -> Iterator[_Pattern]:
    """Grows each pattern from the eyes that are most alike, or else from all that are left."""
    alike = _correlations(maps[:, _SPOTS])
    while len(maps) >= FEWEST_EYES:
        nearest = np.argsort(-alike, axis=1)[:, :FEWEST_EYES]
        closest = nearest[np.take_along_axis(alike, nearest, axis=1).sum(axis=1).argmax()]
        pattern = _grown(maps, closest) or _grown(maps, np.arange(len(maps)))
        if pattern is None:
            return
        yield pattern
        left = _fit(maps, pattern) < 0
        maps, alike = maps[left], alike[np.ix_(left, left)]


def _grown(maps: UInt8[np.ndarray, "eyes 4000"], members: np.ndarray) -> _Pattern | None:
    """Finds in turn the members' spots and the eyes that show them. None if chance explains it."""
    for _ in range(4):
        pixels, shares = _shared_spots(np.unpackbits(maps[members, _SPOTS], axis=1))
        if not len(pixels):
            return None
        pattern, size = _Pattern(pixels, float(shares.mean())), len(members)
        members = np.flatnonzero(_fit(maps, pattern) >= 0)
        if len(members) < FEWEST_EYES:
            return None
    # One or two spots may be the foveas of the eyes chosen, unless nearly every eye has them.
    if len(pixels) < 3 and len(members) < 0.7 * len(maps):
        return None
    # Among all the groups of this size, one shares a few spots by luck.
    luck = math.log(math.comb(len(maps), size))
    return pattern if _evidence(shares, size).sum() > luck + _MARGIN else None


def _shared_spots(
    spots: UInt8[np.ndarray, "members pixels"],
) -> tuple[Int[np.ndarray, " spots"], Float[np.ndarray, " spots"]]:
    """The pixel of each spot that the members share, and the share of them that show it."""
    shares = spots.mean(axis=0, dtype=np.float32).reshape(_SIDE, _SIDE)
    around = (81 * cv2.blur(shares, (9, 9)) - 25 * cv2.blur(shares, (5, 5))) / 56
    # Dirt stays put, while the fovea's place differs a little between eyes.
    shared = (shares >= 0.4) & (shares > 3 * around) & (_evidence(shares, len(spots)) > 0)
    _, blobs = cv2.connectedComponents(shared.view(np.uint8))
    pixels = np.flatnonzero(shared)
    pixels = pixels[np.argsort(-cv2.blur(shares, (3, 3)).ravel()[pixels], kind="stable")]
    pixels = pixels[np.unique(blobs.ravel()[pixels], return_index=True)[1]]
    return pixels, shares.ravel()[pixels]


def _evidence(shares: np.ndarray, eyes: int) -> np.ndarray:
    """Minus the log of Chernoff's bound on seeing such a share by chance, anywhere in the field."""
    hit = np.clip(shares, _CHANCE, 1 - 1e-6)
    divergence = hit * np.log(hit / _CHANCE) + (1 - hit) * np.log((1 - hit) / (1 - _CHANCE))
    return eyes * divergence - math.log(_SIDE**2 / 9)


def _fit(maps: UInt8[np.ndarray, "n 4000"], pattern: _Pattern) -> Float[np.ndarray, " n"]:
    """At least 0 where a photograph shows half as many of the spots as the pattern's own do."""
    byte, bit = np.divmod(pattern.pixels, 8)
    shown = maps[:, byte] & (128 >> bit).astype(np.uint8) > 0
    spots = len(pattern.pixels)  # of a few spots, one alone is often there by chance
    return shown.mean(axis=1) - max(pattern.share / 2, min(2, spots) / spots)


def _best_pattern(
    maps: UInt8[np.ndarray, "n 4000"], patterns: Sequence[_Pattern]
) -> Int[np.ndarray, " n"]:
    """Each photograph's pattern, or -1."""
    best, highest = np.full(len(maps), -1), np.zeros(len(maps))
    for index, pattern in enumerate(patterns):
        fit = _fit(maps, pattern)
        best[fit >= highest] = index
        highest = np.maximum(highest, fit)
    return best


def _correlations(packed: UInt8[np.ndarray, "n bytes"]) -> Float[np.ndarray, "n n"]:
    bits = np.unpackbits(packed, axis=1).astype(np.float32)
    bits -= bits.mean(axis=1, keepdims=True)
    products = bits @ bits.T
    lengths = np.sqrt(products.diagonal()) + 1e-6
    return products / np.outer(lengths, lengths)


def _away_from_rim(mask: Bool[np.ndarray, "size size"]) -> UInt8[np.ndarray, "size size"]:
    width = 2 * (len(mask) // 32) + 1
    return cv2.erode(mask.view(np.uint8), np.ones((width, width), np.uint8), borderValue=0)


def _widened(plane: np.ndarray, width: int) -> np.ndarray:
    return cv2.dilate(plane, np.ones((width, width), np.uint8))
