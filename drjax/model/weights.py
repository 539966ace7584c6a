"""ImageNet weights, ported from timm's safetensors."""

from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from drjax.errors import UserError
from drjax.model.backbones.efficientnet import BACKBONES
from drjax.model.grader import Variables, init_backbone

_LEAVES = {"scale": "weight", "kernel": "weight", "mean": "running_mean", "var": "running_var"}
_ENDS = {"stem": "conv_stem", "stem_norm": "bn1", "top": "conv_head", "top_norm": "bn2"}
_IN_EVERY_BLOCK = {"depthwise": "conv_dw", "squeeze": "se.conv_reduce", "excite": "se.conv_expand"}
_IN_FIRST_STAGE = {"depthwise_norm": "bn1", "project": "conv_pw", "project_norm": "bn2"}
_IN_LATER_STAGES = {
    "expand": "conv_pw",
    "expand_norm": "bn1",
    "depthwise_norm": "bn2",
    "project": "conv_pwl",
    "project_norm": "bn3",
}


def timm_name(path: tuple[str, ...]) -> str:
    """timm's name for the weight at a path such as `("block1_0", "expand_norm", "scale")`."""
    if path[0] in _ENDS:
        module, leaf = _ENDS[path[0]], path[1:]
    else:
        stage, repeat = path[0].removeprefix("block").split("_")
        layers = _IN_EVERY_BLOCK | (_IN_FIRST_STAGE if stage == "0" else _IN_LATER_STAGES)
        module, leaf = f"blocks.{stage}.{repeat}.{layers[path[1]]}", path[2:]
    return f"{module}.{_LEAVES.get(leaf[0], leaf[0]) if leaf else 'weight'}"


def _from_timm_axes(tensor: np.ndarray) -> np.ndarray:
    return (tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor).squeeze()


def port_timm(backbone: str, tensors: Mapping[str, np.ndarray]) -> Variables:
    """A backbone's variables. Every weight must be there and fit, and none may be left over."""
    shapes = jax.eval_shape(lambda: init_backbone(backbone, jax.random.key(0)))
    ported, used = {}, set()
    for path, wanted in traverse_util.flatten_dict(shapes).items():
        name = timm_name(path[1:])
        if name not in tensors:
            raise ValueError(f"{name} is missing")
        ported[path] = np.ascontiguousarray(_from_timm_axes(tensors[name]), np.float32)
        if ported[path].shape != wanted.shape:
            raise ValueError(f"{name} has shape {ported[path].shape}, not {wanted.shape}")
        if not np.isfinite(ported[path]).all():
            raise ValueError(f"{name} is not finite")
        used.add(name)
    for name in sorted(set(tensors) - used):
        if not name.startswith("classifier.") and not name.endswith("num_batches_tracked"):
            raise ValueError(f"{name} has no place in it")
    return traverse_util.unflatten_dict(ported)


def _download(repository: str) -> str:
    import huggingface_hub  # slow to import, and most commands never need it

    cached = huggingface_hub.try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(cached, str):  # a compute node may have no network to ask
        return cached
    try:
        return huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # its HTTP client's errors have no common base
        raise UserError(
            f"The ImageNet weights {repository} could not be fetched ({type(error).__name__}). "
            f"Download model.safetensors from https://huggingface.co/{repository} and name the "
            "files, one for each backbone, with --config.model.weights=FILE,FILE."
        ) from error


def load_backbone(backbone: str, source: str = "imagenet") -> Variables:
    """Reads a backbone from a timm safetensors file, or from the Hub if `source` is "imagenet"."""
    if source == "imagenet":
        repository = BACKBONES[backbone].pretrained
        if repository is None:
            raise UserError(
                f"The backbone '{backbone}' has no ImageNet weights. "
                "Train it from nothing with --config.model.weights=random."
            )
        source = _download(repository)
    try:
        return port_timm(backbone, safetensors.numpy.load_file(Path(source).expanduser()))
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(
            f"{source} does not hold weights for the backbone '{backbone}': {error}. Name timm's "
            "safetensors file for each backbone, in order, with --config.model.weights=FILE,FILE."
        ) from error
