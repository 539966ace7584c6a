"""The weights that a run starts from: ImageNet's, files, random ones or a saved model's."""

import dataclasses
import functools
from pathlib import Path

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from drjax.errors import UserError
from drjax.inference.saved_model import SHIPPED, SavedModel, read_model
from drjax.model.grader import Architecture, Variables, init_grader
from drjax.model.weights import load_backbone
from drjax.runs.config import architecture_of, views_of


def starting_model(config: ConfigDict) -> SavedModel | None:
    """The saved model that `model.weights` names, if it names one."""
    source = config.model.weights[0]
    folder = SHIPPED if source == "shipped" else Path(source).expanduser()
    if source in ("imagenet", "random") or not folder.is_dir():
        return None
    model = read_model(folder)
    ours = (
        dataclasses.replace(architecture_of(config), flips=model.architecture.flips),
        views_of(config),
        config.preprocessing.histogram != "none",
    )
    theirs = (
        model.architecture,
        model.preprocessing.views,
        model.preprocessing.reference is not None,
    )
    for what, here, there in zip(("network", "views", "matching"), ours, theirs, strict=True):
        if here != there:
            raise UserError(
                f"The model {source} does not fit this config: its {what} is {there}, not {here}. "
                f"Use the config that trained it, {model.origin['name']}."
            )
    return model


def first_variables(
    architecture: Architecture, weights: tuple[str, ...], key: PRNGKeyArray
) -> Variables:
    backbones = None
    if tuple(weights) != ("random",):
        sources = weights * len(architecture.backbones) if len(weights) == 1 else weights
        backbones = list(map(load_backbone, architecture.backbones, sources))
    return jax.jit(functools.partial(init_grader, architecture))(key, backbones)
