"""Evidence maps, made small enough for a page to hold one for every photograph."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

_SIDE = 56  # one value for each cell of the shipped model's stage


class Maps(NamedTuple):
    """Where the evidence for referral lies, with a row for each photograph."""

    strength: UInt8[np.ndarray, "n side side"]  # over the crop, with 255 at each map's peak
    box: Float[np.ndarray, "n 4"]  # the crop's left, top, width and height, as shares of the frame


def summed_maps(
    branches: Sequence[Float[np.ndarray, "n h w"]], box: Float[np.ndarray, "n 4"]
) -> Maps:
    """All branches' maps are in log-odds, so they add up."""

    def resized(cells: np.ndarray) -> np.ndarray:
        how = cv2.INTER_AREA if len(cells) > _SIDE else cv2.INTER_LINEAR
        return cv2.resize(cells, (_SIDE, _SIDE), interpolation=how)

    total = np.sum([list(map(resized, branch)) for branch in branches], axis=0)
    peak = total.max(axis=(1, 2), keepdims=True)
    return Maps(np.rint(255 * total / np.where(peak > 0, peak, 1)).astype(np.uint8), box)


def map_uri(strength: UInt8[np.ndarray, "side side"]) -> str:
    """A grey WebP picture, which is a fraction of the bare bytes' size."""
    Image.fromarray(strength).save(encoded := io.BytesIO(), "WEBP", quality=80, method=2)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
