"""Turn decoded samples of any depth and channel count into 8-bit RGB."""

import cv2
import numpy as np
from jaxtyping import UInt8

from drjax.errors import UserError
from drjax.status import Status

MAX_PIXELS = 100_000_000
MIN_SIDE = 128


class UnreadableImage(UserError):
    """A photograph that cannot be decoded. `status` is the reason in a word."""

    def __init__(self, status: Status, message: str = "") -> None:
        self.status = Status(status)
        # Both, so that it survives a trip between processes.
        super().__init__(self.status, message or self.status.advice)

    def __str__(self) -> str:
        return str(self.args[1])


def refuse_thumbnail(image: UInt8[np.ndarray, "h w 3"], crop_size: int) -> None:
    """Enlarged, a thumbnail can pass for a sound photograph of an eye without lesions."""
    if min(image.shape[:2]) < (needed := min(MIN_SIDE, crop_size)):
        raise UnreadableImage(
            Status.TOO_SMALL, f"A side is under {needed} pixels. Use the original."
        )


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(
            Status.TOO_LARGE,
            f"The image has over {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.",
        )


def as_rgb8(array: np.ndarray, bits: int | None = None) -> UInt8[np.ndarray, "h w 3"]:
    """Grey or RGB, with or without alpha, as 8-bit RGB. What is transparent becomes black.

    Cameras put 12-bit samples in 16-bit files without saying so. Unless `bits` is given, white is
    the first of 255, 4,095 and 65,535 that no sample exceeds. For floats, 1 comes before those.
    """
    array = np.asarray(array)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] > 4 or not array.size or array.dtype.kind not in "buif":
        raise UnreadableImage(
            Status.UNREADABLE,
            f"An image must be numbers shaped (height, width, 3), not {array.dtype} {array.shape}.",
        )
    check_pixel_count(array.shape[1], array.shape[0])
    channels = 3 if array.shape[2] >= 3 else 1
    colour = _to_8_bits(array[..., :channels], bits)
    if array.shape[2] > channels:
        alpha = _to_8_bits(array[..., channels:], bits)
        if alpha.any():  # some writers leave a fourth channel all zero, as padding
            colour = cv2.multiply(colour, alpha.repeat(channels, axis=2), scale=1 / 255)
    return colour if channels == 3 else cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)


def _to_8_bits(samples: np.ndarray, bits: int | None) -> UInt8[np.ndarray, "h w c"]:
    if samples.dtype == np.uint8:
        return np.ascontiguousarray(samples)
    low, high = float(samples.min()), float(samples.max())
    # Resampled floats overshoot 0 and 1 a little.
    if not (low > -0.25 and high <= 65535):
        raise UnreadableImage(
            Status.UNREADABLE, "The image's values must run from 0 to 1, 255, 4,095 or 65,535."
        )
    if bits is not None:
        white = 2**bits - 1
    elif samples.dtype.kind in "bf" and high < 1.25:
        white = 1
    else:
        white = next(limit for limit in (255, 4095, 65535) if high <= limit)
    scaled = np.multiply(samples, 255 / white, dtype=np.float32)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8, order="C")
