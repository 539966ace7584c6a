"""Reads a photograph, in any form that cameras save, as 8-bit RGB."""

import contextlib
import io
import os
import re
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike
from PIL import Image, ImageSequence
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.MpoImagePlugin import MpoImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from drjax.files import is_folder
from drjax.fundus.jpeg import read_jpeg
from drjax.fundus.samples import (
    UnreadableImage,
    as_rgb8,
    check_pixel_count,
    opencv_samples,
    pillow_rgb8,
    upright,
)
from drjax.fundus.tiff import open_tiff, read_tiff
from drjax.status import Status

# Part of the crop cache's key. Raise it when a file comes to be refused or decoded differently.
DECODE_VERSION = 2
MAX_BYTES = 500_000_000

Source = str | os.PathLike[str] | bytes | Image.Image | ArrayLike

# How each format begins. DICOM is first, because its preamble may be a TIFF header.
_SIGNATURES = {
    # Without a preamble it begins with a low tag of group 2 or 8, then a type or a short length.
    "dicom": rb".{128}DICM|(\x02\0.\0|\x08\0.\0|\0\x08\0.)([A-Z]{2}|.\0\0\0)",
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "bmp": rb"BM.{13}\0\0\0",  # text can begin with BM too
    "webp": rb"RIFF....WEBP",
    "jpeg2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "ppm": rb"P[2356]\s+(#|\d+\s+\d+\s)",
}
_HEAD_BYTES = 132
# Pillow's own classes, since `Image.open` has a pixel limit of its own that is global.
_PILLOW: dict[str, type[ImageFile]] = {
    "jpeg": JpegImageFile,
    "png": PngImageFile,
    "bmp": BmpImageFile,
    "webp": WebPImageFile,
    "jpeg2000": Jpeg2KImageFile,
    "ppm": PpmImageFile,
}
# Formats that cannot be read are listed too, so that such a file is reported and not passed over.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"}
    | {".j2k", ".jp2", ".ppm", ".webp", ".avif", ".gif", ".heic", ".heif", ".jxl"}
)
_ARCHIVES = frozenset({".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"})
_PNG_DEPTH_BYTE = 24
_MP_ENTRIES = 0xB002  # the pictures in a multi-picture JPEG


def is_photograph(path: Path) -> bool:
    """Whether a file found in a folder is meant as an image, by its name or its first bytes."""
    path = Path(path)
    # macOS's "._" companions and a DICOM folder's index look like images, and hold none.
    if path.name.startswith("._") or path.name.upper() == "DICOMDIR" or is_folder(path):
        return False
    try:
        form = None
        if path.is_file():
            with path.open("rb") as file:
                form = _format(file.read(_HEAD_BYTES))
    except OSError:
        return True  # it may be one, and reading it will say what is wrong
    if form == "dicom":
        from drjax.fundus.dicom import is_image  # pydicom is slow to import

        return is_image(path)
    return form is not None or path.suffix.lower() in SUFFIXES


def is_archive(path: Path) -> bool:
    """Whether a file is named as an archive, which may hold photographs."""
    return path.suffix.lower() in _ARCHIVES


def read_photograph(source: Source, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    """A photograph's pixels. A file is read by its content, not its name, and turned upright.

    Args:
        source: A file's path, a file's bytes, a Pillow image or an RGB array.
        min_side: A large JPEG is decoded at a half, a quarter or an eighth of its size, so far as
            its field stays twice this many pixels across. With less, its crop would be softer.

    Raises:
        UnreadableImage: Its `status` says why.
    """
    try:
        if isinstance(source, str | os.PathLike):
            return _decode(_content(Path(source)), min_side)
        if isinstance(source, bytes | bytearray | memoryview):
            return _decode(bytes(source), min_side)
        if isinstance(source, Image.Image):
            return _of_pillow(source, min_side)
        return as_rgb8(np.asarray(source))
    except UnreadableImage:
        raise
    except PermissionError:
        raise UnreadableImage(Status.UNREADABLE, "Permission to read the file is denied.") from None
    except Exception as error:
        # Decoders raise all kinds. Their words are dropped, since they may quote a DICOM header.
        if any(words in str(error).lower() for words in ("truncated", "less than expected")):
            raise UnreadableImage(Status.TRUNCATED) from None
        raise UnreadableImage(Status.UNREADABLE, "The file is damaged. Export it again.") from None


def frame_size(path: Path) -> tuple[int, int]:
    """The height and width at which a readable file is stored, without decoding its pixels."""
    data = _content(path)
    form = _format(data) or ""
    if form == "dicom":
        from drjax.fundus.dicom import read_header

        header = read_header(io.BytesIO(data))
        return header.Rows, header.Columns
    with open_tiff(data) if form == "tiff" else _PILLOW[form](io.BytesIO(data)) as image:
        return image.height, image.width


def _content(path: Path) -> bytes:
    if is_folder(path):
        raise UnreadableImage(Status.UNREADABLE, "It is a folder, and could not be listed.")
    if not path.is_file():
        raise UnreadableImage(Status.MISSING)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _format(head) is None:
        if is_archive(path):
            raise UnreadableImage(Status.ARCHIVE)
        return head  # enough to refuse it by
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableImage(
            Status.TOO_LARGE, f"The file is over {MAX_BYTES // 10**6} MB. Save a smaller copy."
        )
    return path.read_bytes()


def _format(data: bytes) -> str | None:
    return next((form for form, start in _SIGNATURES.items() if re.match(start, data, re.S)), None)


def _decode(data: bytes, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    form = _format(data)
    if form is None:
        # Office documents are zips too, and name their parts first.
        if re.match(rb"PK\x03\x04(?!.{26}(\[Content|_rels|docProps|mimetype))", data, re.S):
            raise UnreadableImage(Status.ARCHIVE)
        raise UnreadableImage(
            Status.UNREADABLE,
            "The file is not in an image format that drjax reads. Export it as a PNG.",
        )
    if form == "dicom":
        from drjax.fundus.dicom import read_dicom

        return read_dicom(data)
    if form == "tiff":
        return read_tiff(data)
    with _PILLOW[form](io.BytesIO(data)) as image:
        check_pixel_count(*image.size)
        _refuse_frames(image)
        if form == "jpeg":
            if "mp" in image.info:  # an index of further pictures, which an editor may leave stale
                with contextlib.suppress(SyntaxError, TypeError, ValueError, OSError, EOFError):
                    _refuse_frames(MpoImageFile(io.BytesIO(data)))
            return read_jpeg(data, 2 * min_side)
        if form == "png":
            _refuse_bad_checksum(data)
        if form in ("ppm", "jpeg2000") or (form == "png" and data[_PNG_DEPTH_BYTE] > 8):
            try:
                return upright(as_rgb8(opencv_samples(data)), image)
            except ValueError:
                image.load()  # Pillow says why
                raise
        return upright(pillow_rgb8(image), image)


def _of_pillow(image: Image.Image, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    """Where Pillow would drop pages or low bits of a file that it has only opened, reads that."""
    tiles, file = getattr(image, "tile", None), getattr(image, "fp", None)
    has_pages = image.format == "TIFF" and getattr(image, "n_frames", 1) > 1
    if tiles and file and (has_pages or ";16" in str(tiles[0][3])):
        file.seek(0)
        return _decode(file.read(), min_side)
    _refuse_frames(image)
    return pillow_rgb8(image)


def _refuse_frames(image: Image.Image) -> None:
    """Refuses an animation or a stereo pair, but not a JPEG's previews or its gain map."""
    frames = getattr(image, "n_frames", 1)
    if isinstance(image, MpoImageFile) and image.mpinfo:
        shown, kinds = (
            image.tell(),
            [entry["Attribute"]["MPType"] for entry in image.mpinfo[_MP_ENTRIES]],
        )
        forms = [(frame.size, frame.mode) for frame in ImageSequence.Iterator(image)]
        image.seek(shown)
        frames = sum(
            "Multi-Frame" in kind or (form == forms[0] and "Thumbnail" not in kind)
            for kind, form in zip(kinds, forms, strict=True)
        )
    if frames > 1:
        raise UnreadableImage(Status.MULTIPLE_FRAMES)


def _refuse_bad_checksum(png: bytes) -> None:
    """Pillow checks every chunk of a PNG but those that hold the pixels."""
    at, view = 8, memoryview(png)
    while (end := at + 8 + int.from_bytes(view[at : at + 4])) + 4 <= len(png):
        chunk, checksum = view[at + 4 : end], int.from_bytes(view[end : end + 4])
        if chunk[:4] == b"IDAT" and zlib.crc32(chunk) != checksum:
            raise ValueError("A checksum is wrong.")
        at = end + 4
