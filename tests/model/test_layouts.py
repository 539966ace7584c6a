"""The tuned layers against XLA's stock ones."""

import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from drjax.model.backbones.efficientnet import STAGES
from drjax.model.layout import Stock, Tuned, choose_layout
from drjax.model.loops import compiler_options

BATCH, CHANNELS = 3, 5
IN_USE = sorted({(stage.kernel, stride) for stage in STAGES for stride in (1, stage.stride)})


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def as_rows(images):
    return images.transpose(3, 1, 2, 0).reshape(images.shape[3], images.shape[1], -1)


def assert_layouts_agree(layer, images, *weights, takes_images=False, layouts=None):
    """Compares the value, and the gradient of every input for a random cotangent."""

    def value_and_gradients(layout, images, *weights):
        def apply(images, *weights):
            x = images if takes_images or isinstance(layout, Stock) else as_rows(images)
            return layout.channels_last(layer(layout, x, *weights))

        y, pull_back = jax.vjp(apply, images, *weights)
        return y, *pull_back(normal(9, *y.shape))

    tried, reference = layouts or (Tuned(BATCH), Stock())
    stock = jax.jit(value_and_gradients, static_argnums=0)(reference, images, *weights)
    compiled = jax.jit(value_and_gradients, static_argnums=0, compiler_options=compiler_options())
    for ours, theirs in zip(compiled(tried, images, *weights), stock, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("shape", "size"), list(itertools.product(IN_USE, [(8, 11), (11, 8), (1, 2)])), ids=str
)
def test_depthwise(shape, size):
    k, stride = shape
    assert_layouts_agree(
        lambda layout, x, kernel: layout.depthwise(x, kernel, stride),
        normal(0, BATCH, *size, CHANNELS),
        normal(1, k, k, CHANNELS),
    )


@pytest.mark.parametrize(("k", "size"), [(3, (8, 11)), (5, (11, 8)), (5, (2, 2))], ids=str)
def test_depthwise_with_tensorflows_padding(k, size):
    assert_layouts_agree(
        lambda layout, x, kernel: layout.depthwise(x, kernel, 2, same=True),
        normal(0, BATCH, *size, CHANNELS),
        normal(1, k, k, CHANNELS),
    )


@pytest.mark.parametrize(
    ("stride", "outputs", "size", "same"),
    [
        *[(1, 7, (8, 11), True), (1, 2, (8, 11), True)],
        *[(2, 7, (8, 11), True), (2, 2, (5, 4), True), (2, 2, (5, 4), False)],
    ],
    ids=str,
)
def test_full_convolution(stride, outputs, size, same):
    assert_layouts_agree(
        lambda layout, x, kernel: layout.convolve(x, kernel, stride, same),
        normal(0, BATCH, *size, CHANNELS),
        normal(1, 3, 3, CHANNELS, outputs),
    )


@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_in_a_loop_keeps_the_axes_that_xla_has_a_fast_kernel_for(stride):
    def loss(x, kernel):
        return jnp.square(Tuned(BATCH).convolve(x, kernel, stride)).sum()

    def gradients(parts, kernel):
        return jax.lax.map(lambda x: jax.grad(loss, (0, 1))(x, kernel), parts)

    arguments = normal(0, 2, CHANNELS, 8, 8 * BATCH), normal(1, 3, 3, CHANNELS, 7)
    compiled = jax.jit(gradients, compiler_options=compiler_options()).lower(*arguments).compile()
    assert set(re.findall(r"dim_labels=([\w>-]+)", compiled.as_text())) == {"b01f_01io->b01f"}


@pytest.mark.parametrize(("size", "same"), [((8, 11), False), ((11, 8), True)], ids=str)
def test_stem(size, same):
    assert_layouts_agree(
        lambda layout, x, kernel: layout.stem(x, kernel, same),
        normal(0, BATCH, *size, 3),
        normal(1, 3, 3, 3, CHANNELS),
        takes_images=True,
    )


class Plain(Stock):
    """BatchNorm as it is defined, with JAX's own gradient."""

    def moments(self, x):
        return x.mean((0, 1, 2)), x.var((0, 1, 2))

    def normalize(self, x, mean, gain, bias, activate, training):
        y = (x - mean[None, None, None]) * gain[None, None, None] + bias[None, None, None]
        return jax.nn.silu(y) if activate else y


@pytest.mark.parametrize("layout", [Stock(), Tuned(BATCH)], ids=str)
@pytest.mark.parametrize("activate", [False, True])
def test_batch_norm_squeeze_excite_and_pooling(layout, activate):
    def layer(layout, x, scale, bias):
        mean, var = layout.moments(x)
        y = layout.normalize(x, mean, scale * jax.lax.rsqrt(var), bias, activate, training=True)
        return layout.scale(y, jax.nn.sigmoid(layout.pool(y) + layout.peak(y)))

    weights = normal(1, CHANNELS), normal(2, CHANNELS)
    images = normal(0, BATCH, 6, 7, CHANNELS) + 2
    assert_layouts_agree(layer, images, *weights, layouts=(layout, Plain()))


def test_the_stock_batch_norm_reduces_each_map_once_in_each_direction():
    def layer(x, bias):
        mean, var = Stock().moments(x)
        return Stock().normalize(x, mean, jax.lax.rsqrt(var), bias, True, training=True)

    images = normal(0, BATCH, 6, 7, CHANNELS)
    both_ways = jax.jit(lambda x, bias: jax.vjp(layer, x, bias)[1](x))
    assert both_ways.lower(images, normal(1, CHANNELS)).as_text().count("stablehlo.reduce") == 2


def test_a_large_mean_costs_the_variance_no_digits():
    images = normal(0, BATCH, 50, 50, CHANNELS) + 1000
    _, var = jax.jit(Tuned(BATCH).moments, compiler_options=compiler_options())(as_rows(images))
    np.testing.assert_allclose(var, images.astype(float).var((0, 1, 2)), rtol=1e-4)


def test_the_compiler_options_keep_nan():
    images = normal(0, BATCH, 4, 4, CHANNELS)
    images[1, 2, 3, 0] = np.nan
    mean, _ = jax.jit(Tuned(BATCH).moments, compiler_options=compiler_options())(as_rows(images))
    assert jnp.isnan(mean).tolist() == [True, False, False, False, False]


@pytest.mark.parametrize(("backend", "layout"), [("cpu", Tuned(4)), ("gpu", Stock())])
def test_the_default_follows_the_device(monkeypatch, backend, layout):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert choose_layout("auto", 4) == layout


def test_a_gpu_compiles_without_tritons_matrix_products(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert compiler_options() == {"xla_gpu_enable_triton_gemm": False}
    # XLA refuses an option that it does not know, on any device.
    assert jax.jit(jnp.sum, compiler_options=compiler_options())(np.ones(2)) == 2
