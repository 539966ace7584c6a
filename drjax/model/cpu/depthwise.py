"""Depthwise convolution for CPUs, as shifted multiply-adds.

XLA's grouped convolution is over a hundred times slower there. In these maps a row holds
`width × batch` values, so a shift along it is still one contiguous run, and vectorises.
"""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from drjax.model.loops import Rows, barrier, channel_sums

Filters = Float[Array, "k k channels"]
Shift = tuple[int, int]  # the row and column on which the first output is centred


def first_centre(x: Rows, stride: int, same: bool, batch: int) -> Shift:
    """At stride 2, TensorFlow's SAME padding starts one pixel further along a side of even size."""
    if not same or stride == 1:
        return 0, 0
    return 1 - x.shape[1] % 2, 1 - x.shape[2] // batch % 2


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _depthwise(x: Rows, kernel: Filters, stride: int, shift: Shift, batch: int) -> Rows:
    """Convolves each channel with its own odd kernel, with `k // 2` zeros on every side."""
    return _pad_and_sum(x, kernel, stride, shift, batch)[1]


def strided_taps(
    padded: Rows, k: int, stride: int, shift: Shift, batch: int
) -> list[Float[Array, "channels height width batch"]]:
    """What each of a kernel's k² weights meets at every position, in reading order."""
    padded = barrier(padded.reshape(*padded.shape[:2], -1, batch))
    channels, rows, columns, _ = padded.shape
    return [
        lax.slice(
            padded,
            (0, i + shift[0], j + shift[1], 0),
            (channels, rows - (k - 1 - i), columns - (k - 1 - j), batch),
            (1, stride, stride, 1),
        )
        for i, j in itertools.product(range(k), repeat=2)
    ]


def run_taps(padded: Rows, k: int, row_stride: int, shift: Shift, batch: int) -> list[Rows]:
    """`strided_taps` with every column, so that each row stays one run."""
    channels, rows, run = padded.shape
    return [
        lax.slice(
            padded,
            (0, i + shift[0], j * batch),
            (channels, rows - (k - 1 - i), run - (k - 1 - j) * batch),
            (1, row_stride, 1),
        )
        for i, j in itertools.product(range(k), repeat=2)
    ]


def pad(x: Rows, rows: int, columns: int, batch: int, weight: Float[Array, ""]) -> Rows:
    """Puts zeros on every side. `weight` is any weight that no other call is given."""
    # `jnp.pad` would put a branch into the loop that makes x, which would then stay scalar.
    # Zeros that XLA cannot see through are filled in place, not shared and copied.
    zero = jnp.minimum(jnp.abs(weight), 0)
    shape = len(x), x.shape[1] + 2 * rows, x.shape[2] + 2 * columns * batch
    canvas = barrier(jnp.full(shape, zero, x.dtype))
    return barrier(lax.dynamic_update_slice(canvas, x, (0, rows, columns * batch)))


def _spread_columns(x: Rows, stride: int, first: int, run: int, batch: int) -> Rows:
    """Puts columns of zeros where a stride skipped some."""
    kept = jnp.eye(1, stride, first, dtype=x.dtype).reshape(1, 1, 1, stride, 1)
    spread = barrier(barrier(barrier(x).reshape(*x.shape[:2], -1, 1, batch)) * kept)
    return barrier(spread.reshape(*x.shape[:2], -1))[:, :, :run]


def _weighted_sum(maps: Sequence[Array], weights: Array) -> Array:
    """Sums in float32, in one loop. `weights` has a row for each map, shaped to broadcast."""
    terms = (
        lax.mul(tap.astype(weights.dtype), lax.index_in_dim(weights, i, keepdims=False))
        for i, tap in enumerate(maps)
    )
    return functools.reduce(lax.add, terms).astype(maps[0].dtype)


def _pad_and_sum(
    x: Rows, kernel: Filters, stride: int, shift: Shift, batch: int
) -> tuple[Rows, Rows]:
    k = len(kernel)
    padded = pad(x, k // 2, k // 2, batch, kernel[0, 0, 0])
    weights = kernel.reshape(k * k, -1, 1, 1)
    if stride == 1:
        return padded, _weighted_sum(run_taps(padded, k, 1, shift, batch), weights)
    y = barrier(_weighted_sum(strided_taps(padded, k, stride, shift, batch), weights[..., None]))
    return padded, barrier(y.reshape(*y.shape[:2], -1))


def _forward(x: Rows, kernel: Filters, stride: int, shift: Shift, batch: int) -> tuple[Rows, tuple]:
    padded, y = _pad_and_sum(x, kernel, stride, shift, batch)
    return barrier(y), (padded, kernel)


def _backward(
    stride: int, shift: Shift, batch: int, saved: tuple, dy: Rows
) -> tuple[Rows, Filters]:
    padded_x, kernel = saved
    k, half, (channels, rows, _) = len(kernel), len(kernel) // 2, dy.shape
    run, reach = padded_x.shape[2] - 2 * half * batch, -(-half // stride)
    if stride > 1:  # multiplying zeros costs less than summing broken runs
        dy = _spread_columns(dy, stride, shift[1], run, batch)
    padded_dy = pad(dy, reach, half, batch, kernel[0, 1, 0])

    def shifted_dy(down: int, right: int) -> Rows:
        top, left = reach + down, (half + right) * batch
        return lax.slice(padded_dy, (0, top, left), (channels, top + rows, left + run))

    dy = shifted_dy(0, 0).astype(kernel.dtype)  # so that the unpadded one is never stored
    x_taps = run_taps(padded_x, k, stride, shift, batch)
    dkernel = channel_sums([lax.mul(tap.astype(dy.dtype), dy) for tap in x_taps])

    # Row `stride · r + phase` of x met row `r + down` of y through the kernel's row
    # `centre + phase - stride · down`. Where there is none, an added row of zeros is picked.
    centre = half - shift[0]
    downs = np.arange(-((k - 1 - centre) // stride), -(-centre // stride) + 1)
    kernel_rows = centre + np.arange(stride)[None] - stride * downs[:, None]
    weights = jnp.pad(kernel[:, ::-1], ((0, 1), (0, 0), (0, 0)))[kernel_rows.clip(-1, k)]
    weights = barrier(weights.transpose(0, 2, 3, 1).reshape(-1, channels, 1, stride, 1))
    steps = itertools.product(downs.tolist(), range(-half, half + 1))
    dx = _weighted_sum([lax.expand_dims(shifted_dy(*step), (2,)) for step in steps], weights)
    dx = barrier(barrier(dx).reshape(channels, rows * stride, run))
    return dx[:, : padded_x.shape[1] - 2 * half], jnp.stack(dkernel).reshape(kernel.shape)


_depthwise.defvjp(_forward, _backward)
depthwise = jax.jit(_depthwise, static_argnums=(2, 3, 4))  # so like layers are traced once
