"""BatchNorm's two halves for CPUs, with gradients that read each map as few times as they can."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drjax.model.loops import Rows, barrier, channel_sums, per_channel

Channels = Float[Array, " channels"]


@jax.custom_vjp
def _moments(x: Rows) -> tuple[Channels, Channels]:
    """Each channel's mean and variance, in one pass."""
    # Squares are taken around one of the channel's values, so that a large mean costs no digits.
    pivot = x[:, x.shape[1] // 2, x.shape[2] // 2].astype(jnp.float32)
    offsets = x - per_channel(pivot)
    mean, square = (total / x[0].size for total in channel_sums([offsets, offsets * offsets]))
    return pivot + mean, jnp.maximum(square - mean * mean, 0)


def _moments_forward(x: Rows) -> tuple[tuple[Channels, Channels], tuple]:
    mean, var = _moments(x)
    return (mean, var), (x, mean)


def _moments_backward(saved: tuple, cotangents: tuple[Channels, Channels]) -> tuple[Rows]:
    x, mean = saved
    mean, (dmean, dvar) = barrier((mean, cotangents))
    count = x[0].size
    dx = per_channel(dmean / count) + (x - per_channel(mean)) * per_channel(2 * dvar / count)
    return (dx.astype(x.dtype),)


_moments.defvjp(_moments_forward, _moments_backward)
moments = jax.jit(_moments)  # layers of one shape are then traced once


def _sigmoid(x: Rows) -> Rows:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # XLA's tanh is cheaper than its exp


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def _normalize(x: Rows, mean: Channels, gain: Channels, bias: Channels, activate: bool) -> Rows:
    """`(x - mean) · gain + bias`, then SiLU if `activate`."""
    y = (x - per_channel(mean)) * per_channel(gain) + per_channel(bias)
    return (y * _sigmoid(y) if activate else y).astype(x.dtype)


def _normalize_forward(
    x: Rows, mean: Channels, gain: Channels, bias: Channels, activate: bool
) -> tuple[Rows, tuple]:
    return _normalize(x, mean, gain, bias, activate), (x, mean, gain, bias)


def _normalize_backward(activate: bool, saved: tuple, dout: Rows) -> tuple[Array, ...]:
    x, mean, gain, bias = saved

    def through_activation(mean: Channels) -> Rows:
        if not activate:
            return dout.astype(jnp.float32)
        y = (x - per_channel(mean)) * per_channel(gain) + per_channel(bias)
        sigmoid = _sigmoid(y)
        return dout * sigmoid * (1 + y * (1 - sigmoid))

    # Computing SiLU's slope twice is cheaper than storing it. The barriers hide that it is one.
    mean = barrier(mean)
    dy = through_activation(mean)
    dbias, dgain = channel_sums([dy, dy * (x - per_channel(mean))])
    mean, dbias = barrier((mean, dbias))
    dx = through_activation(mean) * per_channel(gain)
    return dx.astype(x.dtype), -dbias * gain, dgain, dbias


_normalize.defvjp(_normalize_forward, _normalize_backward)
normalize = jax.jit(_normalize, static_argnums=4)
