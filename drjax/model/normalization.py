"""BatchNorm's two halves, with gradients that read each map as few times as they can.

Each direction takes one reduction and one elementwise pass, which on a GPU are a kernel each.
`axis` is the channels' axis: 0 in the tuned layout, and 3 in the stock one.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drjax.model.loops import barrier, channel_sums

Channels = Float[Array, " channels"]
FeatureMap = Float[Array, "..."]  # `Images` or `Rows`, as the layout has it


def _along(x: FeatureMap, axis: int, values: Channels) -> Array:
    return jax.lax.expand_dims(values, [other for other in range(x.ndim) if other != axis])


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _moments(x: FeatureMap, axis: int) -> tuple[Channels, Channels]:
    """Each channel's mean and variance, in one pass."""
    # Squares are taken around one of the channel's values, so that a large mean costs no digits.
    middle = tuple(slice(None) if i == axis else size // 2 for i, size in enumerate(x.shape))
    pivot = x[middle].astype(jnp.float32)
    offsets, count = x - _along(x, axis, pivot), x.size // len(pivot)
    mean, square = (total / count for total in channel_sums([offsets, offsets * offsets], axis))
    return pivot + mean, jnp.maximum(square - mean * mean, 0)


def _moments_forward(x: FeatureMap, axis: int) -> tuple[tuple[Channels, Channels], tuple]:
    mean, var = _moments(x, axis)
    return (mean, var), (x, mean)


def _moments_backward(axis: int, saved: tuple, cotangents: tuple[Channels, Channels]) -> tuple:
    x, mean = saved
    mean, (dmean, dvar) = barrier((mean, cotangents))
    along, count = functools.partial(_along, x, axis), x.size // len(mean)
    dx = along(dmean / count) + (x - along(mean)) * along(2 * dvar / count)
    return (dx.astype(x.dtype),)


_moments.defvjp(_moments_forward, _moments_backward)
moments = jax.jit(_moments, static_argnums=1)  # so like layers are traced once


def _sigmoid(x: FeatureMap) -> FeatureMap:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # XLA's tanh is cheaper than its exp


def affine(x: FeatureMap, mean: Channels, gain: Channels, bias: Channels, axis: int) -> FeatureMap:
    return (x - _along(x, axis, mean)) * _along(x, axis, gain) + _along(x, axis, bias)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _normalize(
    x: FeatureMap, mean: Channels, gain: Channels, bias: Channels, activate: bool, axis: int
) -> FeatureMap:
    """`(x - mean) · gain + bias`, then SiLU if `activate`."""
    y = affine(x, mean, gain, bias, axis)
    return (y * _sigmoid(y) if activate else y).astype(x.dtype)


def _normalize_forward(
    x: FeatureMap, mean: Channels, gain: Channels, bias: Channels, activate: bool, axis: int
) -> tuple[FeatureMap, tuple]:
    return _normalize(x, mean, gain, bias, activate, axis), (x, mean, gain, bias)


def _normalize_backward(activate: bool, axis: int, saved: tuple, dout: FeatureMap) -> tuple:
    x, mean, gain, bias = saved

    def through_activation(mean: Channels) -> FeatureMap:
        if not activate:
            return dout.astype(jnp.float32)
        y = affine(x, mean, gain, bias, axis)
        sigmoid = _sigmoid(y)
        return dout * sigmoid * (1 + y * (1 - sigmoid))

    # Computing SiLU's slope twice is cheaper than storing it. The barriers hide that it is one.
    mean = barrier(mean)
    dy = through_activation(mean)
    dbias, dgain = channel_sums([dy, dy * (x - _along(x, axis, mean))], axis)
    mean, dbias = barrier((mean, dbias))
    dx = through_activation(mean) * _along(x, axis, gain)
    return dx.astype(x.dtype), -dbias * gain, dgain, dbias


_normalize.defvjp(_normalize_forward, _normalize_backward)
normalize = jax.jit(_normalize, static_argnums=(4, 5))
