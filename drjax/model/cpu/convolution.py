"""A full convolution for CPUs.

XLA's own runs near the processor's peak, and so does its gradient for the input. Its gradient for
the kernel is five times slower, so that one is made of matrix products here.
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from drjax.model.cpu.depthwise import Shift, pad, run_taps, strided_taps
from drjax.model.loops import Rows, barrier

Kernel = Float[Array, "k k inputs outputs"]


def _native(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Rows:
    half, kernel = len(kernel) // 2, kernel.astype(x.dtype)
    if stride == 1:  # as one wide image under a dilated kernel, which is cheaper to transpose
        padding, names = [(half, half), (half * batch,) * 2], ("NCHW", "HWIO", "NCHW")
        return lax.conv_general_dilated(x[None], kernel, (1, 1), padding, None, (1, batch), names)[
            0
        ]
    x, padding = x.reshape(*x.shape[:2], -1, batch), [(half - first, half) for first in shift]
    names = ("CHWN", "HWIO", "CHWN")
    y = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=names)
    return y.reshape(*y.shape[:2], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _convolve(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> Rows:
    """Convolves with an odd kernel, with `k // 2` zeros on every side."""
    return barrier(_native(barrier(x), kernel, stride, shift, batch))


def _forward(x: Rows, kernel: Kernel, stride: int, shift: Shift, batch: int) -> tuple[Rows, tuple]:
    x = barrier(x)
    return _convolve(x, kernel, stride, shift, batch), (x, kernel)


def _backward(stride: int, shift: Shift, batch: int, saved: tuple, dy: Rows) -> tuple[Rows, Kernel]:
    (x, kernel), dy = saved, barrier(dy)
    (dx,) = jax.linear_transpose(lambda x: _native(x, kernel, stride, shift, batch), x)(dy)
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
