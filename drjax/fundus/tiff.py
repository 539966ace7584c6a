"""Reads a TIFF's one picture, which may come with thumbnails, a pyramid or a mask."""

import io

import cv2
import numpy as np
from jaxtyping import UInt8
from PIL import ImageSequence
from PIL import TiffImagePlugin as tags
from PIL.TiffImagePlugin import TiffImageFile

from drjax.fundus.jpeg import refuse_corrupt
from drjax.fundus.samples import (
    UnreadableImage,
    as_rgb8,
    check_pixel_count,
    opencv_samples,
    pillow_rgb8,
)
from drjax.status import Status

_SUBFILE_TYPE, _REDUCED, _MASK = 254, 1, 4
_SEPARATE_PLANES = 2
_GREY, _RGB = 1, 2
_THUMBNAIL_SIDE = 160  # EXIF's, which may be letterboxed or grey
_SAME_PICTURE = 3  # the mean difference in levels, at 32 px, between a picture and its reduction


def open_tiff(data: bytes) -> TiffImageFile:
    """The file at its largest page."""
    tiff = TiffImageFile(io.BytesIO(data))
    areas = [page.width * page.height for page in ImageSequence.Iterator(tiff)]
    tiff.seek(areas.index(max(areas)))
    return tiff


def read_tiff(data: bytes) -> UInt8[np.ndarray, "h w 3"]:
    """The largest page. Raises `UnreadableImage` if another page is a picture of its own."""
    with open_tiff(data) as tiff:
        main, area = tiff.tell(), tiff.width * tiff.height
        image = _read_page(tiff, data)
        for page in ImageSequence.Iterator(tiff):
            kind = tiff.tag_v2.get(_SUBFILE_TYPE, 0)
            if page.tell() == main or kind & _MASK or page.mode == "1":
                continue
            if page.width * page.height == area or not (
                kind & _REDUCED
                or max(page.size) <= _THUMBNAIL_SIDE
                or _same_picture(image, _read_page(tiff, data))
            ):
                raise UnreadableImage(Status.MULTIPLE_FRAMES)
    return image


def _read_page(page: TiffImageFile, data: bytes) -> UInt8[np.ndarray, "h w 3"]:
    """Both decoders turn a TIFF upright by themselves."""
    if max(page.tag_v2.get(tags.BITSPERSAMPLE, (1,))) <= 8:
        image = pillow_rgb8(page)
        if page.info.get("compression") == "jpeg":
            _refuse_corrupt_strips(page, data)
        return image
    check_pixel_count(*page.size)
    if (
        page.tag_v2.get(tags.PLANAR_CONFIGURATION) == _SEPARATE_PLANES
        or page.tag_v2.get(tags.PHOTOMETRIC_INTERPRETATION, _GREY) > _RGB
    ):  # OpenCV scrambles these
        raise UnreadableImage(
            Status.UNREADABLE,
            "drjax reads a 16-bit TIFF only if it is stored as interleaved RGB. Save this one as a "
            "PNG.",
        )
    try:
        return as_rgb8(opencv_samples(data, page.tell()))
    except ValueError:
        page.load()  # Pillow says why
        raise


def _refuse_corrupt_strips(page: TiffImageFile, data: bytes) -> None:
    """Each strip or tile is a JPEG, whose tables may be stored once for all."""
    found = page.tag_v2
    start_and_tables = found.get(tags.JPEGTABLES, b"")[:-2] or b"\xff\xd8"
    offsets = found.get(tags.STRIPOFFSETS) or found[tags.TILEOFFSETS]
    lengths = found.get(tags.STRIPBYTECOUNTS) or found[tags.TILEBYTECOUNTS]
    for offset, length in zip(offsets, lengths, strict=True):
        refuse_corrupt(start_and_tables + data[offset + 2 : offset + length])


def _same_picture(a: UInt8[np.ndarray, "h w 3"], b: UInt8[np.ndarray, "y x 3"]) -> bool:
    small = (cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA) for image in (a, b))
    return bool(cv2.absdiff(*small).mean() < _SAME_PICTURE)
