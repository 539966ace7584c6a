"""Random changes to a training crop."""

import dataclasses

import numpy as np

from drjax.fundus import transforms
from drjax.fundus.field import Crop

_DEEPEST_CUT = 0.12  # IDRiD's cameras cut 0.08 off the top and off the bottom
_BLUR_WIDTHS = (0.001, 0.004)  # σ as a share of the side: up to 1.5 px at 384 px


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How likely each change is (`*_p`), and how large. The defaults are the paper's."""

    flip_p: float = 0.5
    brightness_contrast_p: float = 0.5
    brightness: float = 0.2  # adds up to ± this share of white
    contrast: float = 0.2  # multiplies by up to 1 ± this
    gamma_p: float = 0.3
    gamma_range: tuple[float, float] = (0.8, 1.2)
    rotation: float = 0.0  # up to ± this many degrees
    zoom_range: tuple[float, float] = (1.0, 1.0)
    cut_p: float = 0.0
    colour_p: float = 0.0
    exposure: float = 0.25  # multiplies all channels by up to 1 ± this,
    tint: float = 0.15  # and each by up to 1 ± this more
    saturation: float = 0.0
    shading: float = 0.0
    sharpness_p: float = 0.0
    noise_p: float = 0.0
    noise: float = 0.015  # the largest deviation, as a share of white
    jpeg_p: float = 0.0
    jpeg_quality: int = 60  # the lowest


def augment(crop: Crop, augmentation: Augmentation, rng: np.random.Generator) -> Crop:
    """Changes the framing, then the light, then what the sensor and the file do to it."""
    # Everything is drawn every time, so that one setting never shifts another's draws.
    a = augmentation
    flip, relight, bend = rng.random(3) < (a.flip_p, a.brightness_contrast_p, a.gamma_p)
    offset = rng.uniform(-a.brightness, a.brightness)
    gain = 1 + rng.uniform(-a.contrast, a.contrast)
    gamma = rng.uniform(*a.gamma_range)

    crop = _reframe(transforms.mirror(crop) if flip else crop, a, rng)
    crop = _recolour(crop, a, rng)
    if relight or bend:
        levels = np.clip(gain * transforms.LEVELS + offset, 0, 1) if relight else transforms.LEVELS
        crop = transforms.map_levels(crop, levels**gamma if bend else levels)
    return _degrade(crop, a, rng)


def _reframe(crop: Crop, a: Augmentation, rng: np.random.Generator) -> Crop:
    degrees, zoom = rng.uniform(-a.rotation, a.rotation), rng.uniform(*a.zoom_range)
    cut, depth = rng.random() < a.cut_p, rng.uniform(0, _DEEPEST_CUT)
    if degrees or zoom != 1:
        crop = transforms.turn(crop, degrees, zoom)
    return transforms.cut(crop, depth) if cut else crop


def _recolour(crop: Crop, a: Augmentation, rng: np.random.Generator) -> Crop:
    chosen = rng.random() < a.colour_p
    gains = (1 + rng.uniform(-a.exposure, a.exposure)) * (1 + rng.uniform(-a.tint, a.tint, 3))
    saturation = 1 + rng.uniform(-a.saturation, a.saturation)
    shading = rng.uniform(-a.shading, a.shading, 3)
    if not chosen:
        return crop
    crop = transforms.recolour(crop, gains.tolist(), saturation)
    return transforms.shade(crop, *shading.tolist()) if a.shading else crop


def _degrade(crop: Crop, a: Augmentation, rng: np.random.Generator) -> Crop:
    refocus, noisy, lossy = rng.random(3) < (a.sharpness_p, a.noise_p, a.jpeg_p)
    amount, width = rng.uniform(-1, 1), rng.uniform(*_BLUR_WIDTHS)
    deviation, quality = rng.uniform(0, a.noise), round(rng.uniform(a.jpeg_quality, 100))
    if refocus:
        crop = transforms.sharpen(crop, amount, width)
    if noisy:
        crop = transforms.add_noise(crop, deviation, rng)
    return transforms.compress(crop, quality) if lossy else crop
