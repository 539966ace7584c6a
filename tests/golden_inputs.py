"""Seeded inputs, shared by the tests and by `benchmarks/make_golden.py`."""

import zlib
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent / "golden"
LABELS = np.array([0, 4, 2, 1], np.int32)


def _rng(name):
    # The legacy generator, because NumPy promises never to change its streams.
    return np.random.RandomState(zlib.crc32(name.encode()))


def views():
    """Coloured blocks under fine noise: closer to photographs than noise alone."""
    rng, made = _rng("views"), []
    for size in (224, 300):
        blocks = rng.randint(0, 216, (len(LABELS), 15, 15, 3))
        grown = blocks.repeat(20, axis=1).repeat(20, axis=2)[:, :size, :size]
        made.append((grown + rng.randint(0, 40, grown.shape)).astype(np.uint8))
    return tuple(made)


def top_params():
    def normal(name, *shape):
        return (_rng(name).standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)

    return {
        "fusion": {"w1": normal("w1", 2816, 256), "w2": normal("w2", 256, 1280)},
        "head": {
            "hidden": {"kernel": normal("hidden", 1280, 128), "bias": normal("b1", 128)},
            "out": {"kernel": normal("out", 128, 4), "bias": normal("b2", 4)},
        },
    }


def rank_cases():
    rng = _rng("ranks")
    return rng.normal(0, 4, (32, 4)).astype(np.float32), rng.randint(0, 5, 32)


def sketch(leaves, bins=4096):
    """Sums millions of values into a few, with random signs. Distances stay true within 5%."""
    values = np.concatenate([np.ravel(leaf) for leaf in leaves]).astype(np.float64)
    rng = _rng("sketch")
    signs = rng.randint(0, 2, len(values)) * 2 - 1
    return np.bincount(rng.randint(0, bins, len(values)), values * signs, bins)


def small_views():
    """Small, and with sides that are even at some strides and odd at others."""
    return np.stack([view[0, :70, :60] for view in views()] + [views()[0][1, 50:120, 50:110]])


def seeded_tensors(shapes):
    """Weights by PyTorch's names, for a backbone whose own are not at hand."""
    tensors = {}
    for name, shape in shapes.items():
        spread = _rng(name).randint(-1000, 1001, shape, np.int16).astype(np.float32) / 1000
        if name.endswith("running_var") or (name.endswith("weight") and len(shape) == 1):
            tensors[name] = 1 + spread / 2
        else:
            tensors[name] = spread * (2.25 / np.sqrt(np.prod(shape[1:])) if shape[1:] else 0.1)
    return {name: np.asarray(tensor, np.float32) for name, tensor in tensors.items()}


def cotangent(shape):
    return _rng("cotangent").standard_normal(tuple(shape)).astype(np.float32)
