"""Which image is a run's i-th example. It depends on the seed and i alone."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from drjax.data.config import DataConfig
from drjax.data.examples import Example
from drjax.errors import UserError

# Takes the example's number and its own generator, which the augmentation then goes on with.
Sampler = Callable[[int, np.random.Generator], int]
Labels = Int[np.ndarray, " n"]
Weights = Float[np.ndarray, " n"]  # in proportion to each image's chance of being drawn

# A grade's share of the draws follows its count to this power.
_POWERS = {"balanced": 0.0, "tempered": 0.5, "shuffled": 1.0}
SAMPLINGS = (*_POWERS, "even_sets", "sites")


def draw_weights(
    sampling: str, labels: Labels, examples: Sequence[Example], data: DataConfig
) -> Weights:
    if sampling in _POWERS:
        return _tempered(labels, _POWERS[sampling])
    if sampling == "even_sets":
        return _tempered(np.array([example.dataset for example in examples]), 0.0)
    sites, weights = np.array([example.site_name for example in examples]), np.empty(len(labels))
    for site, share in site_shares(data, sorted(set(sites.tolist()))).items():
        by_grade = _tempered(labels[sites == site], data.grade_power)
        weights[sites == site] = share * by_grade / by_grade.sum()
    return weights


def site_shares(data: DataConfig, sites: Sequence[str]) -> dict[str, float]:
    """The config's share for each of the sites that are trained on."""
    if not data.site_shares:
        return dict.fromkeys(sites, 1.0)
    try:
        pairs = (entry.rpartition("=") for entry in data.site_shares)
        shares = {site.strip(): float(share) for site, _, share in pairs}
    except ValueError:
        shares = {}
    repeats = len(shares) < len(data.site_shares)
    shares.pop(data.held_out_site, None)
    if repeats or shares.keys() != set(sites) or not all(0 < s < np.inf for s in shares.values()):
        raise UserError(
            f"`config.data.site_shares` is {','.join(data.site_shares)}. It must give each "
            f"training site one share above 0, as in {','.join(f'{site}=1' for site in sites)}."
        )
    return shares


def make_sampler(
    sampling: str, labels: Labels, weights: Weights, batch_size: int, seed: int
) -> Sampler:
    """`balanced` draws with replacement, as the paper does. The others deal out whole epochs."""
    if sampling == "balanced":
        by_grade = [np.flatnonzero(labels == grade) for grade in np.unique(labels)]
        return functools.partial(_draw_balanced, by_grade)
    length = max(len(labels) // batch_size, 1) * batch_size

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> Int[np.ndarray, " length"]:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,)))
        return epoch_order(weights, length, rng)

    return lambda number, _: order(number // length)[number % length]


def epoch_order(
    weights: Weights, length: int, rng: np.random.Generator
) -> Int[np.ndarray, " length"]:
    """Systematic sampling: each image comes as often as its weight asks, rounded up or down."""
    rows = rng.permutation(len(weights))
    ends = np.cumsum(weights[rows])
    points = (np.arange(length) + rng.random()) * (ends[-1] / length)
    return rng.permutation(rows[np.searchsorted(ends[:-1], points, side="right")])


def _tempered(strata: np.ndarray, power: float) -> Weights:
    """A stratum's total weight is its count to this power."""
    _, stratum, counts = np.unique(strata, return_inverse=True, return_counts=True)
    return counts[stratum] ** (power - 1.0)


def _draw_balanced(by_grade: list[np.ndarray], _: int, rng: np.random.Generator) -> int:
    peers = by_grade[rng.integers(len(by_grade))]
    return peers[rng.integers(len(peers))]
