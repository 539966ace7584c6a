"""Checks a config's values, and turns them into what the packages below take."""

import re

import optax
from ml_collections import ConfigDict

from drjax.config import flatten
from drjax.data.predictions.columns import ANSWER_COLUMNS, ROLES
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.keys import KEYS, MAY_IDLE, keys_without_effect
from drjax.model.architecture import Architecture, Compute, import_part
from drjax.model.checks import check_architecture, check_head
from drjax.scoring import patient_table
from drjax.training.config import OptimizerConfig, ValidationConfig
from drjax.training.optimizer import make_optimizer, make_schedule
from drjax.training.progress import Plan
from drjax.training.recipe import Recipe


def check_config(config: ConfigDict) -> None:
    """Raises UserError, naming the key. It opens no data and runs no backbone."""
    values = flatten(config.to_dict())
    for key in KEYS.values():
        key.check(values[key.name])
    for name in ("data.train", "data.validation", "model.backbones"):
        if not values[name]:
            raise UserError(f"`config.{name}` is empty. It needs at least one entry.")
    for name, reason in keys_without_effect(values).items():
        if values[name] != KEYS[name].default and not name.startswith(MAY_IDLE):
            raise UserError(f"`config.{name}` would have no effect: {reason}.")

    branches, tasks = len(config.model.backbones), len(config.tasks.names)
    lengths = {"preprocessing.views": {branches}, "preprocessing.sizes": {branches}}
    lengths |= {"model.weights": {1, branches}}
    lengths |= {f"tasks.{part}": {0, tasks} for part in ("columns", "heads", "weights")}
    for name, allowed in lengths.items():
        if len(values[name]) not in allowed:
            raise UserError(f"`config.{name}` is {values[name]}. Give {max(allowed)} values.")
    _check_task_names(config.tasks.names)
    _check_network(config)
    parts = config.optimizer.accumulation_steps
    if config.batch_size % parts or config.batch_size < 2 * parts:
        raise UserError(
            f"`config.optimizer.accumulation_steps` is {parts}. It must divide the batch of "
            f"{config.batch_size} into equal parts, of two images or more."
        )


def _check_task_names(names: tuple[str, ...]) -> None:
    """A task's name becomes columns of the predictions table, and arrays' names in the model."""
    described = (*ANSWER_COLUMNS, *patient_table.COLUMNS, "run")  # the last is a study's
    taken = {*ROLES, *(header for headers in described for header in headers.split(", "))}
    for name in names:
        columns = {name, f"p_{name}", f"{name}_label"}
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or columns & taken:
            raise UserError(
                f"`config.tasks.names` holds {name!r}. A task's name must start with a lower-case "
                "letter, contain only such letters, digits and underscores, and differ from the "
                "other tasks and from the columns of the predictions table. Put the header of the "
                "task's label column in `config.tasks.columns`."
            )
        taken |= columns


def _check_network(config: ConfigDict) -> None:
    architecture = architecture_of(config)
    lookups = {
        "model.backbones": architecture.find_backbones,
        "model.fusion": architecture.find_fusion,
        "model.head": architecture.find_head,
        "tasks.heads": architecture.find_task_heads,
    }
    for name, look_up in lookups.items():
        try:
            look_up()
        except UserError as error:
            raise UserError(f"`config.{name}`: {error}") from error
    check_architecture(architecture, config.preprocessing.sizes)
    if config.loss:
        check_head(
            recipe_of(config, steps=1).head, f"{architecture.head}' with the loss '{config.loss}"
        )
    if config.model.frozen_stages >= architecture.depth:
        raise UserError(
            f"`config.model.frozen_stages` is {config.model.frozen_stages}, and no backbone has "
            f"more than {architecture.depth} stages. To freeze all, use `config.model.frozen=true`."
        )


def architecture_of(config: ConfigDict) -> Architecture:
    model, names = config.model, config.tasks.names
    tasks = tuple(zip(names, config.tasks.heads or ["binary"] * len(names), strict=True))
    return Architecture(
        model.backbones, model.fusion, model.head, model.flips, tasks, model.pooling
    )


def plan_of(config: ConfigDict, training_images: int) -> Plan:
    validation = ValidationConfig(**config.validation.to_dict())
    return Plan(config.epochs, training_images // config.batch_size, config.batch_size, validation)


def schedule_of(config: ConfigDict, steps: int) -> optax.ScalarOrSchedule:
    return make_schedule(OptimizerConfig(**config.optimizer.to_dict()), config.learning_rate, steps)


def recipe_of(config: ConfigDict, steps: int) -> Recipe:
    architecture, optimizer = architecture_of(config), OptimizerConfig(**config.optimizer.to_dict())
    frozen = architecture.depth if config.model.frozen else config.model.frozen_stages
    return Recipe(
        architecture,
        Compute(config.runtime.layout, config.precision, config.model.drop_path, frozen),
        make_optimizer(optimizer, schedule_of(config, steps)),
        ema_steps=optimizer.average * steps,
        clip_norm=optimizer.clip_norm,
        accumulation_steps=optimizer.accumulation_steps,
        layer_decay=optimizer.layer_decay,
        task_weights=dict(zip(config.tasks.names, config.tasks.weights, strict=False)),
        loss=import_part(config.loss, "loss") if config.loss else None,
    )


def augmentation_of(config: ConfigDict) -> Augmentation:
    return Augmentation(**config.augmentation.to_dict())


def tasks_of(config: ConfigDict) -> dict[str, str]:
    """Each further task's column, or "" where its name must find it."""
    names = config.tasks.names
    return dict(zip(names, config.tasks.columns or [""] * len(names), strict=True))


def views_of(config: ConfigDict) -> tuple[tuple[str, int], ...]:
    return tuple(zip(config.preprocessing.views, config.preprocessing.sizes, strict=True))
