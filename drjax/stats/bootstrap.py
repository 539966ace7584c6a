"""A confidence interval for any statistic written in JAX."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from drjax.stats.intervals import Interval, percentile_interval
from drjax.stats.resampling import draw_units, map_samples, number_units, resample_tables


def bootstrap(
    statistic: Callable[..., Array],
    *arrays: Any,
    replicates: int = 5000,
    seed: int = 0,
    groups: Any = None,
) -> Interval:
    """The 95% percentile bootstrap interval of `statistic(*arrays)`.

    The statistic is compiled once and vmapped over batches of replicates, so memory does not grow
    with their number. Call `bootstrap` itself outside `jit`.

    Args:
        statistic: A JAX function of the arrays that returns one number, like `quadratic_kappa`.
        *arrays: The data, one row a case. Rows are resampled together.
        replicates: How many samples to draw.
        seed: Fixes the draws.
        groups: Each row's patient, to resample whole patients. Samples then differ in size, so the
            statistic must take `weights`: the number of times that each row counts.

    Returns:
        The value, the interval's `low` and `high`, and how many replicates were `dropped` because
        the statistic was undefined in them.
    """
    data = [np.asarray(array) for array in arrays]
    lengths = [len(array) for array in data] + ([] if groups is None else [len(groups)])
    if not data or len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(f"bootstrap needs arrays of one length, at least 1; got lengths {lengths}")
    if replicates < 1:
        raise ValueError(f"replicates must be at least 1; got {replicates}")
    rows = lengths[0]

    def of_rows(drawn: Array) -> Array:
        return statistic(*(jnp.asarray(array)[drawn] for array in data))

    def of_weights(weights: Array) -> Array:
        return statistic(*map(jnp.asarray, data), weights=weights)

    if groups is None:
        samples = itertools.chain.from_iterable(draw_units(rows, replicates, seed))
        values = map_samples(jax.jit(jax.vmap(of_rows)), samples)
    elif "weights" in inspect.signature(statistic).parameters:
        units = number_units(np.asarray(groups, object).tolist())
        weights = resample_tables(np.arange(rows), (rows,), units, replicates, seed)
        values = map_samples(jax.jit(jax.vmap(of_weights)), weights)
    else:
        raise ValueError("with groups, the statistic must take `weights`, one for each row")
    if values.ndim != 1:
        raise ValueError(f"the statistic must return one number; got shape {values.shape[1:]}")
    return percentile_interval(values[0], values[1:])
