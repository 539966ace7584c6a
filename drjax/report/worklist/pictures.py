"""Puts every photograph where the page can show it at its own resolution.

Whatever the page shows lies in its own folder or below, so that folder can be copied anywhere.
"""

import contextlib
import hashlib
import io
import os
import re
import urllib.parse
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from drjax.files import atomic_write
from drjax.fundus.decode import read_photograph
from drjax.fundus.samples import UnreadableImage
from drjax.report.page import photograph_uri
from drjax.report.worklist import pictures_folder

_BROWSER_FORMATS = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "BMP": ".bmp"}
_PREVIEW_SIDE = 640
_UNREDUCED = 10**6  # as a decoder's least side
_ID_DIGITS = 20
_OWN_NAME = re.compile(rf"\.?p[0-9a-f]{{{_ID_DIGITS}}}(\.\d+\.draft)?\.(jpg|png|webp|bmp)")


class Picture(NamedTuple):
    id: str  # of the photograph's name and content
    url: str = ""  # relative to the page; empty if there is nothing to show
    preview: str = ""  # a small copy as a data URI, for a page that is sent on its own


def no_picture(name: str) -> Picture:
    return Picture(_identifier(name, b""))


def place_picture(name: str, file: Path, page: Path, preview: bool) -> Picture:
    """Links to a file that travels with the page, and copies or converts any other."""
    try:
        content = file.read_bytes()
    except OSError:  # it has gone since it was graded
        return no_picture(name)
    identifier, suffix = _identifier(name, content), _browser_suffix(content)
    shown, home = file.resolve(), page.parent.resolve()
    try:
        if not (suffix and shown.is_relative_to(home)):
            shown = home / pictures_folder(page).name / f"{identifier}{suffix or '.jpg'}"
            if not shown.exists():  # else an earlier or a stopped job has made it
                copy = content if suffix else _as_jpeg(content)
                with atomic_write(shown) as draft:
                    draft.write_bytes(copy)
        small = preview and photograph_uri(read_photograph(content, 160), _PREVIEW_SIDE)
    except UnreadableImage:
        return no_picture(name)
    url = urllib.parse.quote(os.fsencode(shown.relative_to(home).as_posix()))
    return Picture(identifier, url, small or "")


def remove_other_pictures(page: Path, shown: Collection[Picture]) -> None:
    """Deletes the copies that an earlier page of this name needed, and nothing else."""
    folder, names = pictures_folder(page), {picture.url.rpartition("/")[2] for picture in shown}
    for file in list(folder.glob("*")):
        if _OWN_NAME.fullmatch(file.name) and file.name not in names:
            file.unlink()
    with contextlib.suppress(OSError):  # it is in use, or was never needed
        folder.rmdir()


def _identifier(name: str, content: bytes) -> str:
    """It begins with a letter, so that no spreadsheet takes it for a number."""
    digest = hashlib.sha256(f"{name}\0".encode())
    digest.update(content)
    return f"p{digest.hexdigest()[:_ID_DIGITS]}"


def _browser_suffix(content: bytes) -> str:
    """The file's usual suffix if every browser shows it as the model saw it, and else ""."""
    try:
        with Image.open(io.BytesIO(content), formats=list(_BROWSER_FORMATS)) as image:
            kind = "JPEG" if image.format == "MPO" else image.format or ""
            # A 10-bit camera's 16-bit PNG would look black.
            plain = image.mode == "RGB" and not any(";16" in str(tile[3]) for tile in image.tile)
            # Only a JPEG is turned alike everywhere. A PNG's own getexif would decode it whole.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) != 1
            return _BROWSER_FORMATS[kind] if plain and (kind == "JPEG" or not turned) else ""
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return ""


def _as_jpeg(content: bytes) -> bytes:
    """Only the pixels, so no DICOM tag. Colour is not subsampled: lesions are small spots of it."""
    pixels = np.ascontiguousarray(read_photograph(content, _UNREDUCED))
    return simplejpeg.encode_jpeg(pixels, quality=95, colorsubsampling="444")
