"""Checks of the public functions' arguments, which `jit`, `vmap` and `grad` pass through.

Shapes and dtypes are always known, so a wrong one always raises. Values are not known under `jit`
or `vmap`, where a wrong one becomes NaN instead.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool


def as_numbers(name: str, values: Any, width: int | None = None) -> Array:
    """`values` as an array of integers or floats, whose last axis has this width."""
    expected = f"`{name}` must be an array of integers or floats"
    try:
        array = jnp.asarray(values)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{expected}, not {values!r:.60}.") from error
    if not jnp.isdtype(array.dtype, ("integral", "real floating")):
        raise TypeError(f"{expected}, not of {array.dtype}.")
    if width is not None and array.shape[-1:] != (width,):
        raise ValueError(f"`{name}` must have the shape (..., {width}), not {array.shape}.")
    return array


def require_shape(name: str, array: Array, shape: tuple[int, ...], reason: str) -> None:
    if array.shape != shape:
        raise ValueError(f"`{name}` must have the shape {shape}, {reason}, not {array.shape}.")


def require_key(key: Any) -> None:
    typed = isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if getattr(key, "ndim", None) != (0 if typed else 1):
        raise TypeError(f"`key` must be one key, such as jax.random.key(0), not {key!r:.60}.")


def require_entries(name: str, tree: Any, entries: tuple[str, ...], maker: str) -> None:
    found = list(tree) if hasattr(tree, "keys") else []
    if not set(entries) <= set(found):
        raise ValueError(
            f"`{name}` must hold {list(entries)}, as `{maker}` makes it, "
            f"not {found or type(tree).__name__}."
        )


def nan_unless(valid: Bool[Array, "..."], name: str, values: Array, expected: str) -> Array:
    """`values`, with NaN where they are not valid. Where the values are known, that raises."""
    if not isinstance(valid, jax.core.Tracer) and not valid.all():
        known = jax.lax.stop_gradient(values)
        found = f"from {known.min():g} to {known.max():g}"
        if valid.ndim:
            found = f"{known[~valid][0]:g}"
        raise ValueError(f"`{name}` must be {expected}, not {found}.")
    return jnp.where(valid, values, jnp.nan)


def as_shares(name: str, values: Array) -> Array:
    """Values from 0 to 1, but for rounding. NaN passes, and stays NaN."""
    return nan_unless(~(abs(values - 0.5) > 0.5001), name, values, "from 0 to 1")
