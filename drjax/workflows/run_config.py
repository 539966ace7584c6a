"""Checks a config's values, and turns them into what the packages below take."""

import math
from collections.abc import Collection

import optax
from ml_collections import ConfigDict

from drjax.config import base_config, flatten
from drjax.data.splits import METHODS
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.fundus.views import VIEWS
from drjax.model.efficientnet import BACKBONES
from drjax.model.grader import Architecture, Compute
from drjax.model.layout import LAYOUTS
from drjax.training.step import Recipe

_CHOICES: dict[str, Collection[str]] = {
    "precision": ("float32", "bfloat16"),
    "data.split": METHODS,
    "preprocessing.views": VIEWS,
    "preprocessing.histogram": ("first", "pooled", "none"),
    "model.backbones": BACKBONES,
    "runtime.layout": LAYOUTS,
}
_RANGES = {
    "epochs": (1, math.inf),
    "batch_size": (2, math.inf),  # BatchNorm needs two
    "learning_rate": (0, math.inf),
    "replicates": (1, math.inf),
    "data.generated_images": (20, math.inf),
    "preprocessing.sizes": (16, 2048),
    "augmentation.flip_p": (0, 1),
    "augmentation.brightness_contrast_p": (0, 1),
    "augmentation.gamma_p": (0, 1),
    "augmentation.brightness": (0, 1),
    "augmentation.contrast": (0, 1),
    "augmentation.gamma_range": (0.1, 10),
    "runtime.workers": (0, math.inf),
    "runtime.checkpoint_seconds": (0, 600),
    "runtime.profile_steps": (0, math.inf),
}


def check_config(config: ConfigDict) -> None:
    values, defaults = flatten(config.to_dict()), flatten(base_config().to_dict())
    for key, value in values.items():
        if value == () and key != "data.test":
            raise UserError(f"config.{key} is empty. It needs at least one entry.")
        kind = type(defaults[key][0] if isinstance(defaults[key], tuple) else defaults[key])
        for item in value if isinstance(value, tuple) else (value,):
            if not isinstance(item, (int, float) if kind is float else kind):
                raise UserError(f"config.{key} holds {item!r}. Give it as a plain {kind.__name__}.")
            if key in _CHOICES and item not in _CHOICES[key]:
                raise UserError(f"config.{key} is {item!r}. Use one of {', '.join(_CHOICES[key])}.")
            if key in _RANGES and not _RANGES[key][0] <= item <= _RANGES[key][1]:
                low, high = _RANGES[key]
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise UserError(f"config.{key} is {item}. It must be {allowed}.")

    branches = len(config.model.backbones)
    lengths = {"preprocessing.views": {branches}, "preprocessing.sizes": {branches}}
    lengths |= {"model.weights": {1, branches}, "augmentation.gamma_range": {2}}
    for key, allowed_lengths in lengths.items():
        if len(values[key]) not in allowed_lengths:
            raise UserError(f"config.{key} is {values[key]}. Give {max(allowed_lengths)} values.")

    architecture = recipe_of(config).architecture
    architecture.find_head()
    architecture.find_fusion()
    widths = architecture.widths
    if architecture.fusion in ("gate", "projected_gate") and (
        branches != 2 or widths[0] > widths[1]
    ):
        raise UserError(
            f"The fusion {architecture.fusion} takes two backbones, the narrower first. "
            "For others, use --config.model.fusion=concat."
        )


def recipe_of(config: ConfigDict) -> Recipe:
    model = config.model
    return Recipe(
        Architecture(tuple(model.backbones), model.fusion, model.head),
        Compute(config.runtime.layout, config.precision),
        optax.adam(config.learning_rate),
    )


def augmentation_of(config: ConfigDict) -> Augmentation:
    return Augmentation(**config.augmentation.to_dict())


def views_of(config: ConfigDict) -> tuple[tuple[str, int], ...]:
    return tuple(zip(config.preprocessing.views, config.preprocessing.sizes, strict=True))
