"""Bootstrap draws, and a statistic vmapped over them in batches of bounded size.

The draws come from NumPy. They cost no compilation, are the same on any device, and depend on the
seed and the units alone, so two statistics given the same seed are paired.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Int

DRAWN_AT_ONCE = 2**15  # numbers; small enough to stay in a core's cache
MAPPED_AT_ONCE = 2**18


def number_units(groups: Iterable[Any]) -> Int[np.ndarray, " n"]:
    """Numbers groups from 0 as they first appear. A row with a blank group stands alone."""
    numbers: dict[Any, int] = {}
    keys = (
        object() if group is None or group == "" or group != group else group for group in groups
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def draw_units(
    count: int, replicates: int, seed: int
) -> Iterator[Int[np.ndarray, "samples count"]]:
    """Blocks of samples of `count` units: first the units as they are, then each replicate's."""
    yield np.arange(count)[None]
    generator = np.random.default_rng(seed)
    block = int(np.clip(DRAWN_AT_ONCE // max(count, 1), 1, 64))
    for done in range(0, replicates, block):
        yield generator.integers(count, size=(min(block, replicates - done), count))


def resample_tables(
    cells: Int[np.ndarray, " n"],
    shape: tuple[int, ...],
    units: Int[np.ndarray, " n"],
    replicates: int,
    seed: int,
) -> Iterator[Float[np.ndarray, "*shape"]]:
    """The table of counts in which row i falls in flat cell `cells[i]`, then each replicate's.

    `units` must come from `number_units`, or be `arange(n)`.
    """
    count, size = int(units.max(initial=-1)) + 1, math.prod(shape)
    for drawn in draw_units(count, replicates, seed):
        sample = np.arange(len(drawn))[:, None]
        if count == len(cells):  # each row is its own unit
            hit, weights = cells[drawn], None
        else:
            times = np.bincount((drawn + count * sample).ravel(), minlength=drawn.size)
            hit, weights = cells[None], times.reshape(drawn.shape).take(units, axis=1).ravel()
        tables = np.bincount((hit + size * sample).ravel(), weights, len(drawn) * size)
        yield from tables.reshape(len(drawn), *shape).astype(float)


def map_samples(
    vmapped: Callable[[Any], Any], samples: Iterator[np.ndarray]
) -> Float[np.ndarray, "samples ..."]:
    """A vmapped statistic of every sample, in double precision."""
    import jax

    first = next(samples)
    samples = itertools.chain([first], samples)
    batch_size = max(1, min(1024, MAPPED_AT_ONCE // first.size))
    results = []
    with jax.enable_x64(True):
        while batch := list(itertools.islice(samples, batch_size)):
            padded = np.array(batch + [first] * (batch_size - len(batch)))  # one shape, one compile
            results.append(np.array(vmapped(padded), float)[: len(batch)])
    return np.concatenate(results)
