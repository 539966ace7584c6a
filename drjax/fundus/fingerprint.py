"""Recognise copies of one photograph."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import UInt8

from drjax.fundus.field import Crop

SIGNATURE_BYTES = 64
Signature = UInt8[np.ndarray, " 64"]
Signatures = Sequence[Signature] | UInt8[np.ndarray, "n 64"]


def signature(crop: Crop) -> Signature:
    green = cv2.resize(crop.image[..., 1], (64, 64), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(green.astype(np.float32))[4:20, 4:36].ravel() > 0)


def near_identical_groups(signatures: Signatures) -> list[list[int]]:
    """The indices of each group of two or more copies."""
    groups: dict[bytes, list[int]] = {}
    for index, one in enumerate(signatures):
        groups.setdefault(one.tobytes(), []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def near_identical_matches(signatures: Signatures, others: Signatures) -> np.ndarray:
    """For each of `signatures`, whether `others` holds a copy of it."""
    known = {one.tobytes() for one in others}
    return np.array([one.tobytes() in known for one in signatures], bool)
