"""Ways to spoil a photograph. A strength of 1 is where small lesions can no longer be seen.

The gradability model learns that under 0.5 is gradable and that from 1 up is not.
"""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float

from drjax.fundus import artefacts, transforms
from drjax.fundus.field import Crop, masked, resize

Degradation = Callable[[Crop, float, np.random.Generator], Crop]
STRONGEST = 2.0


def haze(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """A veil of 62% at strength 1, and of 86% at 2."""
    colour = rng.uniform(0.8, 1.3) * _level(crop) * np.array([1, 0.66, 0.44]) ** rng.uniform(0, 1.2)
    opacity = np.interp(strength, [0, 0.5, 1, 2], [0, 0.3, 0.62, 0.86])
    return transforms.veil(crop, colour.clip(0, 235), np.full(crop.mask.shape, opacity))


def darkness(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """The brightest tenth of the field falls to 36 of 255 at strength 1."""
    level = np.interp(strength, [0, 0.5, 1, 2], [200, 75, 36, 14])
    return transforms.recolour(crop, [min(1, level / _level(crop))] * 3)


def overexposure(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """Half of the green channel saturates at strength 1."""
    green = np.interp(strength, [0, 0.5, 1, 2], [80, 140, 250, 400])
    gain = max(1, green / max(np.median(crop.image[..., 1][crop.mask]), 1))
    return transforms.recolour(crop, [gain] * 3)


def blur(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """A Gaussian whose σ is 0.45% of the field at strength 1."""
    width = np.interp(strength, [0, 0.5, 1, 1.5, 2], [0.0005, 0.0015, 0.0045, 0.007, 0.015])
    return transforms.sharpen(crop, -1, width)


def low_resolution(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """The field is 130 pixels wide at strength 1."""
    side, size = round(np.interp(strength, [0, 0.5, 1, 2], [448, 250, 130, 56])), len(crop.mask)
    return masked(resize(resize(crop.image, side, side), size, size), crop.mask)


def macular_shadow(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """A shadow near the centre that passes a seventh of the light at strength 1."""
    x, y = _coordinates(crop, rng)
    distance = np.hypot(x - rng.uniform(0, 0.3), y) / rng.uniform(0.3, 0.7)
    return _shaded(crop, strength, np.exp(-(distance ** rng.uniform(3, 8))))


def half_shadow(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """The same shadow over about half of the field."""
    x, _ = _coordinates(crop, rng, upright=rng.random() < 0.4)
    edge = (x - rng.uniform(-0.2, 0.15)) / np.exp(rng.uniform(np.log(0.01), np.log(0.3)))
    return _shaded(crop, strength, 0.5 + 0.5 * np.tanh(edge))


def glare(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """From strength 1, glints all over, or a bright patch on a third of the field or more."""
    if strength < 1:
        return artefacts.add_glare(crop, rng)
    if rng.random() < 0.4:
        return artefacts.add_glints(crop, rng)
    x, y = _coordinates(crop, rng)
    offset = rng.random()
    patch = np.exp(-((np.hypot(x - offset, y) / (0.35 + 0.25 * strength + 0.3 * offset)) ** 4))
    return transforms.veil(crop, rng.uniform((225, 205, 160), 255), rng.uniform(0.8, 1) * patch)


def zoom(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """From strength 1, at most 45% of the field's width, mostly with no rim."""
    size = len(crop.mask)
    if strength < 1:
        return transforms.turn(crop, 0, 1 + 0.5 * strength)
    side = round(size * np.interp(strength, [1, 2], [0.45, 0.2]))
    top, left = rng.integers(round(0.17 * size), round(0.83 * size) - side, 2)
    patch = resize(crop.image[top : top + side, left : left + side], size, size)
    return masked(patch, crop.mask | (rng.random() < 0.7))


def lost_colour(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """From strength 1 red or green is empty. Below it, the retina is pale, grey or greenish."""
    if strength < 1:
        gains = (rng.uniform(0.7, 1), rng.uniform(0.95, 1.25), rng.uniform(0.8, 1.25))
        return transforms.recolour(crop, gains, saturation=rng.uniform(0.3, 1))
    # Not blue, because many good photographs have next to none.
    return transforms.recolour(crop, np.arange(3) != rng.integers(2))


def motion_blur(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """A streak of 2.5% of the field at strength 1."""
    length = round(0.025 * strength * len(crop.mask)) | 1
    return masked(cv2.blur(crop.image, rng.permutation([1, length]).tolist()), crop.mask)


def eyelid(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """A pale lid with dark lashes, over half of the field at strength 1."""
    x, y = _coordinates(crop, rng, upright=True)
    reach = y + 0.3 * x**2 + 0.5 * (strength - 1)
    lashes = np.clip(np.sin(rng.uniform(20, 40) * x), 0, 1) * np.clip(1 + 2.5 * reach, 0, 1)
    lashed = transforms.veil(crop, np.zeros(3), 0.7 * lashes)
    return transforms.veil(lashed, np.array([215, 160, 140]), np.clip(0.5 + 8 * reach, 0, 1))


def heavy_noise(crop: Crop, strength: float, rng: np.random.Generator) -> Crop:
    """Noise of a tenth of white at strength 1."""
    return transforms.add_noise(crop, 0.1 * strength, rng)


# Each with the status that it earns.
TRAINED: dict[Degradation, str] = {
    haze: "hazy",
    darkness: "too_dark",
    overexposure: "overexposed",
    blur: "blurred",
    low_resolution: "blurred",
    macular_shadow: "shadowed",
    half_shadow: "shadowed",
    glare: "glare",
    zoom: "cut_short",
    lost_colour: "not_colour",
}
HELD_OUT = (motion_blur, eyelid, heavy_noise)  # never trained on, so that they can test


def _level(crop: Crop) -> float:
    return max(float(np.percentile(crop.image[::4, ::4].max(-1)[crop.mask[::4, ::4]], 90)), 1)


def _coordinates(crop: Crop, rng: np.random.Generator, upright: bool = False) -> list[np.ndarray]:
    """Each pixel's place in radii, along axes that are turned at random."""
    angle = np.pi / 2 * rng.integers(4) if upright else rng.uniform(0, 2 * np.pi)
    line = np.linspace(-1, 1, len(crop.mask), dtype=np.float32)
    cos, sin = np.float32([np.cos(angle), np.sin(angle)])
    return [cos * line[None] + sin * line[:, None], cos * line[:, None] - sin * line[None]]


def _shaded(crop: Crop, strength: float, shadow: Float[np.ndarray, "size size"]) -> Crop:
    depth = np.interp(strength, [0, 0.5, 1, 2], [0, 0.45, 0.85, 1])
    return transforms.veil(crop, np.zeros(3), depth * shadow)
