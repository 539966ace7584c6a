"""A confidence interval for any statistic written in JAX."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from drjax.stats import checks
from drjax.stats.intervals import Interval, percentile_interval
from drjax.stats.resampling import draw_units, number_units, times_drawn

MAPPED_AT_ONCE = 2**18  # numbers


def bootstrap(
    statistic: Callable[..., Array],
    *arrays: Any,
    replicates: int = 5000,
    seed: int = 0,
    groups: Any = None,
) -> Interval:
    """The 95% percentile bootstrap interval of `statistic(*arrays)`.

    The statistic is compiled once and vmapped over batches of replicates, so memory does not grow
    with their number. Call `bootstrap` itself outside `jit`. This is the paper's method, and its
    intervals are too narrow for a small sample. For the usual metrics, prefer `score_arrays`.

    Args:
        statistic: A JAX function of the arrays that returns one number, like `quadratic_kappa`.
        *arrays: The data, with one row for each case. The arrays' rows are resampled together.
        replicates: How many bootstrap samples to draw.
        seed: The random seed. The same seed gives the same interval.
        groups: Each row's patient ID, to resample whole patients instead of rows. The statistic
            must then take an argument `weights`: the number of times that each row counts.

    Returns:
        The value, the interval's `low` and `high`, and how many replicates were `dropped` because
        the statistic was undefined in them.

    Example:
        >>> from drjax import quadratic_kappa
        >>> labels, grades = [0, 0, 1, 2, 3, 3, 4, 4], [0, 1, 1, 2, 2, 3, 4, 3]
        >>> interval = bootstrap(quadratic_kappa, labels, grades, groups=[1, 1, 2, 2, 3, 3, 4, 4])
        >>> interval.low < interval.value < interval.high
        True

    References:
        Efron and Tibshirani, "An Introduction to the Bootstrap", 1993, chapter 13.
    """
    checks.check_whole_number("replicates", replicates, least=1)
    checks.check_whole_number("seed", seed, least=0)
    _check_statistic(statistic, len(arrays), grouped=groups is not None)
    named = {f"arrays[{i}]": array for i, array in enumerate(arrays)}
    named = {name: np.asarray(checks.numeric(name, array)) for name, array in named.items()}
    data = list(named.values())
    for name, array in named.items():
        if not array.ndim:
            raise ValueError(f"{name} must have a row for each case; got the one number {array}")
    patients = {} if groups is None else {"groups": checks.ids("groups", groups)}
    checks.check_lengths(named | patients)

    def of_rows(drawn: Array) -> Array:
        return statistic(*(jnp.asarray(array)[drawn] for array in data))

    def of_weights(weights: Array) -> Array:
        return statistic(*map(jnp.asarray, data), weights=weights)

    with jax.enable_x64(True):
        # Not compiled, so that the statistic can refuse the data's values.
        rows = len(data[0])
        value = statistic(*map(jnp.asarray, data)) if groups is None else of_weights(jnp.ones(rows))
        if np.ndim(value):
            raise ValueError(f"statistic must return one number; got shape {np.shape(value)}")
        function: Callable[[Array], Array]
        if groups is None:
            function, blocks = of_rows, draw_units(rows, replicates, seed)
        else:
            units = number_units(patients["groups"])
            drawn = times_drawn(units.max() + 1, replicates, seed)
            function, blocks = of_weights, (times[units].T for times in drawn)
        values = map_samples(jax.jit(jax.vmap(function)), itertools.chain.from_iterable(blocks))
    return percentile_interval(values[0], values[1:])


def _check_statistic(statistic: Any, arrays: int, grouped: bool) -> None:
    if not callable(statistic):
        raise TypeError(f"statistic must be a function; got {type(statistic).__name__}")
    if not arrays:
        raise ValueError("arrays must hold the statistic's data; got none")
    signature = inspect.signature(statistic)
    try:
        filled = signature.bind_partial(*range(arrays)).arguments
    except TypeError:
        raise ValueError(
            f"statistic takes fewer than the {arrays} arrays given. Pass patients as groups=IDs."
        ) from None
    if "weights" in filled:
        raise ValueError(
            f"arrays[{filled['weights']}] would be taken as the statistic's weights. Pass patients "
            "as groups=IDs. If it does hold weights, wrap the statistic in a lambda."
        )
    if grouped and "weights" not in signature.parameters:
        raise ValueError("with groups, the statistic must take `weights`, one for each row")


def map_samples(
    vmapped: Callable[[Any], Array], samples: Iterator[np.ndarray]
) -> Float[np.ndarray, " samples"]:
    """A vmapped statistic of every sample, in batches of bounded size."""
    first = next(samples)
    samples = itertools.chain([first], samples)
    batch_size = max(1, min(1024, MAPPED_AT_ONCE // first.size))
    results = []
    while batch := list(itertools.islice(samples, batch_size)):
        padded = np.array(batch + [first] * (batch_size - len(batch)))  # one shape, one compile
        results.append(np.array(vmapped(padded), float)[: len(batch)])
    return np.concatenate(results)
