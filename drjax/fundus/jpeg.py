"""Decodes a JPEG, at reduced size where it can, and refuses one whose data are corrupt.

Pillow and OpenCV paint on past corrupt data. simplejpeg gives Pillow's pixels, and reports it.
"""

import contextlib
import io
import re

import numpy as np
import simplejpeg
from jaxtyping import UInt8
from PIL.JpegImagePlugin import JpegImageFile

from drjax.fundus.rim import rough_width
from drjax.fundus.samples import UnreadableImage, check_pixel_count, pillow_rgb8, upright
from drjax.status import Status

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SEQUENTIAL, _HUFFMAN, _SCAN, _FIRST_METADATA = (0xC0, 0xC1), 0xC4, 0xDA, 0xE0
_ZEROED = bytes(384)  # a lost disk sector leaves 512 or more
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")


def read_jpeg(data: bytes, min_field: int) -> UInt8[np.ndarray, "h w 3"]:
    """The upright image, reduced by 2, 4 or 8 so far as its field stays `min_field` px across."""
    image, reduced = _decode(data, min_field)
    # Within a wide border the field is smaller than the frame, and may need a finer decode.
    side = min(image.shape[:2])
    if reduced and (needed := round(side * min_field / rough_width(image))) > side:
        image, _ = _decode(data, needed)
    return image


def refuse_corrupt(data: bytes, complaint: str | None = None) -> None:
    """Raises `UnreadableImage` if the picture's own data are corrupt.

    Args:
        data: A JPEG.
        complaint: What the decoder said of it, if it has been decoded already.
    """
    complaint = _complaint(data) if complaint is None else complaint
    if not complaint and _ZEROED not in data:
        return
    segments, scans = _essentials(data)
    padding = scans[-1:]
    unpadded = scans.rstrip(padding) + padding * 2  # the data may end in that byte too
    # The decoder stops at its first complaint, which may be of a camera's harmless habit.
    tidied = (b"".join([_START, *segments, body, _END]) for body in (scans, unpadded))
    if (complaint and all("Corrupt" in _complaint(jpeg) for jpeg in tidied)) or (
        _ZEROED in unpadded and not _zeros_are_flat(segments)
    ):
        raise UnreadableImage(
            Status.UNREADABLE, "The file holds corrupt data. Copy or export it again."
        )


def _decode(data: bytes, min_side: int) -> tuple[UInt8[np.ndarray, "h w 3"], bool]:
    """The image, and whether it is reduced."""
    with JpegImageFile(io.BytesIO(data)) as jpeg:
        full_size = jpeg.size
        check_pixel_count(*full_size)
        jpeg.draft(None, (min_side, min_side))
        reduced = jpeg.size != full_size
        rgb, complaint = None, None
        if jpeg.mode == "RGB":
            with contextlib.suppress(ValueError):
                rgb = simplejpeg.decode_jpeg(data, min_width=jpeg.width, min_height=jpeg.height)
                complaint = ""
        # Pillow forgives more, and tells a file that is cut short from a corrupt one.
        image = upright(pillow_rgb8(jpeg) if rgb is None else rgb, jpeg)
    refuse_corrupt(data, complaint)
    return image, reduced


def _complaint(data: bytes) -> str:
    try:
        is_cmyk = simplejpeg.decode_jpeg_header(data)[2] in ("CMYK", "YCCK")
        simplejpeg.decode_jpeg(data, "CMYK" if is_cmyk else "GRAY", min_width=1, min_height=1)
    except ValueError as error:
        return str(error)
    return ""


def _essentials(data: bytes) -> tuple[list[bytes], bytes]:
    """The header's segments without metadata or stray bytes, and the scans without their end."""
    segments: list[bytes] = []
    at = len(_START)
    while marker := _MARKER.search(data, at):
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment = data[marker.start() : at]
        if segment[1] == _SCAN:  # some phones zero its last three bytes, which only ever hold this
            segments.append(segment[:-3] + b"\0\x3f\0" if _is_sequential(segments) else segment)
            break
        if segment[1] < _FIRST_METADATA:
            segments.append(segment)
    return segments, data[at:].partition(_END)[0]


def _is_sequential(segments: list[bytes]) -> bool:
    return any(segment[1] in _SEQUENTIAL for segment in segments)


def _zeros_are_flat(segments: list[bytes]) -> bool:
    """Whether a long run of zero bits can be a plain area, as it is under some Huffman tables.

    Under the others it is noise of about a photograph's own density, so the decoder may reach the
    end with the right number of blocks, and say nothing.
    """
    if not _is_sequential(segments):
        return True
    for tables in (segment[4:] for segment in segments if segment[1] == _HUFFMAN):
        while len(tables) > 17:  # a name, the number of codes of each of 16 lengths, the symbols
            if tables[17]:  # the first symbol has the code of zeros; 0 means "no change"
                return False
            tables = tables[17 + sum(tables[1:17]) :]
    return True
