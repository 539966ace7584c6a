"""What another camera or another shot would do to a crop. Each keeps it black outside its field."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from drjax.fundus.field import Crop, circle, masked

LEVELS = np.arange(256) / 255


def mirror(crop: Crop) -> Crop:
    return Crop(cv2.flip(crop.image, 1), cv2.flip(crop.mask.view(np.uint8), 1).view(bool))


def turn(crop: Crop, degrees: float, zoom: float) -> Crop:
    """About the centre. What a zoom pushes out of the circle is lost, as in a narrower field."""
    size = len(crop.mask)
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, degrees, zoom)
    # Cubic, or training would see softer lesions than prediction does.
    image = cv2.warpAffine(crop.image, matrix, (size, size), flags=cv2.INTER_CUBIC)
    inside = cv2.warpAffine(crop.mask * np.uint8(255), matrix, (size, size)) > 230
    return masked(image, inside & circle(size))


def cut(crop: Crop, share: float, sides: float = 0.0) -> Crop:
    """Hides `share` of the height at the top and again at the bottom, as wide sensors do.

    `sides` hides the left and the right in the same way, as square sensors do.
    """
    from_centre = abs((np.arange(len(crop.mask)) + 0.5) / len(crop.mask) - 0.5)
    inside = (from_centre < 0.5 - share)[:, None] & (from_centre < 0.5 - sides)[None]
    return masked(crop.image, crop.mask & inside)


def veil(
    crop: Crop, colour: Float[np.ndarray, " 3"], opacity: Float[np.ndarray, "size size"]
) -> Crop:
    """Blends each pixel with one colour. An opacity of 1 leaves only that colour."""
    opacity, layer = opacity.astype(np.float32), np.full_like(crop.image, np.rint(colour))
    return masked(cv2.blendLinear(layer, crop.image, opacity, 1 - opacity), crop.mask)


def map_levels(crop: Crop, levels: Float[np.ndarray, " 256"]) -> Crop:
    """Gives each of `LEVELS` a new value from 0 to 1."""
    return masked(cv2.LUT(crop.image, np.rint(255 * levels).astype(np.uint8)), crop.mask)


def recolour(crop: Crop, gains: Sequence[float], saturation: float = 1) -> Crop:
    """Multiplies red, green and blue, after moving each away from grey by `saturation`."""
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([[0.299, 0.587, 0.114]])
    return Crop(cv2.transform(crop.image, np.diag(gains) @ mixing), crop.mask)


def shade(crop: Crop, across: float, down: float, outwards: float) -> Crop:
    """Uneven light: each argument is the log of the gain at the rim, in its direction."""
    position = np.linspace(-1, 1, len(crop.mask), dtype=np.float32)
    rows, columns = (np.exp(tilt * position + outwards * position**2) for tilt in (down, across))
    gain = cv2.merge([np.outer(rows, columns).astype(np.float32)] * 3)
    return Crop(cv2.multiply(crop.image, gain, dtype=cv2.CV_8U), crop.mask)


def sharpen(crop: Crop, amount: float, width: float) -> Crop:
    """An unsharp mask whose σ is `width` of the side. An amount of -1 is the blur itself."""
    blurred = cv2.GaussianBlur(crop.image, (0, 0), width * len(crop.mask))
    return masked(cv2.addWeighted(crop.image, 1 + amount, blurred, -amount, 0), crop.mask)


def add_noise(crop: Crop, deviation: float, rng: np.random.Generator) -> Crop:
    """Gaussian, with `deviation` as a share of white."""
    noise = rng.standard_normal(crop.image.shape, np.float32)
    noisy = cv2.addWeighted(crop.image, 1, noise, 255 * deviation, 0, dtype=cv2.CV_8U)
    return masked(noisy, crop.mask)


def compress(crop: Crop, quality: int) -> Crop:
    """Through a JPEG file and back."""
    bgr = cv2.cvtColor(crop.image, cv2.COLOR_RGB2BGR)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return masked(cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB), crop.mask)
