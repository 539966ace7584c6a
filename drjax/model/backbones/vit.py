"""DINOv2's vision transformer (Oquab et al., 2023), laid out so that its published weights fit it.

It takes images of any size. Its last map holds the class token beside each patch's token, so that
mean pooling gives what DINOv2's own linear probes use.
"""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from drjax.model.backbones.base import Backbone, Mode, Tensors, Variables, port
from drjax.model.dense import Params
from drjax.model.layout import Images

Tokens = Float[Array, "batch tokens width"]

PATCH = 14  # pixels
_GRID = 37  # patches along a side, in pretraining
_HEAD_WIDTH = 64
_normal = nn.initializers.truncated_normal(0.02)


def resampling(size: int) -> Float[np.ndarray, "size grid"]:
    """Bicubic resizing of the grid's side, as PyTorch does it. `jax.image` has another kernel."""
    centres = (np.arange(size) + 0.5) * _GRID / size - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d, a = abs(taps - centres[:, None]), -0.75  # Keys's cubic
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    sources = np.eye(_GRID)[taps.clip(0, _GRID - 1).astype(int)]
    return np.einsum("st,stg->sg", weights, sources).astype(np.float32)


class Embedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, images: Images) -> Tokens:
        batch, rows, columns = images.shape[0], images.shape[1] // PATCH, images.shape[2] // PATCH
        kernel = self.param("kernel", _normal, (PATCH, PATCH, 3, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        class_token = self.param("class_token", _normal, (self.width,))
        positions = self.param("positions", _normal, (1 + _GRID**2, self.width))

        whole = images[:, : rows * PATCH, : columns * PATCH]  # a last part of a patch is left out
        patches = whole.reshape(batch, rows, PATCH, columns, 3 * PATCH).swapaxes(2, 3)
        patches = patches.reshape(batch, rows * columns, 3 * PATCH**2)
        tokens = patches @ kernel.reshape(-1, self.width).astype(images.dtype)
        grid = resampling(rows) @ positions[1:].reshape(_GRID, -1)
        grid = jnp.einsum("xg,ygc->yxc", resampling(columns), grid.reshape(rows, _GRID, -1))
        tokens = tokens + (grid.reshape(-1, self.width) + bias[None])[None]
        first = jnp.broadcast_to(class_token + positions[0], (batch, 1, self.width))
        return jnp.concatenate([first, tokens], axis=1)


class Block(nn.Module):
    """Attention, then a perceptron. Both work in `dtype`, and add to tokens of float32."""

    dtype: jnp.dtype

    @nn.compact
    def __call__(self, x: Tokens, path_scales: Sequence[Float[Array, " batch"] | None]) -> Tokens:
        batch, tokens, width = x.shape
        dense = functools.partial(nn.Dense, dtype=self.dtype, kernel_init=_normal)

        def add(x: Tokens, path: Tokens, index: int) -> Tokens:
            scale = self.param(f"scale{index + 1}", nn.initializers.ones, (width,))[None, None]
            if (kept := path_scales[index]) is not None:
                scale = scale * kept[:, None, None]
            return x + scale * path

        y = nn.LayerNorm(name="norm1")(x)
        query, key, value = (
            dense(width, name=name)(y).reshape(batch, tokens, -1, _HEAD_WIDTH).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = jnp.einsum("bhqc,bhkc->bhqk", query * _HEAD_WIDTH**-0.5, key)
        weights = jax.nn.softmax(scores.astype(jnp.float32)).astype(self.dtype)
        y = jnp.einsum("bhqk,bhkc->bhqc", weights, value).swapaxes(1, 2).reshape(x.shape)
        x = add(x, dense(width, name="mix")(y), 0)

        y = dense(4 * width, name="fc1")(nn.LayerNorm(name="norm2")(x))
        y = 0.5 * y * (1 + jax.lax.erf(y * 0.5**0.5))  # GELU
        return add(x, dense(width, name="fc2")(y), 1)


class VisionTransformer(nn.Module):
    """Images in, and a map of the patches' tokens out for each stage."""

    width: int
    blocks: int
    mode: Mode

    @nn.compact
    def __call__(self, images: Images) -> list[Images]:
        def as_map(x: Tokens) -> Images:
            return x[:, 1:].reshape(x.shape[0], images.shape[1] // PATCH, -1, self.width)

        x = Embedding(self.width, name="embedding")(images)
        maps, scales = [as_map(x)], self.mode.path_scales(2 * self.blocks)
        for index in range(self.blocks):
            own, block = (next(scales), next(scales)), Block(images.dtype, name=f"block{index}")
            x = block(x, own if self.mode.trains(index + 1) else (None, None))
            maps.append(as_map(x))
        x = nn.LayerNorm(name="norm")(x)
        patches = as_map(x)
        first = jnp.broadcast_to(x[:, None, :1], patches.shape)
        return [*maps, jnp.concatenate([first, patches], axis=-1)]


def dinov2(width: int, blocks: int, repository: str | None = None) -> Backbone:
    def init(key: PRNGKeyArray) -> Variables:
        images = jax.ShapeDtypeStruct((1, PATCH, PATCH, 3), jnp.float32)
        return dict(VisionTransformer(width, blocks, Mode()).lazy_init(key, images))

    def apply(variables: Variables, images: Images, mode: Mode) -> tuple[list[Images], Params]:
        return VisionTransformer(width, blocks, mode).apply(variables, images), {}  # type: ignore[return-value]

    def load(tensors: Tensors) -> Variables:
        return port(init, tensors, _published_name, "embeddings.mask_token".__eq__)

    stages = [("embedding",), *((f"block{index}",) for index in range(blocks)), ("norm",)]
    return Backbone(
        init,
        apply,
        2 * width,
        tuple(stages),
        load=load,
        pretrained=repository,
        licence="Apache-2.0",
        centres=lambda pixels, cells: PATCH * (np.arange(cells) + 0.5) - 0.5,
    )


_EMBEDDING = {
    "kernel": "patch_embeddings.projection.weight",
    "bias": "patch_embeddings.projection.bias",
    "class_token": "cls_token",
    "positions": "position_embeddings",
}
_PARTS = {
    **{name: f"attention.attention.{name}" for name in ("query", "key", "value")},
    **{"mix": "attention.output.dense", "fc1": "mlp.fc1", "fc2": "mlp.fc2"},
    **{"scale1": "layer_scale1.lambda1", "scale2": "layer_scale2.lambda1"},
    **{"norm": "layernorm", "kernel": "weight", "scale": "weight"},
}


def _published_name(path: tuple[str, ...]) -> str:
    if path[0] == "embedding":
        return f"embeddings.{_EMBEDDING[path[1]]}"
    return ".".join(_PARTS.get(part, part) for part in path).replace("block", "encoder.layer.")


BACKBONES = {
    "dinov2_small": dinov2(384, 12, "facebook/dinov2-small"),
    "dinov2_base": dinov2(768, 12, "facebook/dinov2-base"),
}
