"""The whole network: a backbone for each view, a fusion and a head."""

import dataclasses
import pkgutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from drjax.errors import UserError
from drjax.model.backbones.efficientnet import BACKBONES, TOP_CHANNELS, EfficientNet, Mode
from drjax.model.dense import Params
from drjax.model.fusion import FUSIONS, Fusion
from drjax.model.heads import HEADS, Head
from drjax.model.layout import Stock, choose_layout

Views = Sequence[UInt8[Array, "batch size size 3"]]
Variables = dict[str, Params]  # "params" and "batch_stats"
Part = TypeVar("Part", Head, Fusion)

FLIPS = ((), (2,), (1,), (1, 2))  # the reversed axes: none, left to right, upside down, both
FLIP_COUNTS = (1, 2, 4)

_IMAGENET_MEAN = np.array([[[[0.485, 0.456, 0.406]]]], np.float32) * 255
_IMAGENET_DEVIATION = np.array([[[[0.229, 0.224, 0.225]]]], np.float32) * 255


@dataclasses.dataclass(frozen=True)
class Architecture:
    """What the weights mean. A fusion or head is a built-in name, or `module:attribute`."""

    backbones: tuple[str, ...] = ("b0", "b3")
    fusion: str = "gate"
    head: str = "ordinal"
    flips: int = 1  # outside training, each backbone averages over this many of `FLIPS`

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(BACKBONES[name].channels(TOP_CHANNELS) for name in self.backbones)

    def find_fusion(self) -> Fusion:
        return _find(self.fusion, FUSIONS, Fusion)

    def find_head(self) -> Head:
        return _find(self.head, HEADS, Head)


@dataclasses.dataclass(frozen=True)
class Compute:
    """How the backbones run. It changes results by rounding only."""

    layout: str = "auto"
    dtype: str = "float32"


class Outputs(NamedTuple):
    logits: Float[Array, "batch logits"]
    features: Float[Array, "batch features"]  # what the head saw
    gate: Float[Array, "batch narrow"] | None
    maps: tuple[Float[Array, "batch height width channels"], ...]  # each backbone's last


def _find(name: str, built_in: Mapping[str, Part], kind: type[Part]) -> Part:
    what = kind.__name__.lower()
    if ":" not in name:
        if name not in built_in:
            raise UserError(
                f"There is no {what} '{name}'. Choose from {', '.join(built_in)}, "
                "or name your own as module:attribute."
            )
        return built_in[name]
    try:
        part = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"The {what} '{name}' cannot be imported: {error}") from error
    if not isinstance(part, kind):
        raise UserError(f"'{name}' is no drjax.{kind.__name__}.")
    return part


def branch_name(index: int) -> str:
    return f"branch{index}"


def init_backbone(name: str, key: PRNGKeyArray) -> Variables:
    network = EfficientNet(BACKBONES[name], Mode(Stock(), training=False))
    return dict(network.lazy_init(key, jax.ShapeDtypeStruct((1, 32, 32, 3), jnp.float32)))


def init_grader(
    architecture: Architecture, key: PRNGKeyArray, backbones: Sequence[Variables] | None = None
) -> Variables:
    """A new fusion and head, on the given backbones or on random ones."""
    fusion_key, head_key, *keys = jax.random.split(key, 2 + len(architecture.backbones))
    if backbones is None:
        backbones = list(map(init_backbone, architecture.backbones, keys))
    variables = {
        collection: {branch_name(i): backbone[collection] for i, backbone in enumerate(backbones)}
        for collection in ("params", "batch_stats")
    }
    fusion = architecture.find_fusion()
    fusion_params = fusion.init(fusion_key, architecture.widths)
    features = [jax.ShapeDtypeStruct((1, width), jnp.float32) for width in architecture.widths]
    fused, _ = jax.eval_shape(fusion.apply, fusion_params, features)
    head_params = architecture.find_head().init(head_key, fused.shape[-1])
    variables["params"] |= {"fusion": fusion_params, "head": head_params}
    return variables


def apply_top(
    architecture: Architecture,
    params: Params,
    features: Sequence[Float[Array, "batch _"]],
    dropout_keys: PRNGKeyArray | None = None,
) -> Outputs:
    """The fusion and the head, on each backbone's pooled features."""
    fused, gate = architecture.find_fusion().apply(params["fusion"], features)
    head = jax.vmap(architecture.find_head().apply, in_axes=(None, 0, 0))
    return Outputs(head(params["head"], fused, dropout_keys), fused, gate, maps=())


def apply_grader(
    architecture: Architecture,
    variables: Variables,
    views: Views,
    compute: Compute = Compute(),
    *,
    dropout_keys: PRNGKeyArray | None = None,
    axis_name: str | None = None,
) -> tuple[Outputs, Params]:
    """Returns the outputs and the BatchNorm statistics. A key for each example means training."""
    layout = choose_layout(compute.layout, batch=len(views[0]))
    mode = Mode(layout, training=dropout_keys is not None, axis_name=axis_name)
    maps, batch_stats = [], {}
    for index, (backbone, view) in enumerate(zip(architecture.backbones, views, strict=True)):
        name = branch_name(index)
        feature_map, updated = EfficientNet(BACKBONES[backbone], mode).apply(
            {collection: tree[name] for collection, tree in variables.items()},
            ((view - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).astype(compute.dtype),
            mutable=["batch_stats"],
        )
        maps.append(feature_map)
        batch_stats[name] = updated["batch_stats"]
    features = [layout.pool(feature_map) for feature_map in maps]
    outputs = apply_top(architecture, variables["params"], features, dropout_keys)
    return outputs._replace(maps=tuple(map(layout.channels_last, maps))), batch_stats


def apply_averaged(
    architecture: Architecture, variables: Variables, views: Views, compute: Compute = Compute()
) -> Outputs:
    """The outputs of a trained grader, from its backbones' maps averaged over flipped views."""
    if architecture.flips == 1:
        return apply_grader(architecture, variables, views, compute)[0]
    flips = FLIPS[: architecture.flips]
    # One flip at a time, so that memory does not grow with their number.
    stacks = jax.lax.map(
        lambda flipped: apply_grader(architecture, variables, flipped, compute)[0].maps,
        tuple(jnp.stack([jnp.flip(view, axes) for axes in flips]) for view in views),
    )
    maps = tuple(
        jnp.stack(list(map(jnp.flip, stack, flips))).mean(0, dtype=jnp.float32) for stack in stacks
    )
    features = [feature_map.mean((1, 2)) for feature_map in maps]
    return apply_top(architecture, variables["params"], features)._replace(maps=maps)
