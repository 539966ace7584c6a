"""Which image is a run's i-th example. It depends on the seed and i alone."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

# Takes the example's number and its own generator, which the augmentation then goes on with.
Sampler = Callable[[int, np.random.Generator], int]

# A stratum's share of an epoch follows its count to this power.
_POWERS = {"tempered": 0.5, "shuffled": 1.0, "even_sets": 0.0}
SAMPLINGS = ("balanced", *_POWERS)


def make_sampler(
    sampling: str,
    labels: Int[np.ndarray, " n"],
    batch_size: int,
    seed: int,
    sets: Sequence[str] | None = None,
) -> Sampler:
    """`sets` names each image's data set, for `even_sets`. The others' strata are the grades."""
    if sampling == "balanced":
        by_grade = [np.flatnonzero(labels == grade) for grade in np.unique(labels)]
        return functools.partial(_draw_balanced, by_grade)
    length = max(len(labels) // batch_size, 1) * batch_size
    strata = labels
    if sampling == "even_sets":
        if sets is None:
            raise ValueError("Sampling the sets evenly needs each image's set.")
        strata = np.unique(sets, return_inverse=True)[1]

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> Int[np.ndarray, " length"]:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,)))
        return epoch_order(strata, _POWERS[sampling], length, rng)

    return lambda number, _: order(number // length)[number % length]


def epoch_order(
    strata: Int[np.ndarray, " n"], power: float, length: int, rng: np.random.Generator
) -> Int[np.ndarray, " length"]:
    """Systematic sampling: each image comes as often as its weight asks, rounded up or down."""
    rows = rng.permutation(len(strata))
    ends = np.cumsum(np.bincount(strata)[strata[rows]] ** (power - 1.0))
    points = (np.arange(length) + rng.random()) * (ends[-1] / length)
    return rng.permutation(rows[np.searchsorted(ends[:-1], points, side="right")])


def _draw_balanced(by_grade: list[np.ndarray], _: int, rng: np.random.Generator) -> int:
    peers = by_grade[rng.integers(len(by_grade))]
    return peers[rng.integers(len(peers))]
