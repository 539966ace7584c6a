"""A backbone's layers in two memory layouts. Both take the same weights and give the same values.

Maps are float32 or bfloat16. Weights, statistics and pooled features are always float32.
A convolution pads as PyTorch does, or with `same` as TensorFlow does. They differ at stride 2.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from drjax.model import normalization
from drjax.model.cpu import convolution, depthwise
from drjax.model.cpu.convolution import Kernel
from drjax.model.cpu.depthwise import Filters
from drjax.model.loops import Rows, barrier
from drjax.model.normalization import Channels

Images = Float[Array, "batch height width channels"]
Pooled = Float[Array, "batch channels"]


@dataclasses.dataclass(frozen=True)
class Stock:
    """Channels last, with XLA's own convolutions, which call cuDNN on a GPU."""

    def stem(self, images: Images, kernel: Kernel, same: bool = False) -> Images:
        return self.convolve(images, kernel, 2, same)

    def convolve(self, x: Images, kernel: Kernel, stride: int, same: bool = False) -> Images:
        return lax.conv_general_dilated(
            x,
            kernel.astype(x.dtype),
            window_strides=(stride, stride),
            padding="SAME" if same else [(len(kernel) // 2,) * 2] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=x.shape[-1] // kernel.shape[2],
        )

    def pointwise(self, x: Images, kernel: Float[Array, "inputs outputs"]) -> Images:
        return x @ kernel.astype(x.dtype)

    def depthwise(self, x: Images, kernel: Filters, stride: int, same: bool = False) -> Images:
        return self.convolve(x, kernel[:, :, None], stride, same)

    def moments(self, x: Images) -> tuple[Channels, Channels]:
        return normalization.moments(x, 3)

    def normalize(
        self,
        x: Images,
        mean: Channels,
        gain: Channels,
        bias: Channels,
        activate: bool,
        training: bool,
    ) -> Images:
        if training:
            return normalization.normalize(x, mean, gain, bias, activate, 3)
        y = normalization.affine(x, mean, gain, bias, 3)  # plain, for export and for `jax.jvp`
        return (jax.nn.silu(y) if activate else y).astype(x.dtype)

    def pool(self, x: Images) -> Pooled:
        return x.mean((1, 2), dtype=jnp.float32)

    def peak(self, x: Images) -> Pooled:
        return x.max((1, 2)).astype(jnp.float32)

    def scale(self, x: Images, factors: Pooled) -> Images:
        return x * factors[:, None, None].astype(x.dtype)

    def from_images(self, x: Images) -> Images:
        return x

    def channels_last(self, x: Images) -> Images:
        return x


@dataclasses.dataclass(frozen=True)
class Tuned:
    """Channels first and batch last, for CPUs.

    A channel is one contiguous block, so its weights stay in registers, its sums run along
    memory, and a 1×1 convolution and both its gradients are plain matrix products.
    """

    batch: int

    def stem(self, images: Images, kernel: Kernel, same: bool = False) -> Rows:
        x = self.from_images(images)
        padded = barrier(jnp.pad(x, ((0, 0), (1, 1), (self.batch, self.batch))))
        shift = depthwise.first_centre(x, 2, same, self.batch)
        patches = barrier(jnp.concatenate(depthwise.strided_taps(padded, 3, 2, shift, self.batch)))
        patches = patches.reshape(*patches.shape[:2], -1)
        return self.pointwise(patches, kernel.reshape(len(patches), -1))

    def convolve(self, x: Rows, kernel: Kernel, stride: int, same: bool = False) -> Rows:
        shift = depthwise.first_centre(x, stride, same, self.batch)
        return convolution.convolve(x, kernel, stride, shift, self.batch)

    def pointwise(self, x: Rows, kernel: Float[Array, "inputs outputs"]) -> Rows:
        y = jnp.tensordot(kernel.astype(x.dtype), barrier(x).reshape(len(x), -1), axes=(0, 0))
        return barrier(y.reshape(-1, *x.shape[1:]))

    def depthwise(self, x: Rows, kernel: Filters, stride: int, same: bool = False) -> Rows:
        shift = depthwise.first_centre(x, stride, same, self.batch)
        return depthwise.depthwise(x, kernel, stride, shift, self.batch)

    def moments(self, x: Rows) -> tuple[Channels, Channels]:
        return normalization.moments(x, 0)

    def normalize(
        self,
        x: Rows,
        mean: Channels,
        gain: Channels,
        bias: Channels,
        activate: bool,
        training: bool,
    ) -> Rows:
        return normalization.normalize(x, mean, gain, bias, activate, 0)

    def pool(self, x: Rows) -> Pooled:
        columns = barrier(x.sum(1, dtype=jnp.float32)).reshape(len(x), -1, self.batch)
        return columns.mean(1).T / x.shape[1]

    def peak(self, x: Rows) -> Pooled:
        # The gradient finds the maximum by equality, so x must be stored, not computed again.
        columns = barrier(barrier(x).max(1)).reshape(len(x), -1, self.batch)
        return columns.max(1).T.astype(jnp.float32)

    def scale(self, x: Rows, factors: Pooled) -> Rows:
        row = barrier(jnp.tile(factors.T, (1, x.shape[2] // self.batch)))
        return (x * row[:, None]).astype(x.dtype)

    def from_images(self, x: Images) -> Rows:
        return barrier(barrier(x.transpose(3, 1, 2, 0)).reshape(x.shape[3], x.shape[1], -1))

    def channels_last(self, x: Rows) -> Images:
        return x.reshape(*x.shape[:2], -1, self.batch).transpose(3, 1, 2, 0)


Layout = Stock | Tuned


def choose_layout(name: str, batch: int) -> Layout:
    tuned = name == "tuned" or (name == "auto" and jax.default_backend() == "cpu")
    return Tuned(batch) if tuned else Stock()
