"""The pictures that TensorBoard shows of a validation."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Int, UInt8

Picture = UInt8[np.ndarray, "height width 3"]
_CELL, _TILE, _LINE = 72, 224, 22  # pixels
_BLACK, _WHITE, _BLUE = (0, 0, 0), (255, 255, 255), (8, 81, 156)


def confusion_picture(counts: Int[np.ndarray, "labels answers"]) -> Picture:
    """Labels run down and answers across. A cell's shade is its share of its row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cells = _WHITE + shares[..., None] * np.subtract(_BLUE, _WHITE)
    grid = cells.astype(np.uint8).repeat(_CELL, axis=0).repeat(_CELL, axis=1)
    picture = np.pad(grid, ((_LINE, 0), (_CELL, 0), (0, 0)), constant_values=255)
    for label, answer in np.ndindex(counts.shape):
        x, y = _CELL * (answer + 1.5), _LINE + _CELL * (label + 0.5)
        ink = _WHITE if shares[label, answer] > 0.5 else _BLACK
        _write(picture, str(counts[label, answer]), x, y, ink)
        if label == answer:
            _write(picture, f"label {label}", _CELL / 2, y, _BLACK)
            _write(picture, f"said {answer}", x, _LINE / 2, _BLACK)
    return picture


def captioned_strip(images: Sequence[Picture], captions: Sequence[str]) -> Picture:
    tiles = [cv2.resize(image, (_TILE, _TILE), interpolation=cv2.INTER_AREA) for image in images]
    picture = np.pad(np.hstack(tiles), ((0, _LINE), (0, 0), (0, 0)))
    for number, caption in enumerate(captions):
        _write(picture, caption, _TILE * (number + 0.5), _TILE + _LINE / 2, _WHITE)
    return picture


def _write(picture: Picture, text: str, x: float, y: float, ink: tuple[int, int, int]) -> None:
    """Centred on (x, y)."""
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.5
    (width, height), _ = cv2.getTextSize(text, *font, 1)
    corner = round(x - width / 2), round(y + height / 2)
    cv2.putText(picture, text, corner, *font, ink, 1, cv2.LINE_AA)
