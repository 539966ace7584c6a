"""The whole network: a backbone for each view, a fusion, and a head for each task."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Real

from drjax.model import arguments
from drjax.model.architecture import FLIPS, Architecture, Compute, find_backbone
from drjax.model.backbones.base import Backbone, Mode, Variables
from drjax.model.dense import Params
from drjax.model.heads import Head
from drjax.model.layout import Images, Layout, Pooled, Stock, choose_layout
from drjax.model.normalization import FeatureMap

Views = Sequence[Real[Array, "batch size size 3"]]  # uint8, or floats on the same scale

_PEAK_WEIGHT = 0.15  # brings a channel's maximum to about the size of its mean


class Outputs(NamedTuple):
    """What a grading network computes. Feature maps have their channels last.

    Attributes:
        logits: The main head's outputs.
        features: The fused features, which every head receives.
        gate: The gate's values, or None if the fusion has no gate.
        maps: Each backbone's last feature map.
        task_logits: The outputs of each further task's head, by the task's name.
        stages: If asked for, each backbone's feature map from every stage.
        evidence: Each backbone's evidence map. Only `apply_explained` fills it in.
    """

    logits: Float[Array, "batch logits"]
    features: Float[Array, "batch features"]
    gate: Float[Array, "batch narrow"] | None
    maps: tuple[Images, ...]
    task_logits: dict[str, Float[Array, "batch logits"]]
    stages: tuple[tuple[Images, ...], ...] = ()
    evidence: tuple[Float[Array, "batch height width"], ...] = ()


def branch_name(index: int) -> str:
    return f"branch{index}"


def init_backbone(name: str, key: PRNGKeyArray) -> Variables:
    return {"batch_stats": {}, **find_backbone(name).init(key)}


def init_grader(
    architecture: Architecture, key: PRNGKeyArray, backbones: Sequence[Variables] | None = None
) -> Variables:
    """A new fusion and new heads, on the given backbones or on random ones.

    Args:
        architecture: the grader's parts.
        key: a random key.
        backbones: each backbone's variables, as `load_backbone` gives them.

    Returns:
        `{"params", "batch_stats"}`. Both hold "branch0", "branch1" and so on. The first also
        holds "fusion", "head" and, if there are further tasks, "tasks" with a head for each.

    Example:
        >>> variables = init_grader(Architecture(("tiny",), "concat"), jax.random.key(0))
        >>> list(variables["params"])
        ['branch0', 'fusion', 'head']
    """
    arguments.require_key(key)
    fusion_key, head_key, *keys = jax.random.split(key, 2 + len(architecture.backbones))
    if backbones is None:
        backbones = list(map(init_backbone, architecture.backbones, keys))
    _require_one_each("backbones", backbones, architecture)
    variables = {
        collection: {branch_name(i): one.get(collection, {}) for i, one in enumerate(backbones)}
        for collection in ("params", "batch_stats")
    }
    fusion = architecture.find_fusion()
    fusion_params = fusion.init(fusion_key, architecture.widths)
    features = [jax.ShapeDtypeStruct((1, width), jnp.float32) for width in architecture.widths]
    width = jax.eval_shape(fusion.apply, fusion_params, features)[0].shape[-1]
    head_params = architecture.find_head().init(head_key, width)
    variables["params"] |= {"fusion": fusion_params, "head": head_params}
    if architecture.tasks:
        variables["params"]["tasks"] = {
            task: head.init(_task_key(head_key, index), width)
            for index, (task, head) in enumerate(architecture.find_task_heads().items())
        }
    return variables


def layer_depths(architecture: Architecture, params: Params) -> Params:
    """Each parameter's stage number, for freezing stages and for layer-wise learning rates.

    Args:
        architecture: the grader's parts.
        params: its variables' "params".

    Returns:
        Integers, in the structure of `params`. A backbone's stages count from 0 at its input.
        The fusion and the heads have `architecture.depth`, which is above them all.

    Example:
        >>> tiny = Architecture(("tiny",), "concat")
        >>> depths = layer_depths(tiny, init_grader(tiny, jax.random.key(0))["params"])
        >>> depths["branch0"]["stem"], depths["branch0"]["top"], depths["head"]["out"]["bias"]
        (0, 2, 3)
    """
    branches = {branch_name(i): one for i, one in enumerate(architecture.find_backbones())}
    top = architecture.depth

    def depth(path: tuple, _: Array) -> int:
        return branches[path[0].key].stage_of(path[1].key) if path[0].key in branches else top

    return jax.tree.map_with_path(depth, params)


def apply_top(
    architecture: Architecture,
    params: Params,
    features: Sequence[Pooled],
    dropout_keys: PRNGKeyArray | None = None,
) -> Outputs:
    """The fusion and the heads, on each backbone's pooled features."""
    fused, gate = architecture.find_fusion().apply(params["fusion"], features)

    def logits_of(head: Head, params: Params, keys: PRNGKeyArray | None) -> Array:
        return jax.vmap(head.apply, in_axes=(None, 0, 0))(params, fused, keys)

    logits, task_logits = logits_of(architecture.find_head(), params["head"], dropout_keys), {}
    for index, (task, head) in enumerate(architecture.find_task_heads().items()):
        keys = None if dropout_keys is None else jax.vmap(_task_key, (0, None))(dropout_keys, index)
        task_logits[task] = logits_of(head, params["tasks"][task], keys)
    return Outputs(logits, fused, gate, (), task_logits)


def apply_grader(
    architecture: Architecture,
    variables: Variables,
    views: Views,
    compute: Compute = Compute(),
    *,
    dropout_keys: PRNGKeyArray | None = None,
    axis_name: str | None = None,
    stages: bool = False,
    probes: Sequence[Images] | None = None,
) -> tuple[Outputs, Params]:
    """Runs the whole network once, with no test-time augmentation.

    Args:
        architecture: the grader's parts.
        variables: from `init_grader`, or a trained model's.
        views: a batch of RGB images for each backbone, as uint8 with channels last. For a gradient
            with respect to the pixels, give floats on the same scale of 0 to 255. Floats that were
            scaled to 1 or standardised raise ValueError, or give NaN under `jit` and `vmap`.
        compute: the layout and precision, and stochastic depth and frozen stages for training.
        dropout_keys: a random key for each example, which means training.
        axis_name: the mapped axis over which BatchNorm shares its statistics.
        stages: whether to return every stage's feature map.
        probes: outside training, an array to add to each backbone's map at its `evidence_stage`.
            The gradient at zeros is the gradient with respect to that map.

    Returns:
        The `Outputs`, and the new "batch_stats", which change only in training.

    Example:
        >>> tiny, views = Architecture(("tiny",), "concat"), [np.zeros((2, 32, 32, 3), np.uint8)]
        >>> outputs, _ = apply_grader(tiny, init_grader(tiny, jax.random.key(0)), views)
        >>> outputs.logits.shape
        (2, 4)
    """
    arguments.require_entries("variables", variables, ("params", "batch_stats"), "init_grader")
    parts = (*map(branch_name, range(len(architecture.backbones))), "head")
    arguments.require_entries('variables["params"]', variables["params"], parts, "init_grader")
    views = checked_views(architecture, views)
    batch = views[0].shape[0]
    if dropout_keys is not None and jnp.shape(dropout_keys)[:1] != (batch,):
        raise ValueError(
            f"`dropout_keys` must hold a key for each of the {batch} examples, "
            f"not have the shape {jnp.shape(dropout_keys)}."
        )
    maps, features, batch_stats = [], [], {}
    for index, backbone in enumerate(architecture.find_backbones()):
        layout = choose_layout(compute.layout, batch) if backbone.any_layout else Stock()
        mode = Mode(layout, probe=(backbone.evidence_stage, probes[index]) if probes else None)
        if dropout_keys is not None:
            keys = jax.vmap(_branch_key, (0, None))(dropout_keys, index)
            mode = Mode(layout, keys, axis_name, compute.drop_path, compute.frozen_stages)
        by_stage, batch_stats[branch_name(index)] = _apply_branch(
            backbone, variables, index, views[index], compute.dtype, mode
        )
        features.append(_pool(architecture, layout, mode.probed(-1, by_stage[-1])))
        maps.append(tuple(map(layout.channels_last, by_stage if stages else by_stage[-1:])))
    outputs = apply_top(architecture, variables["params"], features, dropout_keys)
    last = tuple(by_stage[-1] for by_stage in maps)
    return outputs._replace(maps=last, stages=tuple(maps) if stages else ()), batch_stats


def apply_averaged(
    architecture: Architecture,
    variables: Variables,
    views: Views,
    compute: Compute = Compute(),
    stages: bool = False,
) -> Outputs:
    """A trained grader's outputs, with its backbones' features averaged over flipped views.

    The arguments are the same as those of `apply_grader`.

    Returns:
        The `Outputs`. Each feature map is the mean of the flips' maps, turned back.
    """

    def once(views: Views) -> Outputs:
        return apply_grader(architecture, variables, views, compute, stages=stages)[0]

    return average_flips(architecture, variables["params"], once, views)


# A GPU would otherwise multiply in TF32, which moves a probability by more than 1e-3.
@jax.default_matmul_precision("float32")
def average_flips(
    architecture: Architecture, params: Params, once: Callable[[Views], Outputs], views: Views
) -> Outputs:
    """Test-time augmentation of `once`. One flip runs at a time, to bound the memory."""
    if architecture.flips == 1:
        return once(views)
    flips, views = FLIPS[: architecture.flips], checked_views(architecture, views)

    def maps_of(flipped: Views) -> tuple:
        outputs = once(flipped)
        return outputs.maps, outputs.stages, outputs.evidence

    def turned_back(stack: Float[Array, "flips batch height width ..."]) -> Array:
        return jnp.stack(list(map(jnp.flip, stack, flips))).mean(0, dtype=jnp.float32)

    stacks = jax.lax.map(maps_of, [jnp.stack([jnp.flip(v, axes) for axes in flips]) for v in views])
    maps, stages, evidence = jax.tree.map(turned_back, stacks)
    features = [feature_map.mean((1, 2)) for feature_map in maps]
    if architecture.pooling != "mean":  # the maximum of a mean is below what training saw
        pool_each = jax.vmap(functools.partial(_pool, architecture, Stock()))
        features = [pool_each(stack).mean(0) for stack in stacks[0]]
    outputs = apply_top(architecture, params, features)
    return outputs._replace(maps=maps, stages=stages, evidence=evidence)


def _apply_branch(
    backbone: Backbone, variables: Variables, index: int, view: Array, dtype: str, mode: Mode
) -> tuple[Sequence[FeatureMap], Params]:
    """One of a grader's backbones on its view: each stage's map, and the new "batch_stats"."""
    params = {  # the backward pass then ends at the first stage that trains
        name: jax.lax.stop_gradient(part) if backbone.stage_of(name) < mode.frozen_stages else part
        for name, part in variables["params"][branch_name(index)].items()
    }
    own = {"params": params, "batch_stats": variables["batch_stats"].get(branch_name(index), {})}
    mean, deviation = (
        255 * np.array([backbone.mean, backbone.deviation], np.float32)[:, None, None, None]
    )
    return backbone.apply(own, ((view - mean) / deviation).astype(dtype), mode)


def _pool(architecture: Architecture, layout: Layout, feature_map: FeatureMap) -> Pooled:
    mean = layout.pool(feature_map)
    if architecture.pooling == "mean":
        return mean
    return jnp.concatenate([mean, _PEAK_WEIGHT * layout.peak(feature_map)], axis=-1)


# The main head uses a key as it comes, and `fold_in` of a small number repeats what `split` gives.
def _task_key(key: PRNGKeyArray, index: int) -> PRNGKeyArray:
    return jax.random.fold_in(key, 1000 + index)


def _branch_key(key: PRNGKeyArray, index: int) -> PRNGKeyArray:
    return jax.random.fold_in(key, 2000 + index)


def _require_one_each(name: str, items: Sequence, architecture: Architecture) -> None:
    several = isinstance(items, Sequence)
    if not several or len(items) != len(architecture.backbones):
        raise ValueError(
            f"`{name}` must be a list or tuple with an entry for each of the backbones "
            f"{architecture.backbones}, not {len(items) if several else type(items).__name__}."
        )


def checked_views(architecture: Architecture, views: Views) -> Views:
    _require_one_each("views", views, architecture)
    checked: list[Array] = []
    for index, view in enumerate(views):
        name = f"views[{index}]"
        view = arguments.as_numbers(name, view)
        batch = checked[0].shape[0] if checked else "batch"
        images = view.ndim == 4 and view.shape[3] == 3 and min(view.shape[1:3]) > 0
        if not images or (checked and view.shape[0] != batch):
            raise ValueError(
                f"`{name}` must have the shape ({batch}, height, width, 3), not {view.shape}."
            )
        if view.dtype != jnp.uint8:
            # A gradient method may step a little outside the scale, or start from black.
            low, high = view.min(), view.max()
            scaled = ((high > 0) & (high <= 1)) | ((low < 0) & (high < 8))
            valid = ~scaled & (low > -128) & (high < 512)
            view = arguments.nan_unless(valid, name, view, "pixels on the scale of 0 to 255")
        checked.append(view)
    return checked
