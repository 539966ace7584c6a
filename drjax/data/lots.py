"""Deals groups of images by lot. A group's lot is a hash of its name, so it never changes."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
from jaxtyping import Int

from drjax.data.examples import Example
from drjax.data.leaks import patient_of


def lot_names(examples: Sequence[Example], digests: Sequence[str]) -> list[str]:
    """What each example's lot is drawn from: its patient, or its file's name, or its content.

    The name lacks its folders and extension, so that it survives a move or a resized copy.
    """
    stems = [(example.dataset, PurePosixPath(example.image).stem) for example in examples]
    counts = Counter(stems)
    return [
        "/".join(patient_of(example)) if example.patient else stem[1] if counts[stem] == 1 else file
        for example, stem, file in zip(examples, stems, digests, strict=True)
    ]


def draw_lot(name: str, salt: str) -> float:
    """A number from 0 to 1 that looks random."""
    digest = hashlib.sha256(f"{salt}:{name}".encode(errors="backslashreplace")).digest()
    return int.from_bytes(digest[:6]) / 2**48


def deal(lots: Sequence[float], shares: Sequence[float]) -> Int[np.ndarray, " n"]:
    """Each lot's side, when the range from 0 to 1 is cut in these shares.

    A side that luck leaves empty, or with under half its share, takes lots from its neighbours.
    Only then does a lot's side depend on the others. Too few lots go to the largest sides.
    """
    order, due = np.argsort(lots, kind="stable"), len(lots) * np.array(shares) / sum(shares)
    ends = np.searchsorted(np.sort(lots), np.cumsum(due)[:-1] / len(lots))
    counts = np.diff(ends, prepend=0, append=len(lots))
    least = np.maximum(due // 2, 1)
    least[np.argsort(-due, kind="stable")[len(lots) :]] = 0
    while (counts < least).any() and (counts > least).any():
        counts[[np.argmin(counts - least), np.argmax(counts - least)]] += 1, -1
    return np.repeat(np.arange(len(shares)), counts)[np.argsort(order)]
