"""Marks that a camera leaves on a photograph, drawn at random. None of them is a lesion."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from drjax.fundus.field import Crop, masked
from drjax.fundus.transforms import LEVELS, veil

# Dust on the optics absorbs blue most, while blood absorbs green most.
_DUST_ABSORPTION = np.array([0.38, 0.68, 1.0])
_SUBPIXEL_BITS = 4


def add_dirt(crop: Crop, rng: np.random.Generator) -> Crop:
    """1 to 144 soft spots, 1% to 3% of the field wide, that pass 50% to 97% of the light."""
    spots = _spots(len(crop.mask), round(rng.uniform(1, 12) ** 2), (0.01, 0.03), rng)
    absorption = _DUST_ABSORPTION ** rng.random()  # from grey to dust's own colour
    passed = rng.uniform(0.5, 0.97) ** np.outer(LEVELS, absorption)
    gain = cv2.LUT(cv2.merge([spots] * 3), passed.astype(np.float32)[:, None])
    return Crop(cv2.multiply(crop.image, gain, dtype=cv2.CV_8U), crop.mask)


def add_reflections(crop: Crop, rng: np.random.Generator) -> Crop:
    """A few pale spots or, less often, sharp glints, as the flash leaves on a smudged lens."""
    if rng.random() < 0.25:
        return add_glints(crop, rng)
    spots = _spots(len(crop.mask), int(rng.integers(1, 9)), (0.012, 0.06), rng)
    return veil(crop, _flash_colour(rng), spots * np.float32(rng.uniform(0.08, 0.45) / 255))


def add_glints(crop: Crop, rng: np.random.Generator) -> Crop:
    """Small, sharp, nearly white dots and dashes, alone or in clusters."""
    size = len(crop.mask)
    canvas = np.zeros((size, size), np.uint8)
    for centre in rng.uniform(0.15, 0.85, (rng.integers(2, 10), 2)):
        dash = rng.normal(0, 0.025, 2) * rng.integers(2)
        width = max(1, round(size * rng.uniform(0.006, 0.018)))
        for start in centre + rng.normal(0, 0.015, (1 if dash.any() else rng.integers(1, 7), 2)):
            ends = np.rint(size * np.array([start, start + dash])).astype(int).tolist()
            cv2.line(canvas, ends[0], ends[1], 255, width, cv2.LINE_AA)
    opacity = cv2.GaussianBlur(canvas, (0, 0), size * rng.uniform(0.001, 0.003)) / np.float32(255)
    return veil(crop, rng.uniform((240, 230, 200), 255), opacity * rng.uniform(0.7, 1))


def add_glare(crop: Crop, rng: np.random.Generator) -> Crop:
    """A bright crescent at the rim, where the flash has caught the iris."""
    distance = _distance(len(crop.mask), rng.uniform(0, 0.25), rng)
    opacity = np.clip((distance - rng.uniform(0.8, 1)) / rng.uniform(0.15, 0.4), 0, 1) ** 2
    return veil(crop, _flash_colour(rng), opacity * rng.uniform(0.3, 0.9))


def add_haze(crop: Crop, rng: np.random.Generator) -> Crop:
    """A pale veil of 15% to 72%, from grey to orange, as a cataract makes."""
    # It is scattered light, so a dark photograph has a dim veil.
    level = min(rng.uniform(130, 215), 2 * cv2.mean(crop.image, crop.mask.view(np.uint8))[0])
    colour = level * np.array([1, 0.66, 0.44]) ** rng.random()
    return veil(crop, colour, np.full(crop.mask.shape, rng.uniform(0.15, 0.72), np.float32))


def add_shadow(crop: Crop, rng: np.random.Generator) -> Crop:
    """A soft shadow anywhere in the field, as a small pupil casts."""
    distance = _distance(len(crop.mask), rng.random(), rng) / rng.uniform(0.3, 0.9)
    return veil(crop, np.zeros(3), rng.uniform(0.4, 0.85) * np.exp(-(distance**2)))


def drop_blue(crop: Crop) -> Crop:
    """What a scanning laser with only red and green records."""
    return masked(crop.image * np.array([1, 1, 0], np.uint8), crop.mask)


def _spots(
    size: int, count: int, widths: tuple[float, float], rng: np.random.Generator
) -> UInt8[np.ndarray, "size size"]:
    """Each spot's strength. `widths` are shares of the side."""
    canvas, scale = np.zeros((size, size), np.uint8), size * 2**_SUBPIXEL_BITS
    centres = (scale * rng.random((count, 2))).astype(int).tolist()
    radii = scale / 2 * rng.uniform(*widths, (count, 1)) * rng.uniform(0.8, 1.2, (count, 2))
    angles, strengths = rng.uniform(0, 180, count), rng.uniform(100, 255, count)
    for centre, axes, angle, strength in zip(
        centres, radii.astype(int).tolist(), angles, strengths, strict=True
    ):
        cv2.ellipse(
            canvas, centre, axes, angle, 0, 360, strength, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    return cv2.GaussianBlur(canvas, (0, 0), size * widths[0] * rng.uniform(0.15, 0.5))


def _distance(size: int, offset: float, rng: np.random.Generator) -> Float[np.ndarray, "size size"]:
    """In radii of the field, from a point that is `offset` from its centre in any direction."""
    point = (offset * np.exp(2j * np.pi * rng.random())).item()
    position = np.linspace(-1, 1, size, dtype=np.float32)
    return np.hypot(position[None] - point.real, position[:, None] - point.imag)


def _flash_colour(rng: np.random.Generator) -> Float[np.ndarray, " 3"]:
    return rng.uniform((200, 200, 170), 255)
