"""The network that both generations of EfficientNet are, laid out so that timm's weights fit it."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drjax.model.backbones.base import Backbone, Mode, Tensors, Variables, port
from drjax.model.dense import Params
from drjax.model.layout import Images
from drjax.model.normalization import FeatureMap


class Stage(NamedTuple):
    expansion: int
    kernel: int
    stride: int
    channels: int
    blocks: int
    fused: bool = False  # one full convolution stands for the expansion and the depthwise one


class Design(NamedTuple):
    stem: int  # its channels
    stages: tuple[Stage, ...]
    top: int  # the last 1×1 convolution's channels, or 0 for a network that is cut short
    tensorflow: bool = False  # weights from there need its SAME padding and BatchNorm's epsilon

    def centres(self, pixels: int, cells: int) -> Float[np.ndarray, " cells"]:
        """The pixel on which each cell of a map's side is centred."""
        first, stride = 0, 1
        while pixels > cells:
            first += stride * (self.tensorflow and pixels % 2 == 0)
            pixels, stride = -(-pixels // 2), 2 * stride
        return first + stride * np.arange(cells)


_MOMENTUM = 0.9
_fan_out_normal = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
_depthwise_normal = nn.initializers.variance_scaling(2.0, "fan_in", "normal", (0, 1), ())


class Layer(nn.Module):
    design: Design
    mode: Mode
    training: bool


class BatchNorm(Layer):
    channels: int
    activate: bool = True

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, self.channels)
        running_var = self.variable("batch_stats", "var", jnp.ones, self.channels)
        mean, var = running_mean.value, running_var.value
        if self.training:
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
        gain = scale * jax.lax.rsqrt(var + (1e-3 if self.design.tensorflow else 1e-5))
        return self.mode.layout.normalize(x, mean, gain, bias, self.activate, self.training)


class Block(Layer):
    """An inverted residual block with squeeze-and-excitation, or its fused form."""

    inputs: int
    stage: Stage

    @nn.compact
    def __call__(self, x: FeatureMap, path_scale: Float[Array, " batch"] | None) -> FeatureMap:
        layout, (expansion, k, stride, outputs, _, fused) = self.mode.layout, self.stage
        norm = functools.partial(BatchNorm, self.design, self.mode, self.training)
        wide, same = self.inputs * expansion, self.design.tensorflow
        y = x
        if fused:
            wide = wide if expansion > 1 else outputs
            kernel = self.param("expand", _fan_out_normal, (k, k, self.inputs, wide))
            y = norm(wide, name="expand_norm")(layout.convolve(y, kernel, stride, same))
        else:
            if expansion > 1:
                y = layout.pointwise(y, self.param("expand", _fan_out_normal, (self.inputs, wide)))
                y = norm(wide, name="expand_norm")(y)
            kernel = self.param("depthwise", _depthwise_normal, (k, k, wide))
            y = norm(wide, name="depthwise_norm")(layout.depthwise(y, kernel, stride, same))
            squeezed = nn.silu(nn.Dense(self.inputs // 4, name="squeeze")(layout.pool(y)))
            y = layout.scale(y, nn.sigmoid(nn.Dense(wide, name="excite")(squeezed)))
        if expansion > 1 or not fused:
            y = layout.pointwise(y, self.param("project", _fan_out_normal, (wide, outputs)))
            y = norm(outputs, activate=False, name="project_norm")(y)
        if stride > 1 or self.inputs != outputs:
            return y
        return x + (y if path_scale is None else layout.scale(y, path_scale[:, None]))


class ConvNet(nn.Module):
    """Images in, and each stage's feature map out, in the mode's layout."""

    design: Design
    mode: Mode

    @nn.compact
    def __call__(self, images: Images) -> list[FeatureMap]:
        design, mode, channels = self.design, self.mode, self.design.stem
        kernel = self.param("stem", _fan_out_normal, (3, 3, 3, design.stem))
        x = mode.layout.stem(images, kernel, design.tensorflow)
        x = BatchNorm(design, mode, mode.trains(0), design.stem, name="stem_norm")(x)
        maps, scales = [x], mode.path_scales(sum(stage.blocks for stage in design.stages))
        for index, stage in enumerate(design.stages):
            x, training = mode.probed(index, x), mode.trains(index + 1)  # the stem is stage 0
            for repeat in range(stage.blocks):
                block = Block(
                    design, mode, training, channels, stage, name=f"block{index}_{repeat}"
                )
                scale = next(scales)
                x = block(x, scale if training else None)
                channels, stage = stage.channels, stage._replace(stride=1)
            maps.append(x)
        if not design.top:
            return maps
        kernel = self.param("top", _fan_out_normal, (channels, design.top))
        norm = BatchNorm(design, mode, mode.trains(len(maps)), design.top, name="top_norm")
        return [*maps, norm(mode.layout.pointwise(x, kernel))]


def backbone_of(design: Design, **facts: Any) -> Backbone:
    def init(key: PRNGKeyArray) -> Variables:
        images = jax.ShapeDtypeStruct((1, 32, 32, 3), jnp.float32)
        return dict(ConvNet(design, Mode()).lazy_init(key, images))

    def apply(variables: Variables, images: Images, mode: Mode) -> tuple[list[FeatureMap], Params]:
        maps, updated = ConvNet(design, mode).apply(variables, images, mutable=["batch_stats"])
        return maps, updated["batch_stats"]  # type: ignore[return-value]

    def load(tensors: Tensors) -> Variables:
        return port(
            init, tensors, functools.partial(timm_name, design), functools.partial(_unused, design)
        )

    stages: list[tuple[str, ...]] = [("stem", "stem_norm")]
    for index, stage in enumerate(design.stages):
        stages.append(tuple(f"block{index}_{repeat}" for repeat in range(stage.blocks)))
    if design.top:
        stages.append(("top", "top_norm"))
    width = design.top or design.stages[-1].channels
    # By default, evidence is drawn on the last map of stride 16. At 32 it misses small lesions.
    fine = np.cumprod([2, *(stage.stride for stage in design.stages)]) <= 16
    facts.setdefault("evidence_stage", -1 if fine.all() else int(fine.sum()) - 1)
    facts["centres"] = design.centres
    return Backbone(init, apply, width, tuple(stages), load=load, any_layout=True, **facts)


_LEAVES = {"scale": "weight", "kernel": "weight", "mean": "running_mean", "var": "running_var"}
_ENDS = {"stem": "conv_stem", "stem_norm": "bn1", "top": "conv_head", "top_norm": "bn2"}
_INNER = {"depthwise": "conv_dw", "squeeze": "se.conv_reduce", "excite": "se.conv_expand"}
_LAYERS = {  # by whether a block is fused, and whether it expands
    (False, False): _INNER | {"depthwise_norm": "bn1", "project": "conv_pw", "project_norm": "bn2"},
    (False, True): _INNER
    | {"expand": "conv_pw", "expand_norm": "bn1", "depthwise_norm": "bn2"}
    | {"project": "conv_pwl", "project_norm": "bn3"},
    (True, False): {"expand": "conv", "expand_norm": "bn1"},
    (True, True): {"expand": "conv_exp", "expand_norm": "bn1"}
    | {"project": "conv_pwl", "project_norm": "bn2"},
}


def timm_name(design: Design, path: tuple[str, ...]) -> str:
    """timm's name for the weight at a path such as `("block1_0", "expand_norm", "scale")`."""
    if path[0] in _ENDS:
        module, leaf = _ENDS[path[0]], path[1:]
    else:
        index, repeat = map(int, path[0].removeprefix("block").split("_"))
        layers = _LAYERS[design.stages[index].fused, design.stages[index].expansion > 1]
        module, leaf = f"blocks.{index}.{repeat}.{layers[path[1]]}", path[2:]
    return f"{module}.{_LEAVES.get(leaf[0], leaf[0]) if leaf else 'weight'}"


def _unused(design: Design, name: str) -> bool:
    kept = ("conv_stem.", "bn1.", *(f"blocks.{index}." for index in range(len(design.stages))))
    if not design.top and not name.startswith(kept):
        return True
    return name.startswith("classifier.") or name.endswith("num_batches_tracked")
