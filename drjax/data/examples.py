"""A labelled photograph, a set of them, and the fingerprint of what they hold."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, slots=True)
class Example:
    dataset: str
    image: str  # the file's path below the set's image folder, unique within the set
    path: Path
    label: int
    patient: str = ""  # empty where unknown
    split: str = ""  # one of SPLITS, where the user or the publisher gave one


@dataclass(frozen=True)
class LabelledSet:
    """A set's examples in label-file order, and all that did not add up, by image.

    Rows whose file is missing stay among the examples, so that `prepare` refuses them along with
    the unreadable ones and no caller can skip them by accident.
    """

    name: str
    examples: tuple[Example, ...]
    ungraded: tuple[str, ...] = ()  # left out: marked ungradable, or given no grade
    unlabelled: tuple[str, ...] = ()  # left out: photographs without a row
    repeated: tuple[str, ...] = ()  # in several rows that agree; counted once


def fingerprint(examples: Sequence[Example], digests: Sequence[str]) -> str:
    """A SHA-256 of the names, labels, patients, given splits and contents, wherever they lie."""
    total = hashlib.sha256()
    for example, digest in zip(examples, digests, strict=True):
        row = (example.dataset, example.image, example.label, example.patient, example.split)
        total.update(json.dumps([*row, digest]).encode())
    return total.hexdigest()
