"""Read a photograph, in any form that cameras save, as 8-bit RGB."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from drjax.errors import UserError


class UnreadableImage(UserError):
    """A photograph that cannot be decoded. `status` is the reason in a word."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)  # both, so that it survives a trip between processes
        self.status = status

    def __str__(self) -> str:
        return str(self.args[1])


def is_photograph(path: Path) -> bool:
    return Path(path).suffix.lower() in {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".dcm"}


def read_photograph(path: Path, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
    if not Path(path).is_file():
        raise UnreadableImage("missing", "There is no such file.")
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB) if data.size else None
    if image is None:
        raise UnreadableImage("unreadable", "The file is damaged.")
    return image


def as_rgb8(array: np.ndarray) -> UInt8[np.ndarray, "h w 3"]:
    return np.ascontiguousarray(array[..., :3], np.uint8)
