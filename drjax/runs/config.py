"""Checks a config's values, and turns them into what the packages below take."""

import math
from collections.abc import Collection

from ml_collections import ConfigDict

from drjax.config import base_config, flatten, item_of
from drjax.data.sampling import SAMPLINGS
from drjax.data.splits import METHODS
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.fundus.views import VIEWS
from drjax.model.backbones.efficientnet import BACKBONES
from drjax.model.grader import FLIP_COUNTS, Architecture, Compute
from drjax.model.layout import LAYOUTS
from drjax.stats.thresholds import Target
from drjax.training.optimizer import SCHEDULES, make_optimizer
from drjax.training.step import Recipe

_CHOICES: dict[str, Collection[str | int]] = {
    "sampling": SAMPLINGS,
    "optimizer.schedule": SCHEDULES,
    "model.flips": FLIP_COUNTS,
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
    **{f"optimizer.{key}": (0, 1) for key in ("warmup", "weight_decay", "average")},
    **{f"augmentation.{key}": (0, 1) for key in vars(Augmentation())},  # but for the next four
    "augmentation.gamma_range": (0.1, 10),
    "augmentation.rotation": (0, 180),
    "augmentation.zoom_range": (0.25, 4),
    "augmentation.jpeg_quality": (1, 100),
    "calibration.sensitivity": (0, 0.999),
    "calibration.confidence": (0.5, 0.999),
    "runtime.steadiness_images": (0, math.inf),
    "runtime.workers": (0, math.inf),
    "runtime.checkpoint_seconds": (0, 600),
    "runtime.profile_steps": (0, math.inf),
}


def check_config(config: ConfigDict) -> None:
    values, defaults = flatten(config.to_dict()), flatten(base_config().to_dict())
    for key, value in values.items():
        if value == () and key != "data.test":
            raise UserError(f"config.{key} is empty. It needs at least one entry.")
        kind = type(item_of(defaults[key]))
        for item in value if isinstance(value, tuple) else (value,):
            if not isinstance(item, (int, float) if kind is float else kind):
                raise UserError(f"config.{key} holds {item!r}. Give it as a plain {kind.__name__}.")
            if key in _CHOICES and item not in _CHOICES[key]:
                choices = ", ".join(map(str, _CHOICES[key]))
                raise UserError(f"config.{key} is {item!r}. Use one of {choices}.")
            if key in _RANGES and not _RANGES[key][0] <= item <= _RANGES[key][1]:
                low, high = _RANGES[key]
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise UserError(f"config.{key} is {item}. It must be {allowed}.")

    branches = len(config.model.backbones)
    lengths = {"preprocessing.views": {branches}, "preprocessing.sizes": {branches}}
    lengths |= {"model.weights": {1, branches}}
    lengths |= {"augmentation.gamma_range": {2}, "augmentation.zoom_range": {2}}
    for key, allowed_lengths in lengths.items():
        if len(values[key]) not in allowed_lengths:
            raise UserError(f"config.{key} is {values[key]}. Give {max(allowed_lengths)} values.")

    if config.calibration.sensitivity and not config.calibration.fit:
        raise UserError(
            "config.calibration.sensitivity needs config.calibration.fit. Turn that on, or set "
            "the sensitivity to 0."
        )

    architecture = architecture_of(config)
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


def architecture_of(config: ConfigDict) -> Architecture:
    model = config.model
    return Architecture(tuple(model.backbones), model.fusion, model.head, model.flips)


def recipe_of(config: ConfigDict, steps: int) -> Recipe:
    chosen = config.optimizer
    return Recipe(
        architecture_of(config),
        Compute(config.runtime.layout, config.precision),
        make_optimizer(
            config.learning_rate, steps, chosen.schedule, chosen.warmup, chosen.weight_decay
        ),
        average_steps=chosen.average * steps,
    )


def target_of(config: ConfigDict) -> Target | None:
    wanted = config.calibration
    return (
        Target("sensitivity", wanted.sensitivity, wanted.confidence) if wanted.sensitivity else None
    )


def augmentation_of(config: ConfigDict) -> Augmentation:
    return Augmentation(**config.augmentation.to_dict())


def views_of(config: ConfigDict) -> tuple[tuple[str, int], ...]:
    return tuple(zip(config.preprocessing.views, config.preprocessing.sizes, strict=True))
