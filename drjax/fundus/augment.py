"""Random changes to a training crop."""

import dataclasses

import cv2
import numpy as np

from drjax.fundus.field import Crop, masked


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How likely each change is (`*_p`), and how large."""

    flip_p: float = 0.5
    brightness_contrast_p: float = 0.5
    brightness: float = 0.2  # adds up to ± this share of white
    contrast: float = 0.2  # multiplies by up to 1 ± this
    gamma_p: float = 0.3
    gamma_range: tuple[float, float] = (0.8, 1.2)


def augment(crop: Crop, augmentation: Augmentation, rng: np.random.Generator) -> Crop:
    """Flips left to right, changes brightness and contrast, then gamma, each by chance."""
    # Everything is drawn every time, so that one setting never shifts another's draws.
    flip, relight, bend = rng.random(3) < (
        augmentation.flip_p,
        augmentation.brightness_contrast_p,
        augmentation.gamma_p,
    )
    offset = rng.uniform(-augmentation.brightness, augmentation.brightness)
    gain = 1 + rng.uniform(-augmentation.contrast, augmentation.contrast)
    gamma = rng.uniform(*augmentation.gamma_range)

    if flip:
        crop = Crop(cv2.flip(crop.image, 1), cv2.flip(crop.mask.view(np.uint8), 1).view(bool))
    if not (relight or bend):
        return crop
    levels = np.arange(256) / 255
    if relight:
        levels = np.clip(gain * levels + offset, 0, 1)
    if bend:
        levels = levels**gamma
    return masked(cv2.LUT(crop.image, np.rint(255 * levels).astype(np.uint8)), crop.mask)
