"""Checks of a public function's arguments. An error names the argument, and what came."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from drjax.grades import NUM_GRADES

Rule = tuple[str, Callable[[Any], Any]]  # in words, and which values follow it

GRADES: Rule = "grades from 0 to 4", lambda x: np.isin(x, range(NUM_GRADES))
YES_OR_NO: Rule = "booleans, or 0 and 1", lambda x: (x == 0) | (x == 1)
PROBABILITIES: Rule = "probabilities from 0 to 1", lambda x: (x >= 0) & (x <= 1 + 1e-6)
SCORES: Rule = "numbers, and no NaN", lambda x: ~np.isnan(x)
WEIGHTS: Rule = "finite numbers of 0 or more", lambda x: np.isfinite(x) & (x >= 0)


def numeric(name: str, values: Any) -> Any:
    """A NumPy array of numbers or booleans, or a JAX array if it is being traced."""
    try:
        array: Any = np.asarray(values)
    except TypeError:  # it is traced, or a list of traced numbers
        import jax.numpy as jnp

        array = jnp.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be an array; got rows of different lengths") from None
    if not np.can_cast(array.dtype, float):
        raise TypeError(f"{name} must hold numbers; got {type(values).__name__} of {array.dtype}")
    return array


def vectors(optional: str = "", **arguments: Any) -> list[Any]:
    """The arguments as numeric vectors of one length. The one named `optional` may be None."""
    given = {name: x for name, x in arguments.items() if x is not None or name != optional}
    arrays = {name: numeric(name, x) for name, x in given.items()}
    for name, array in arrays.items():
        if array.ndim != 1:
            raise ValueError(f"{name} must be a vector, of shape (n,); got shape {array.shape}")
    check_lengths(arrays)
    return [arrays.get(name) for name in arguments]


def check_lengths(arrays: Mapping[str, Any]) -> None:
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        found = ", ".join(f"{length:,} in {name}" for name, length in lengths.items())
        raise ValueError(f"the arrays must have one length, of at least 1; got {found}")


def check_values(name: str, values: Any, rule: Rule, weights: Any = None) -> None:
    """Passes over rows of weight 0, and over a traced array, whose values are not known yet."""
    try:
        values, counted = np.asarray(values), weights is None or np.asarray(weights) != 0
    except TypeError:  # as JAX's TracerArrayConversionError is
        return
    expected, follows = rule
    if (wrong := ~follows(values.astype(float)) & counted).any():
        row = int(wrong.argmax())
        raise ValueError(f"{name} must hold {expected}; got {values[row]} at index {row}")


def check_whole_number(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}")


def ids(name: str, values: Any) -> list[Any]:
    """One ID for each row, as Python's own values."""
    array = np.asarray(values, object)
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one ID for each row; got shape {array.shape}")
    return array.tolist()
