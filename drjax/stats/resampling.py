"""The weights that each bootstrap replicate gives to the patients.

They come from NumPy, so they are the same on any device. They depend on the seed and the patients
alone, so two graders who are given one seed are paired. The first sample is always the data as
they are.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

# A row whose patient is unknown may have its fellow eye in the table. Independent rows would have
# a design effect of 1, and eyes that always agree one of 2.
DESIGN_EFFECT = 1.5
DRAWN_AT_ONCE = 2**16  # numbers; small enough to stay in a core's cache
_BLOCK = 128  # replicates
_QUANTILES = 2**12


def number_units(groups: Iterable[Any]) -> Int[np.ndarray, " n"]:
    """Numbers groups from 0 as they first appear. A row with a blank group stands alone."""
    numbers: dict[Any, int] = {}
    keys = (object() if _is_blank(group) else group for group in groups)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _is_blank(group: Any) -> bool:
    return group is None or group == "" or group != group


class Patients(NamedTuple):
    """Whose each row is. A row with no known patient has a number of its own."""

    of_row: Int[np.ndarray, " n"]
    unknown: Bool[np.ndarray, " patients"]

    @classmethod
    def of(cls, ids: Iterable[Any]) -> "Patients":
        """From each row's ID, which is None, "" or NaN where it is unknown."""
        ids = list(ids)
        of_row = number_units(ids)
        return cls(of_row, np.bincount(of_row, list(map(_is_blank, ids))) > 0)

    @property
    def variances(self) -> Float[np.ndarray, " patients"]:
        """Of each patient's weight, whose mean is 1."""
        return np.where(self.unknown, DESIGN_EFFECT, 1)

    def count(self, rows: Bool[np.ndarray, " n"]) -> int:
        return int(np.count_nonzero(np.bincount(self.of_row[rows])))


def gamma_weights(
    patients: Patients, replicates: int, seed: int
) -> Iterator[Float[np.ndarray, "patients _samples"]]:
    """Blocks of weights for the Bayesian bootstrap. Adding patients leaves the others' alone."""
    count = len(patients.unknown)
    yield np.ones((count, 1))
    offsets = (_QUANTILES * patients.unknown).astype(np.uint16)[:, None]
    for done in range(0, replicates, _BLOCK):
        bits = np.random.PCG64([seed, 1, done]).random_raw((count, _BLOCK // 4)).view(np.uint16)
        yield _gamma_quantiles().take((bits[:, : replicates - done] & (_QUANTILES - 1)) | offsets)


@functools.cache
def _gamma_quantiles() -> Float[np.ndarray, " quantiles"]:
    """For a known patient, then an unknown one. Looking a weight up is faster than drawing it."""
    from scipy.special import gammaincinv  # `predict` numbers patients, and must start quickly

    variances = np.array([[1], [DESIGN_EFFECT]])
    weights = variances * gammaincinv(1 / variances, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return np.ceil(weights.ravel() * 2**24) / 2**24  # so that sums are exact, in any order


def draw_units(
    count: int, replicates: int, seed: int
) -> Iterator[Int[np.ndarray, "_samples count"]]:
    """Blocks of samples of `count` units, drawn with replacement for the percentile bootstrap."""
    yield np.arange(count)[None]
    generator = np.random.default_rng(seed)
    block = int(np.clip(DRAWN_AT_ONCE // max(count, 1), 8, 256))
    for done in range(0, replicates, block):
        yield generator.integers(count, size=(min(block, replicates - done), count))


def times_drawn(
    count: int, replicates: int, seed: int
) -> Iterator[Float[np.ndarray, "count _samples"]]:
    """The draws of `draw_units` as weights."""
    for drawn in draw_units(count, replicates, seed):
        places = drawn * len(drawn) + np.arange(len(drawn))[:, None]
        times = np.bincount(places.ravel(), minlength=drawn.size)
        yield times.reshape(count, len(drawn)).astype(float)
