"""Checks a config's values, and turns them into what the packages below take."""

from ml_collections import ConfigDict

from drjax.config import KEYS, flatten
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.model.backbones.efficientnet import BACKBONES
from drjax.model.grader import Architecture, Compute
from drjax.stats.thresholds import Target
from drjax.training.optimizer import make_optimizer
from drjax.training.step import Recipe


def check_config(config: ConfigDict, begun: bool = False) -> None:
    """Raises UserError, naming the key. A run that has `begun` may keep a key without effect."""
    values = flatten(config.to_dict())
    for key in KEYS.values():
        key.check(values[key.name])
    for name in ("data.train", "data.validation", "model.backbones"):
        if not values[name]:
            raise UserError(f"`config.{name}` is empty. It needs at least one entry.")
    branches, tasks = len(config.model.backbones), len(config.tasks.names)
    lengths = {"preprocessing.views": {branches}, "preprocessing.sizes": {branches}}
    lengths |= {"model.weights": {1, branches}}
    lengths |= {f"tasks.{part}": {0, tasks} for part in ("columns", "heads", "weights") if tasks}
    for name, allowed in lengths.items():
        if len(values[name]) not in allowed:
            raise UserError(f"`config.{name}` is {values[name]}. Give {max(allowed)} values.")
    if not begun:
        for key in KEYS.values():
            key.check_in_effect(values)
    for backbone in set(config.model.backbones) - set(BACKBONES):
        raise UserError(
            f"`config.model.backbones` is {backbone!r}. Use one of {', '.join(BACKBONES)}."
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
            "For others, use `config.model.fusion=concat`."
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


def tasks_of(config: ConfigDict) -> dict[str, str]:
    """Each further task's column, or "" where its name must find it."""
    names = config.tasks.names
    return dict(zip(names, config.tasks.columns or [""] * len(names), strict=True))


def views_of(config: ConfigDict) -> tuple[tuple[str, int], ...]:
    return tuple(zip(config.preprocessing.views, config.preprocessing.sizes, strict=True))
