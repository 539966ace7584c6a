"""A full convolution for CPUs.

XLA's own runs near the processor's peak, and so does its gradient for the input. Its gradient for
the kernel is five times slower, so that one is made of matrix products here.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from drjax.model.cpu.depthwise import Shift, pad, run_taps, strided_taps
from drjax.model.loops import Rows, barrier

Kernel = Float[Array, "k k inputs outputs"]


def _channels_last(x: Rows, kernel: Kernel, batch: int, **window: Any) -> Rows:
    """XLA has a fast kernel for this order of axes alone.

    It transposes any other convolution to suit, except inside a loop, such as that over the flips
    or over a batch's parts. There it falls back on code that is tens of times slower.
    """
    images = x.reshape(*x.shape[:2], -1, batch).transpose(3, 1, 2, 0)
    y = lax.conv_general_dilated(
        images, kernel.astype(x.dtype), dimension_numbers=("NHWC", "HWIO", "NHWC"), **window
    )
    return y.transpose(3, 1, 2, 0).reshape(y.shape[3], y.shape[1], -1)


def _native(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Rows:
    half = len(kernel) // 2
    if stride == 1:  # as one wide image under a dilated kernel, which is cheaper to transpose
        padding = [(half, half), (half * batch,) * 2]
        return _channels_last(
            x, kernel, 1, window_strides=(1, 1), padding=padding, rhs_dilation=(1, batch)
        )
    padding = [(half - first, half) for first in shift]
    return _channels_last(x, kernel, batch, window_strides=(stride, stride), padding=padding)


def _transposed(dy: Rows, x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Rows:
    """The gradient for x. JAX's own would ask XLA for another order of the kernel's axes."""
    half, kernel = len(kernel) // 2, barrier(kernel[::-1, ::-1].swapaxes(2, 3))
    if stride == 1:
        return _native(dy, kernel, stride, shift, batch)
    sides = x.shape[1], x.shape[2] // batch
    padding = [
        (half + first, half + (side - 1 - first) % stride)
        for side, first in zip(sides, shift, strict=True)
    ]
    return _channels_last(
        dy, kernel, batch, window_strides=(1, 1), padding=padding, lhs_dilation=(stride, stride)
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _convolve(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Rows:
    """Convolves with an odd kernel, with `k // 2` zeros on every side."""
    return barrier(_native(barrier(x), kernel, stride, shift, batch))


def _forward(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> tuple[Rows, tuple]:
    x = barrier(x)
    return _convolve(x, kernel, stride, shift, batch), (x, kernel)


def _backward(stride: int, shift: Shift, batch: int, saved: tuple, dy: Rows) -> tuple[Rows, Kernel]:
    (x, kernel), dy = saved, barrier(dy)
    dx = _transposed(dy, x, kernel, stride, shift, batch)
    if stride == 1 and len(dy) < len(x):  # the narrower map is the one to copy k² times
        dkernel = _correlate(dy, x, kernel, stride, shift, batch)[::-1, ::-1].swapaxes(2, 3)
    else:
        dkernel = _correlate(x, dy, kernel, stride, shift, batch)
    return barrier(dx), dkernel


def _correlate(x: Rows, dy: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Kernel:
    """Sums each tap of x times dy, a row at a time, so that the taps never leave the cache."""
    k, taps_of = len(kernel), run_taps if stride == 1 else strided_taps
    padded = pad(x, k // 2, k // 2, batch, kernel[0, 0, 0, 0])

    def add_row(row: Array, total: Array) -> Array:
        window = barrier(lax.dynamic_slice_in_dim(padded, stride * row + shift[0], k, axis=1))
        taps = barrier(jnp.stack(taps_of(window, k, stride, (0, shift[1]), batch)))
        dy_row = barrier(lax.dynamic_index_in_dim(dy, row, axis=1, keepdims=False))
        taps = taps.reshape(len(total), -1)
        return total + jnp.matmul(taps, dy_row.T, preferred_element_type=total.dtype)

    total = lax.fori_loop(
        0, dy.shape[1], add_row, jnp.zeros((k * k * len(x), len(dy)), kernel.dtype)
    )
    return total.reshape(k, k, len(x), len(dy))


_convolve.defvjp(_forward, _backward)
convolve = jax.jit(_convolve, static_argnums=(2, 3, 4))  # so like layers are traced once
