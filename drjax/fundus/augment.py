"""Random changes to a training crop."""

import dataclasses
import functools
import pkgutil

import numpy as np

from drjax.errors import UserError
from drjax.fundus import artefacts, transforms
from drjax.fundus.field import Crop
from drjax.settings import setting

_DEEPEST_CUT = 0.12  # IDRiD's cameras cut 0.08 off the top and off the bottom
_BLUR_WIDTHS = (0.001, 0.004)  # σ as a share of the side: up to 1.5 px at 384 px
_POOR_BLUR_WIDTHS = (0.0015, 0.005)
_POOR_EXPOSURES = (0.2, 1.8)


_share = functools.partial(setting, within=(0, 1))


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How likely each change is (`*_p`), and how large. The defaults are the paper's."""

    flip_p: float = _share(0.5, "The probability of a flip from left to right.")
    brightness_contrast_p: float = _share(
        0.5, "The probability of changing the brightness and the contrast."
    )
    brightness: float = _share(0.2, "The largest change of brightness, as a share of white.")
    contrast: float = _share(0.2, "The largest change of contrast, as a share of the gain.")
    gamma_p: float = _share(0.3, "The probability of changing the gamma.")
    gamma_range: tuple[float, float] = setting(
        (0.8, 1.2), "The lowest and the highest gamma.", within=(0.1, 10)
    )
    rotation: float = setting(
        0.0, "The largest rotation in either direction, in degrees.", within=(0, 180)
    )
    zoom_range: tuple[float, float] = setting(
        (1.0, 1.0), "The lowest and the highest zoom factor.", within=(0.25, 4)
    )
    cut_p: float = _share(
        0.0,
        "The probability of cutting off the top and the bottom of the round field, as wide "
        "sensors do.",
    )
    cut_sides_p: float = _share(
        0.0,
        "The probability that such a cut also takes the left and the right, as square sensors do.",
    )
    colour_p: float = _share(
        0.0, "The probability of changing the exposure, tint, saturation and shading."
    )
    exposure: float = _share(
        0.25, "The largest change of gain in all three colour channels together."
    )
    tint: float = _share(0.15, "The largest further change of gain in each colour channel.")
    saturation: float = _share(0.0, "The largest change of saturation.")
    shading: float = _share(
        0.0, "The strength of uneven lighting, as the largest logarithm of the gain at the rim."
    )
    dirt_p: float = _share(
        0.0,
        "The probability of drawing dirt on the image: up to 144 soft, dark spots, each 1% to 3% "
        "as wide as the field.",
    )
    reflections_p: float = _share(
        0.5, "The probability that a dirty image also gets pale reflections."
    )
    glare_p: float = _share(0.25, "The probability that a dirty image also gets glare at the rim.")
    poor_p: float = _share(
        0.0,
        "The probability of making the photograph poor, with one or more of haze, a shadow, a "
        "wrong exposure and blur. It keeps its label.",
    )
    no_blue_p: float = _share(
        0.0,
        "The probability of emptying the blue channel, which imitates a scanning laser that "
        "records only two colours.",
    )
    sharpness_p: float = _share(0.0, "The probability of slight blurring or sharpening.")
    noise_p: float = _share(0.0, "The probability of adding noise.")
    noise: float = _share(
        0.015, "The largest standard deviation of that noise, as a share of white."
    )
    jpeg_p: float = _share(0.0, "The probability of JPEG compression.")
    jpeg_quality: int = setting(60, "The lowest quality of that compression.", within=(1, 100))
    custom: str = setting(
        "",
        "Your own augmentation, as `module:attribute`, applied after all the others. It takes a "
        "square RGB `uint8` image and a NumPy generator, and returns an image of the same shape.",
    )


def augment(crop: Crop, augmentation: Augmentation, rng: np.random.Generator) -> Crop:
    """Changes the framing, then the light, then what the optics, sensor and file do to it."""
    # A stage draws all its numbers every time, or has a generator of its own, so that one setting
    # never shifts another's draws.
    a = augmentation
    for_sides, for_dirt, for_quality, for_custom = rng.spawn(4)
    flip, relight, bend = rng.random(3) < (a.flip_p, a.brightness_contrast_p, a.gamma_p)
    offset = rng.uniform(-a.brightness, a.brightness)
    gain = 1 + rng.uniform(-a.contrast, a.contrast)
    gamma = rng.uniform(*a.gamma_range)

    crop = transforms.mirror(crop) if flip else crop
    crop = _recolour(_reframe(crop, a, rng, for_sides.random() < a.cut_sides_p), a, rng)
    if relight or bend:
        levels = np.clip(gain * transforms.LEVELS + offset, 0, 1) if relight else transforms.LEVELS
        crop = transforms.map_levels(crop, levels**gamma if bend else levels)
    crop = _degrade(_soil(_spoil(crop, a, for_quality), a, for_dirt), a, rng)
    return _customise(crop, a.custom, for_custom) if a.custom else crop


def _reframe(crop: Crop, a: Augmentation, rng: np.random.Generator, square: bool) -> Crop:
    degrees, zoom = rng.uniform(-a.rotation, a.rotation), rng.uniform(*a.zoom_range)
    cut, depth = rng.random() < a.cut_p, rng.uniform(0, _DEEPEST_CUT)
    if degrees or zoom != 1:
        crop = transforms.turn(crop, degrees, zoom)
    return transforms.cut(crop, depth, sides=depth * square) if cut else crop


def _spoil(crop: Crop, a: Augmentation, rng: np.random.Generator) -> Crop:
    poor, no_blue = rng.random(2) < (a.poor_p, a.no_blue_p)
    faults = rng.random(4) < 0.2
    faults[rng.integers(4)] = True
    hazy, shadowed, misexposed, blurred = faults & poor
    if hazy:
        crop = artefacts.add_haze(crop, rng)
    if shadowed:
        crop = artefacts.add_shadow(crop, rng)
    if misexposed:
        crop = transforms.recolour(crop, [np.exp(rng.uniform(*np.log(_POOR_EXPOSURES)))] * 3)
    if blurred:
        crop = transforms.sharpen(crop, -1, rng.uniform(*_POOR_BLUR_WIDTHS))
    return artefacts.drop_blue(crop) if no_blue else crop


def _soil(crop: Crop, a: Augmentation, rng: np.random.Generator) -> Crop:
    dirty, reflects, glares = rng.random(3) < (a.dirt_p, a.reflections_p, a.glare_p)
    if not dirty:
        return crop
    crop = artefacts.add_dirt(crop, rng)
    crop = artefacts.add_reflections(crop, rng) if reflects else crop
    return artefacts.add_glare(crop, rng) if glares else crop


def _customise(crop: Crop, name: str, rng: np.random.Generator) -> Crop:
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"`config.augmentation.custom={name}` cannot be imported: {error}. "
            "Name a function as module:attribute."
        ) from error
    image = np.ascontiguousarray(function(crop.image.copy(), rng))
    if (image.dtype, image.shape) != (np.uint8, crop.image.shape):
        raise UserError(
            f"`config.augmentation.custom={name}` must return uint8 of shape {crop.image.shape}, "
            f"as it was given. It returned {image.dtype} of shape {image.shape}."
        )
    return Crop(image, image.max(axis=-1) > 0)  # it may have moved the field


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
