"""EfficientNet (Tan and Le, 2019), laid out so that timm's weights fit it."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from drjax.model.layout import FeatureMap, Layout


class Stage(NamedTuple):
    expansion: int
    kernel: int
    stride: int
    channels: int
    blocks: int


STAGES = (
    Stage(expansion=1, kernel=3, stride=1, channels=16, blocks=1),
    Stage(expansion=6, kernel=3, stride=2, channels=24, blocks=2),
    Stage(expansion=6, kernel=5, stride=2, channels=40, blocks=2),
    Stage(expansion=6, kernel=3, stride=2, channels=80, blocks=3),
    Stage(expansion=6, kernel=5, stride=1, channels=112, blocks=3),
    Stage(expansion=6, kernel=5, stride=2, channels=192, blocks=4),
    Stage(expansion=6, kernel=3, stride=1, channels=320, blocks=1),
)
STEM_CHANNELS = 32
TOP_CHANNELS = 1280


class Scaling(NamedTuple):
    """How one member of the family stretches the stage table."""

    width: float
    depth: float
    stages: int = len(STAGES)
    pretrained: str | None = None  # its ImageNet weights on the Hugging Face Hub

    def channels(self, base: int) -> int:
        """The nearest multiple of 8, but never more than a tenth short."""
        exact = base * self.width
        rounded = max(8, int(exact + 4) // 8 * 8)
        return rounded + 8 if rounded < 0.9 * exact else rounded


BACKBONES = {
    "b0": Scaling(width=1.0, depth=1.0, pretrained="timm/efficientnet_b0.ra_in1k"),
    "b3": Scaling(width=1.2, depth=1.4, pretrained="timm/efficientnet_b3.ra2_in1k"),
    # Narrow and shallow, for the demo and for tests.
    "narrow": Scaling(width=0.25, depth=0.25, stages=3),
    "tiny": Scaling(width=0.05, depth=0.25, stages=1),
}

_EPSILON = 1e-5
_MOMENTUM = 0.9
_fan_out_normal = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
_depthwise_normal = nn.initializers.variance_scaling(2.0, "fan_in", "normal", (0, 1), ())


class Mode(NamedTuple):
    """How one pass runs. No weight depends on it."""

    layout: Layout
    training: bool
    axis_name: str | None = None  # the mapped axis over which BatchNorm shares its statistics


class BatchNorm(nn.Module):
    mode: Mode
    channels: int
    activate: bool = True

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, self.channels)
        running_var = self.variable("batch_stats", "var", jnp.ones, self.channels)
        mean, var = running_mean.value, running_var.value
        if self.mode.training:
            mean, var = self.mode.layout.moments(x)
            count = x.size // self.channels
            if self.mode.axis_name is not None:
                means, variances = jax.lax.all_gather(
                    jnp.stack([mean, var]), self.mode.axis_name, axis=1
                )
                mean, var = means.mean(0), variances.mean(0) + means.var(0)
                count *= len(means)
            unbiased = var * (count / max(count - 1, 1))  # as the ported statistics are
            running_mean.value += (1 - _MOMENTUM) * (mean - running_mean.value)
            running_var.value += (1 - _MOMENTUM) * (unbiased - running_var.value)
        gain = scale * jax.lax.rsqrt(var + _EPSILON)
        return self.mode.layout.normalize(x, mean, gain, bias, self.activate)


class Block(nn.Module):
    """An inverted residual block with squeeze-and-excitation."""

    mode: Mode
    inputs: int
    stage: Stage

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        layout, (expansion, k, stride, outputs, _) = self.mode.layout, self.stage
        wide = self.inputs * expansion
        y = x
        if expansion > 1:
            y = layout.pointwise(y, self.param("expand", _fan_out_normal, (self.inputs, wide)))
            y = BatchNorm(self.mode, wide, name="expand_norm")(y)
        y = layout.depthwise(y, self.param("depthwise", _depthwise_normal, (k, k, wide)), stride)
        y = BatchNorm(self.mode, wide, name="depthwise_norm")(y)
        squeezed = nn.silu(nn.Dense(self.inputs // 4, name="squeeze")(layout.pool(y)))
        y = layout.scale(y, nn.sigmoid(nn.Dense(wide, name="excite")(squeezed)))
        y = layout.pointwise(y, self.param("project", _fan_out_normal, (wide, outputs)))
        y = BatchNorm(self.mode, outputs, activate=False, name="project_norm")(y)
        return x + y if stride == 1 and self.inputs == outputs else y


class EfficientNet(nn.Module):
    """Images in, the last feature map out, in the mode's layout."""

    scaling: Scaling
    mode: Mode

    @nn.compact
    def __call__(self, images: Float[Array, "batch height width 3"]) -> FeatureMap:
        layout, channels = self.mode.layout, self.scaling.channels(STEM_CHANNELS)
        x = layout.stem(images, self.param("stem", _fan_out_normal, (3, 3, 3, channels)))
        x = BatchNorm(self.mode, channels, name="stem_norm")(x)
        for number, stage in enumerate(STAGES[: self.scaling.stages]):
            stage = stage._replace(channels=self.scaling.channels(stage.channels))
            for repeat in range(math.ceil(stage.blocks * self.scaling.depth)):
                x = Block(self.mode, channels, stage, name=f"block{number}_{repeat}")(x)
                channels, stage = stage.channels, stage._replace(stride=1)
        features = self.scaling.channels(TOP_CHANNELS)
        x = layout.pointwise(x, self.param("top", _fan_out_normal, (channels, features)))
        return BatchNorm(self.mode, features, name="top_norm")(x)
