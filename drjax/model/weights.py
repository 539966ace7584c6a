"""A backbone's pretrained weights, from the Hugging Face Hub or from a file."""

from pathlib import Path

import safetensors.numpy

from drjax.errors import UserError
from drjax.model.architecture import find_backbone
from drjax.model.backbones.base import Variables


def load_backbone(backbone: str, source: str | Path = "imagenet") -> Variables:
    """Reads a backbone's pretrained weights.

    Args:
        backbone: a built-in name such as "b0", or `module:attribute`.
        source: a safetensors file as the weights' makers publish it, or "imagenet" for the
            backbone's own pretrained weights, which are downloaded once.

    Returns:
        The backbone's variables, for `init_grader`.

    Raises:
        UserError: if the weights cannot be fetched or do not fit the backbone.

    Example:
        >>> load_backbone("b0")["params"]["stem"].shape  # doctest: +SKIP
        (3, 3, 3, 32)
    """
    found = find_backbone(backbone)
    if source == "imagenet" and found.load and found.pretrained:
        source = _download(found.pretrained)
    if source == "imagenet" or found.load is None:
        raise UserError(
            f"The backbone '{backbone}' has no pretrained weights. Train it from scratch with "
            "`config.model.weights=random`."
        )
    try:
        return found.load(safetensors.numpy.load_file(Path(source).expanduser()))
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(
            f"{source} does not hold weights for the backbone '{backbone}': {error}. Name a "
            "safetensors file for each backbone, in order, with `config.model.weights=FILE,FILE`."
        ) from error


def _download(repository: str) -> str:
    import huggingface_hub  # slow to import, and most commands never need it

    cached = huggingface_hub.try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(cached, str):  # a compute node may have no network to ask
        return cached
    try:
        return huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # its HTTP client's errors have no common base
        raise UserError(
            f"The pretrained weights {repository} could not be fetched ({type(error).__name__}). "
            f"Download model.safetensors from https://huggingface.co/{repository} and name the "
            "files, one for each backbone, with `config.model.weights=FILE,FILE`."
        ) from error
