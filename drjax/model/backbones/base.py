"""What every backbone provides, and what it is told of a pass."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, PRNGKeyArray

from drjax.model.dense import Params
from drjax.model.layout import Images, Layout, Stock
from drjax.model.normalization import FeatureMap

Variables = dict[str, Params]  # "params" and "batch_stats"
Tensors = Mapping[str, np.ndarray]  # a safetensors file's contents


class Mode(NamedTuple):
    """How one pass of a backbone runs. No weight depends on it."""

    layout: Layout = Stock()
    keys: PRNGKeyArray | None = None  # one for each example, and only in training
    axis_name: str | None = None  # the mapped axis over which BatchNorm shares its statistics
    drop_path: float = 0.0
    frozen_stages: int = 0
    probe: tuple[int, Images] | None = None  # a stage, and zeros to differentiate at its map

    def trains(self, stage: int = 0) -> bool:
        """Whether this stage runs as in training."""
        return self.keys is not None and stage >= self.frozen_stages

    def probed(self, stage: int, x: FeatureMap) -> FeatureMap:
        """A stage's map, as the next stage must take it for an evidence map to be drawn there."""
        if self.probe is None or self.probe[0] != stage:
            return x
        return x + self.layout.from_images(self.probe[1])

    def path_scales(self, paths: int) -> Iterator[Float[Array, " batch"] | None]:
        """Stochastic depth's factors for each residual path in turn, or None where it is off."""
        if self.keys is None or not self.drop_path:
            return itertools.repeat(None, paths)
        survival = 1 - self.drop_path * np.arange(paths, dtype=np.float32) / paths
        kept = jax.vmap(jax.random.bernoulli, (0, None), 1)(self.keys, survival)
        return iter(kept / jnp.expand_dims(survival, 1))


def tile_centres(pixels: int, cells: int) -> Float[np.ndarray, " cells"]:
    return (np.arange(cells) + 0.5) * pixels / cells - 0.5


class Backbone(NamedTuple):
    """A network that turns images into feature maps, described by pure functions and constants.

    To use one of your own, name it in a config as `module:attribute`.

    Args:
        init: takes a key, and returns random variables: `{"params": ..., "batch_stats": ...}`.
            A backbone without running statistics may leave the second out.
        apply: takes the variables, a batch of standardised images with channels last, and a
            `Mode`. It returns each stage's feature map with channels last, and the new
            "batch_stats". The last map is the one that is pooled.
        width: the number of channels in the last map.
        stages: for each stage, from the input up, the top-level names of its parameters. Freezing
            and layer-wise learning rates use them. By default the backbone is one stage.
        mean: what is subtracted from the red, green and blue values, on a scale of 0 to 1.
        deviation: what they are then divided by.
        load: takes the tensors of a safetensors file by name, and returns the variables. It
            raises ValueError if they do not fit.
        pretrained: the Hugging Face repository whose `model.safetensors` it starts from.
        licence: the licence of those weights.
        evidence_stage: the stage whose map the evidence is drawn on. Unless it is the last,
            `apply` must pass that map through `mode.probed`.
        centres: takes a side's length in pixels and in cells of a map, and returns the pixel on
            which each cell is centred. By default the cells tile the side.
        any_layout: whether `apply` builds on `mode.layout`, and returns maps in that layout.

    Example:
        >>> patches = Backbone(
        ...     init=lambda key: {"params": {"kernel": jax.random.normal(key, (3, 8))}},
        ...     apply=lambda variables, images, mode: (
        ...         [images[:, ::16, ::16] @ variables["params"]["kernel"]],
        ...         {},
        ...     ),
        ...     width=8,
        ... )
    """

    init: Callable[[PRNGKeyArray], Variables]
    apply: Callable[[Variables, Images, Mode], tuple[Sequence[FeatureMap], Params]]
    width: int
    stages: Sequence[Sequence[str]] = ()
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)  # ImageNet's
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    load: Callable[[Tensors], Variables] | None = None
    pretrained: str | None = None
    licence: str | None = None
    evidence_stage: int = -1
    centres: Callable[[int, int], Float[np.ndarray, " cells"]] = tile_centres
    any_layout: bool = False

    @property
    def depth(self) -> int:
        return max(len(self.stages), 1)

    def stage_of(self, name: str) -> int:
        """The stage that holds the parameters of this top-level name."""
        return next((number for number, names in enumerate(self.stages) if name in names), 0)


def port(
    init: Callable[[PRNGKeyArray], Variables],
    tensors: Tensors,
    name_of: Callable[[tuple[str, ...]], str],
    unused: Callable[[str], bool],
) -> Variables:
    """PyTorch's tensors as variables. Each must be there and fit, and none may be left over.

    `name_of` gives PyTorch's name for a path below "params" or "batch_stats".
    """
    ported, used = {}, set()
    for path, wanted in traverse_util.flatten_dict(jax.eval_shape(init, jax.random.key(0))).items():
        name = name_of(path[1:])
        if name not in tensors:
            raise ValueError(f"{name} is missing")
        ported[path] = np.ascontiguousarray(_outputs_last(tensors[name]).squeeze(), np.float32)
        if ported[path].shape != wanted.shape:
            raise ValueError(f"{name} has shape {ported[path].shape}, not {wanted.shape}")
        if not np.isfinite(ported[path]).all():
            raise ValueError(f"{name} is not finite")
        used.add(name)
    for name in sorted(set(tensors) - used):
        if not unused(name):
            raise ValueError(f"{name} has no place in it")
    return {"batch_stats": {}} | traverse_util.unflatten_dict(ported)


def _outputs_last(tensor: np.ndarray) -> np.ndarray:
    """PyTorch puts a convolution's or a linear layer's outputs first."""
    if tensor.ndim == 4:
        return tensor.transpose(2, 3, 1, 0)
    return tensor.T if tensor.ndim == 2 else tensor
