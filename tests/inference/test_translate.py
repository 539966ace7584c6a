"""The translation of jaxprs, held to JAX itself on a batch size that it was not told."""

import collections

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from jax import lax

from drjax.inference.engines.onnx_runtime import open_session
from drjax.inference.onnx import Untranslatable
from drjax.inference.onnx.translate import translate

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(3, 6, 5, 4)).astype(np.float32)
MATRIX, KERNEL = (RNG.normal(size=s).astype(np.float32) for s in [(4, 7), (3, 3, 4, 4)])
CHANNELS = np.float32([[[[1, 2, 3, 4]]]])


def convolve(x, kernel=KERNEL, strides=(1, 1), padding="SAME", **more):
    axes = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=axes, **more)


def translated(function):
    example = jax.ShapeDtypeStruct(IMAGES.shape[1:], IMAGES.dtype)
    return translate(lambda _, x: function(x), {}, {"x": example})


def attend(x):
    tokens = x.reshape(x.shape[0], 15, 2, 4)
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", tokens, tokens))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, tokens)


def shared(x):
    y = convolve(x)
    return y * CHANNELS + y


CASES = {
    "arithmetic": lambda x: abs(x) ** 1.5 + x**3 - x % 0.7 / (2 + jnp.cos(x) * jnp.sin(-x)),
    "roots": lambda x: lax.rsqrt(1 + jnp.square(x)) + jnp.sqrt(abs(x)) + jnp.log(jnp.exp(x) + 1),
    "rounding": lambda x: jnp.floor(x) + jnp.ceil(2 * x) * jnp.sign(x) + lax.clamp(-1.0, x, 0.5),
    "activations": lambda x: nn.gelu(x, False) + nn.gelu(x) + nn.elu(x) + nn.softplus(x),
    "more_activations": lambda x: nn.relu(x) + nn.silu(x) + nn.hard_swish(x) + nn.log_softmax(x),
    "logic": lambda x: jnp.where(x > 0, (x < 1) ^ (x != 2), ~(x <= -1) | (x >= -0.1)),
    "finite": lambda x: jnp.isfinite(1 / jnp.floor(x)) & (x == x),
    "integers": lambda x: (4 * x).astype(int) // 3 + (x > 0).sum(-1, keepdims=True),
    "outer": lambda x: x[:, :, :1, 0] * x[:, :1, :, 1],
    "constants": lambda x: jnp.ones_like(x[..., :2]) * jnp.arange(2.0).reshape(1, 1, 1, 2),
    "transpose": lambda x: x.transpose(0, 3, 1, 2).reshape(x.shape[0], 4, -1).swapaxes(1, 2),
    "into_batch": lambda x: jnp.tanh(x.reshape(-1, 4) @ MATRIX).reshape(x.shape[0], 6, -1),
    "indexing": lambda x: x[:, 1:5:2, -1, ::-1] + x[:, 2:4, 0, jnp.array([3, 0, 0, 1])],
    "window": lambda x: lax.dynamic_slice_in_dim(lax.slice_in_dim(x, 1, 6, 2, 1), 9, 2, 2),
    "joining": lambda x: jnp.concatenate([*jnp.split(x, [1], 3)[::-1], jnp.ones_like(x)], 3),
    "stacking": lambda x: jnp.stack([*jnp.unstack(jnp.flip(x, (1, 2)), axis=2)[1:]], axis=-1),
    "padding": lambda x: jnp.tile(jnp.pad(x, ((0, 0), (1, 2), (0, 1), (0, 0))), (1, 1, 2, 1)),
    "reductions": lambda x: x.sum(1).max(1) + x.min((1, 2)) + x.prod(2).mean(1) + x.var((1, 2)),
    "broadcast_sum": lambda x: jnp.broadcast_to(x[:, :1], x.shape).sum(1),
    "choices": lambda x: x.argmax(3) + 4 * (-x).argmin(3) + (x > 1).any(3) + (x > -1).all(3),
    "running": lambda x: (
        lax.cumsum(x, 1, True) + lax.cumprod(x, 3) + lax.cummin(lax.cummax(x, 2), 1)
    ),
    "sort": lambda x: jnp.sort(x, axis=2, descending=True),
    "strided": lambda x: convolve(x, strides=(2, 1), padding=((0, 1), (2, 1)), rhs_dilation=(2, 1)),
    "depthwise": lambda x: convolve(x, KERNEL[:, :, :1], feature_group_count=4),
    "batch_norm": lambda x: ((convolve(x) - CHANNELS) * CHANNELS + 3) / CHANNELS,
    "not_foldable": lambda x: (CHANNELS - convolve(x)) + convolve(x) * IMAGES[:1, :, :1, :1],
    "shared": shared,
    "pointwise": lambda x: convolve(x) @ MATRIX + (x.mean((1, 2)) @ MATRIX)[:, None, None],
    "across": lambda x: jnp.einsum("bhwc,hk->bwck", x, KERNEL.reshape(6, -1)),
    "pooling": lambda x: (
        nn.max_pool(x, (3, 3), (2, 2), "SAME") + nn.avg_pool(x, (3, 2), (2, 2), "SAME")
    ),
    "einsum": lambda x: (
        jnp.einsum("bhwc,bhvc->bwv", x, x) + jnp.einsum("bhwc,bhwc->b", x, x)[:, None, None]
    ),
    "attention": attend,
    "layer_norm": lambda x: nn.LayerNorm(use_bias=False, use_scale=False).apply({}, x),
    "scan": lambda x: lax.scan(lambda c, w: (c * w + x, c), x, MATRIX[0, :3], reverse=True)[1][0],
    "gaps": lambda x: lax.pad(x, 2.0, [(0, 0, 0), (1, 2, 2), (-1, 1, 0), (-1, 0, 1)]),
    "gradient": jax.grad(lambda x: (jnp.cumprod(x, 3)[:, 1:3, 2] * x[:, :2, 0, :1]).sum()),
    "interleaved": lambda x: (
        lax.slice_in_dim(y := 2 * x, 0, 3, 2, 3) - lax.slice_in_dim(y, 1, 4, 2, 3)
    ),
    "reversed": lambda x: jnp.concatenate([jnp.flip(y := 3 * x, 3), y[..., :3], y[..., 3:]], 3),
    "backwards": jax.grad(
        lambda x: jnp.sin(convolve(x, KERNEL[:, :, :1], (2, 2), feature_group_count=4)).sum()
    ),
    "wrapped": lambda x: lax.stop_gradient(lax.optimization_barrier(jax.checkpoint(jnp.sin)(x))),
}


@pytest.fixture(scope="module")
def both():
    """All cases as one function, so that it compiles once."""

    def every(x):
        return {name: case(x) for name, case in CASES.items()}

    model = translated(every)
    onnx.checker.check_model(model, full_check=True)
    found = open_session(model.SerializeToString()).run(list(CASES), {"x": IMAGES})
    return dict(zip(CASES, found, strict=True)), jax.jit(every)(IMAGES)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_operation_gives_what_jax_gives(both, name):
    found, expected = (side[name] for side in both)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, strict=True)


def operators(function):
    nodes = translated(lambda x: {"y": function(x)}).graph.node
    return collections.Counter(node.op_type for node in nodes)


def test_a_block_is_channels_first_throughout_with_its_norms_folded():
    def block(x):
        x = nn.relu((convolve(x) - CHANNELS) * CHANNELS + CHANNELS)
        excited = nn.sigmoid(x.mean((1, 2)) @ MATRIX[:, :4] + CHANNELS[0, 0])
        return (x * excited[:, None, None] @ MATRIX).mean((1, 2))

    assert operators(block) == {
        **{"Transpose": 1, "Conv": 3, "Relu": 1, "GlobalAveragePool": 2, "Sigmoid": 1},
        **{"Mul": 1, "Squeeze": 1, "Identity": 1},
    }


def test_attention_has_one_softmax():
    found = operators(attend)
    assert (found["Softmax"], found["MatMul"], found["Exp"], found["ReduceMax"]) == (1, 2, 0, 0)


def test_a_tiny_probability_keeps_its_digits():
    model = translated(lambda x: {"p": nn.sigmoid(x - 25)})
    (found,) = open_session(model.SerializeToString()).run(None, {"x": IMAGES})
    np.testing.assert_allclose(found, np.exp(IMAGES.astype(float) - 25), rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: lax.lgamma(x), "primitive 'lgamma'"),
        (lambda x: x.reshape(len(x), -1), "a batch of a fixed size"),
        (lambda x: x - x.sum(0, keepdims=True), "mixes the photographs"),
        (lambda x: jnp.flip(x, 0), "a part of the batch"),
        (lambda x: x * x.shape[0], "the size of the batch"),
        (lambda x: jnp.asarray(MATRIX[0])[x.argmax(3)], "by what the photograph shows"),
        (lambda x: lax.map(jnp.sin, x), "loops over the photographs"),
        (lambda x: x * jax.random.normal(jax.random.key(0)), "random numbers"),
    ],
)
def test_what_no_rule_covers_is_refused_by_name(function, cause):
    with pytest.raises(Untranslatable, match=cause):
        operators(function)
