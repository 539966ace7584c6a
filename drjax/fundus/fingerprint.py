"""Recognise copies of one photograph, though re-encoded, resized or padded."""

import functools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Int, UInt8
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from drjax.fundus.field import Crop, resize_crop

SIGNATURE_BYTES = 64
_SIDE = 64
# Copies mostly differ in under 60 bits of 512; different eyes in about 250, and seldom under 160.
_MAX_DIFFERING_BITS = 100
# These find a pair that is 80 bits apart 999 times in 1,000, and one at the limit 19 times in 20.
_TABLES = 256
_KEY_BITS = 20

Signature = UInt8[np.ndarray, " 64"]
Signatures = Sequence[Signature] | UInt8[np.ndarray, "n 64"]


def signature(crop: Crop) -> Signature:
    """512 bits that describe the pattern of vessels: the signs of its middle DCT terms.

    Models store signatures, so a change here needs a new model format.
    """
    image, mask = resize_crop(crop, _SIDE)
    weight = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=0).astype(
        np.float32
    )

    def smooth(plane: np.ndarray, sigma: float) -> np.ndarray:
        total, count = (cv2.GaussianBlur(x, (0, 0), sigma) for x in (plane * weight, weight))
        return total / (count + 1e-6)

    luma = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)  # what JPEG keeps best
    detail = luma - smooth(luma, 1.5)
    # Evened out, so that the disc and the rim, which all eyes share, do not outweigh the vessels.
    pattern = detail / (smooth(np.abs(detail), 1.5) + 1)
    pattern *= weight * cv2.GaussianBlur(weight, (0, 0), 3, borderType=cv2.BORDER_CONSTANT) ** 4
    return np.packbits(cv2.dct(pattern).ravel()[_middle_frequencies()] > 0)


def near_identical_groups(signatures: Signatures) -> list[list[int]]:
    """The indices of each group of two or more copies, in order of first appearance."""
    distinct, which = np.unique(_stacked(signatures), axis=0, return_inverse=True)
    first, second = _close_pairs(distinct)
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(distinct),) * 2)
    _, component = connected_components(links, directed=False)
    groups: dict[int, list[int]] = {}
    for index, label in enumerate(component[which.ravel()].tolist()):
        groups.setdefault(label, []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def near_identical_matches(signatures: Signatures, others: Signatures) -> Bool[np.ndarray, " n"]:
    """For each of `signatures`, whether `others` holds a copy of it."""
    both = np.vstack([_stacked(signatures), _stacked(others)])
    distinct, which = np.unique(both, axis=0, return_inverse=True)
    asked, known = np.split(which.ravel(), [len(signatures)])
    pairs = _close_pairs(distinct)
    beside_known = pairs[np.isin(pairs[::-1], known)]
    return np.isin(asked, np.concatenate([known, beside_known]))


@functools.cache
def _middle_frequencies() -> Int[np.ndarray, " 512"]:
    """The lowest frequencies hold lighting, and the highest hold compression noise."""
    squared = (np.indices((_SIDE, _SIDE)) ** 2).sum(axis=0).ravel()
    rising = np.argsort(squared, kind="stable")
    return rising[squared[rising] >= 10**2][: 8 * SIGNATURE_BYTES]


def _stacked(signatures: Signatures) -> UInt8[np.ndarray, "n 64"]:
    return np.asarray(signatures, np.uint8).reshape(len(signatures), SIGNATURE_BYTES)


def _close_pairs(signatures: UInt8[np.ndarray, "n 64"]) -> Int[np.ndarray, "2 pairs"]:
    words = signatures.view(np.uint64)
    found = [np.empty((2, 0), np.intp)]
    for pairs in _candidates(signatures):
        differing = np.bitwise_count(words[pairs[0]] ^ words[pairs[1]]).sum(axis=1)
        found.append(pairs[:, differing <= _MAX_DIFFERING_BITS])
    return np.unique(np.hstack(found), axis=1)


def _candidates(signatures: UInt8[np.ndarray, "n 64"]) -> Iterator[Int[np.ndarray, "2 pairs"]]:
    """Pairs that agree on one of many small samples of bits, so that few pairs are compared."""
    columns = np.ascontiguousarray(signatures.T)
    rng = np.random.default_rng(0)
    for _ in range(_TABLES):
        keys = np.zeros(len(signatures), np.uint32)
        for bit in rng.choice(8 * SIGNATURE_BYTES, _KEY_BITS, replace=False).tolist():
            keys = keys << 1 | columns[bit // 8] >> bit % 8 & 1
        order = np.argsort(keys)
        keys = keys[order]
        starts, gap = np.flatnonzero(keys[:-1] == keys[1:]), 1
        while starts.size:
            yield np.sort([order[starts], order[starts + gap]], axis=0)
            gap += 1
            starts = starts[starts + gap < len(keys)]
            starts = starts[keys[starts] == keys[starts + gap]]
