"""Match each channel's histogram, inside the field, to a reference."""

from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Float

from drjax.fundus.field import Crop, masked


def cumulative_histogram(crop: Crop) -> Float[np.ndarray, "3 256"]:
    """For each channel and level, the share of the field at or below that level."""
    mask = crop.mask.view(np.uint8)
    counts = [cv2.calcHist([crop.image], [c], mask, [256], [0, 256]).ravel() for c in range(3)]
    totals = np.cumsum(counts, axis=1, dtype=np.float64)
    return totals / totals[:, -1:]


def pooled_histogram(crops: Iterable[Crop]) -> Float[np.ndarray, "3 256"]:
    """The cumulative histogram of many crops, each with the same weight. Holds one at a time."""
    total = np.zeros((3, 256))
    for crop in crops:
        total += cumulative_histogram(crop)
    if not total.any():
        raise ValueError("Cannot pool the histograms of no crops.")
    return total / total[:, -1:]


def match_histogram(crop: Crop, reference: Float[np.ndarray, "3 256"]) -> Crop:
    """Moves each level to the level that has the same rank in `reference`.

    Pixels of one level share their middle rank. Given their top rank, as is more usual, a
    saturated patch would jump to the reference's very brightest level and look like exudate.
    """
    own, wanted = _middle_ranks(cumulative_histogram(crop)), _middle_ranks(reference)
    table = np.empty((256, 1, 3), np.uint8)
    for channel in range(3):
        levels = np.flatnonzero(np.diff(reference[channel], prepend=0))
        table[:, 0, channel] = np.rint(np.interp(own[channel], wanted[channel, levels], levels))
    return masked(cv2.LUT(crop.image, table), crop.mask)


def _middle_ranks(cumulative: Float[np.ndarray, "3 256"]) -> Float[np.ndarray, "3 256"]:
    return cumulative - np.diff(cumulative, axis=1, prepend=0) / 2
