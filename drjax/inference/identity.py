"""Digests by which a cached graph or a half-written table is known to be this model's."""

import functools
import hashlib
import importlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from drjax.inference.saved_model import SavedModel


@functools.cache
def code_digest() -> str:
    """A SHA-256 of drjax's source. It is all of it, so that no list of what matters goes stale."""
    return _digest(sorted(Path(__file__).parents[1].rglob("*.py")))


def model_digest(saved: SavedModel) -> str:
    """A SHA-256 of all that decides a model's answers: its arrays, drjax and a user's modules."""
    reference = np.asarray(saved.preprocessing.reference).tolist()
    names = (part.partition(":")[0] for part in saved.architecture.custom_parts)
    modules = map(importlib.import_module, names)
    own = _digest(Path(file) for module in modules if (file := getattr(module, "__file__", None)))
    parts = (saved.network_digest, saved.calibration, reference, code_digest(), own)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
