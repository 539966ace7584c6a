"""Read a photograph, in any form that cameras save, as 8-bit RGB."""

import os
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, TiffImageFile

from drjax.fundus.rim import rough_width
from drjax.fundus.samples import UnreadableImage, as_rgb8, check_pixel_count
from drjax.status import Status

__all__ = ["UnreadableImage", "as_rgb8", "is_photograph", "read_photograph"]

# Part of the crop cache's key. Raise it when a file comes to be refused or decoded differently.
DECODE_VERSION = 2
MAX_BYTES = 500_000_000

Source = str | os.PathLike[str] | bytes | Image.Image | ArrayLike

# Formats that cannot be read are listed too, so that such a file is reported and not passed over.
_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"}
    | {".avif", ".gif", ".heic", ".heif", ".j2k", ".jp2", ".jxl", ".ppm", ".webp"}
)
_HEAD_BYTES = 132
_PNG_DEPTH_BYTE = 24
_EXIF_ORIENTATION = 0x0112
_SEPARATE_PLANES = 2


def is_photograph(path: Path) -> bool:
    """Whether a file found in a folder is meant as an image, by its name or its first bytes."""
    path = Path(path)
    # macOS's "._" companions and a DICOM folder's index look like images, and hold none.
    if path.name.startswith("._") or path.name.upper() == "DICOMDIR" or path.is_dir():
        return False
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        return path.is_file() and _format(_head(path)) is not None
    except OSError:
        return True  # it may be one, and reading it will say what is wrong


def read_photograph(path: Path, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    """The upright image, by the file's content and not its name. Raises `UnreadableImage`.

    A large JPEG is decoded at a half, a quarter or an eighth of its size, so far as its field
    stays twice `min_side` pixels across. With less to spare, its crop is softer than a PNG's.
    """
    path = Path(path)
    try:
        if not path.is_file():
            raise UnreadableImage(Status.MISSING, "There is no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableImage(
                Status.TOO_LARGE, f"The file is over {MAX_BYTES // 10**6} MB. Save a smaller copy."
            )
        return _decode(path, min_side)
    except UnreadableImage:
        raise
    except PermissionError:
        raise UnreadableImage(Status.UNREADABLE, "Permission to read the file is denied.") from None
    except Exception as error:
        # Decoders raise all kinds. Their words are dropped, since they may quote a DICOM header.
        if any(words in str(error).lower() for words in ("truncated", "less than expected")):
            raise UnreadableImage(
                Status.TRUNCATED, "The file is cut short. Copy it again."
            ) from None
        raise UnreadableImage(Status.UNREADABLE, "The file is damaged. Export it again.") from None


def _decode(path: Path, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    head = _head(path)
    # Pillow's own classes, since `Image.open` has a pixel limit of its own that is global.
    match _format(head):
        case "dicom":
            from drjax.fundus.dicom import read_dicom  # pydicom is slow to import

            return read_dicom(path)
        case "jpeg":
            return _read_jpeg(path, 2 * min_side)
        case "png":
            with PngImageFile(path) as png:
                return _read_deep(png, path) if head[_PNG_DEPTH_BYTE] > 8 else _read(png)
        case "tiff":
            with TiffImageFile(path) as tiff:
                return _read_tiff(tiff, path)
        case "bmp":
            with BmpImageFile(path) as bmp:
                return _read(bmp)
    raise UnreadableImage(
        Status.UNREADABLE, "The file is no JPEG, PNG, TIFF, BMP or DICOM image. Export it as one."
    )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _format(head: bytes) -> str | None:
    if head[128:] == b"DICM":  # first, because its preamble may be a TIFF header
        return "dicom"
    if head.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if head.startswith(b"\x89PNG"):
        return "png"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if head.startswith(b"BM") and head[15:18] == b"\0\0\0":  # text can begin with BM too
        return "bmp"
    return None


def _read_jpeg(path: Path, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    with JpegImageFile(path) as jpeg:
        check_pixel_count(*jpeg.size)
        full_side = min(jpeg.size)
        jpeg.draft(None, (min_side, min_side))
        image = _read(jpeg)
    side = min(image.shape[:2])
    if side == full_side:
        return image
    # Within a wide border the field is smaller than the frame, and may need a finer decode.
    needed = round(side * min_side / rough_width(image))
    if needed <= side:
        return image
    with JpegImageFile(path) as jpeg:
        jpeg.draft(None, (needed, needed))
        return _read(jpeg)


def _read_tiff(tiff: TiffImageFile, path: Path) -> UInt8[np.ndarray, "h w 3"]:
    if max(tiff.tag_v2.get(BITSPERSAMPLE, (1,))) <= 8:
        return _read(tiff)
    if tiff.tag_v2.get(PLANAR_CONFIGURATION) == _SEPARATE_PLANES:  # OpenCV scrambles these
        raise UnreadableImage(
            Status.UNREADABLE,
            "A 16-bit TIFF with a plane for each colour cannot be read. Save a PNG.",
        )
    return _read_deep(tiff, path)


def _read(image: Image.Image) -> UInt8[np.ndarray, "h w 3"]:
    check_pixel_count(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return as_rgb8(np.array(image if image.mode == mode else image.convert(mode)))


def _read_deep(image: Image.Image, path: Path) -> UInt8[np.ndarray, "h w 3"]:
    """Pillow keeps only the high byte of colour samples, which leaves 12-bit data 4 bits."""
    check_pixel_count(*image.size)
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        image.load()  # Pillow says why
        raise ValueError("OpenCV could not decode the image.")
    if samples.ndim == 3:
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
    rgb = as_rgb8(samples)
    if image.format == "TIFF":  # OpenCV has turned it upright already
        return rgb
    reduced = Image.fromarray(rgb)
    reduced.getexif()[_EXIF_ORIENTATION] = image.getexif().get(_EXIF_ORIENTATION, 1)
    return _read(reduced)
