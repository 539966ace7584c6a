"""Turn decoded samples of any depth and channel count into 8-bit RGB."""

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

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
            Status.TOO_SMALL,
            f"The picture is under {needed} pixels wide or high. Use the original.",
        )


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(
            Status.TOO_LARGE,
            f"The image has over {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.",
        )


def as_rgb8(array: np.ndarray, bits: int | None = None) -> UInt8[np.ndarray, "h w 3"]:
    """Grey or RGB, with or without alpha, as 8-bit RGB. What is transparent becomes black.

    Cameras put 10, 12 or 14 bits in 16-bit files without saying so. Unless `bits` is given, the
    samples themselves say what white is.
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
            Status.UNREADABLE, "The image's values must run from 0 to at most 65,535."
        )
    white = _white(samples, high) if bits is None else 2**bits - 1
    scaled = np.multiply(samples, 255 / white, dtype=np.float32)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8, order="C")


def _white(samples: np.ndarray, high: float) -> int:
    """The value that stands for full brightness, given the highest sample."""
    if samples.dtype.kind in "bf" and high < 1.25:
        return 1
    if high <= 255:
        return 255
    if samples.dtype.kind in "iu":  # 8 bits that were multiplied keep a common factor
        step = int(np.gcd.reduce(samples.ravel()[:: samples.size // 100_000 + 1]))
        if high / 255 <= step <= 257:
            return {16: 4095, 256: 65535}.get(step, 255 * step)
    # Just above one depth's white, the next depth is as likely as an overshoot. Such samples are
    # read as a deeper one still, and so are refused as too dark.
    for white in (1023, 16383):
        if 0.375 * white < high <= white:
            return white
    return 4095 if high <= 4095 else 65535


def pillow_rgb8(image: Image.Image) -> UInt8[np.ndarray, "h w 3"]:
    """A Pillow image of any mode, such as LAB, HSV, CMYK or a palette, as 8-bit RGB."""
    check_pixel_count(*image.size)
    if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip
        return as_rgb8(np.array(image))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return as_rgb8(np.array(image if image.mode == mode else image.convert(mode)))


def opencv_samples(data: bytes, page: int = 0) -> np.ndarray:
    """An encoded image's samples at their full depth, of which Pillow keeps only the high byte."""
    buffer = np.frombuffer(data, np.uint8)
    _, pages = cv2.imdecodemulti(buffer, cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not pages:
        raise ValueError("OpenCV could not decode the image.")
    (samples,) = pages
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.ndim == 3 else samples


def upright(rgb: UInt8[np.ndarray, "h w 3"], tagged: Image.Image) -> UInt8[np.ndarray, "y x 3"]:
    """Turns the pixels as the EXIF tags of the file that they came from ask."""
    orientation = tagged.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation == 1:
        return rgb
    image = Image.fromarray(rgb)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return np.array(image)
