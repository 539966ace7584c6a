"""The model that a run starts from: pretrained, random, or a saved one's weights."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from drjax.data.examples import TRAIN, VALIDATION
from drjax.data.images import Images
from drjax.data.sets.opening import GENERATED_SITES
from drjax.errors import UserError
from drjax.fundus.pipeline import Preprocessing
from drjax.inference.saved_model import SHIPPED, ImageSet, SavedModel, read_model
from drjax.model.grader import Variables, branch_name, init_grader
from drjax.model.weights import load_backbone
from drjax.runs.config import architecture_of, views_of
from drjax.runs.data import histogram_reference


def starting_model(config: ConfigDict) -> SavedModel | None:
    """The saved model that `model.weights` names, if it names one."""
    source, *others = config.model.weights
    folder = SHIPPED if source == "shipped" else Path(source).expanduser()
    if source in ("imagenet", "random") or not folder.is_dir():
        if config.model.new_head:
            raise UserError(
                "`config.model.new_head` would have no effect: it needs a saved model in "
                f"`config.model.weights`, and {source} is not one."
            )
        return None
    if set(others) - {source}:
        raise UserError(
            f"`config.model.weights` names the model {source}, which gives every backbone its "
            "weights. Name nothing beside it."
        )
    model = read_model(folder)
    _check_fit(config, model, source)
    return model


def _check_fit(config: ConfigDict, model: SavedModel, source: str) -> None:
    ours, theirs = architecture_of(config), model.architecture
    if ours.backbones != theirs.backbones:
        raise UserError(
            f"The model {source} does not fit this config. Its backbones need "
            f"`config.model.backbones={','.join(theirs.backbones)}`."
        )
    matches = config.preprocessing.histogram != "none"
    tasks = theirs.tasks if set(ours.tasks) <= set(theirs.tasks) else ours.tasks
    pairs = {
        "network": (dataclasses.replace(ours, flips=theirs.flips, tasks=tasks), theirs),
        "views": (views_of(config), model.preprocessing.views),
        "histogram matching": (matches, model.preprocessing.reference is not None),
    }
    for what, (here, there) in pairs.items():
        if here != there and not config.model.new_head:
            raise UserError(
                f"The model {source} does not fit this config. It has {what} = {there}, and the "
                f"config has {here}. Use the config that trained it, {model.origin['name']}, or "
                "take only its backbones with `config.model.new_head=true`."
            )


def first_variables(config: ConfigDict, start: SavedModel | None, key: PRNGKeyArray) -> Variables:
    architecture, weights, backbones = architecture_of(config), tuple(config.model.weights), None
    if start and not config.model.new_head:
        return _with_tasks(start.variables, config.tasks.names)
    if start:
        backbones = [
            {
                collection: tree.get(branch_name(i), {})
                for collection, tree in start.variables.items()
            }
            for i in range(len(architecture.backbones))
        ]
    elif set(weights) != {"random"}:
        sources = weights * len(architecture.backbones) if len(weights) == 1 else weights
        backbones = list(map(load_backbone, architecture.backbones, sources))
    return jax.jit(functools.partial(init_grader, architecture))(key, backbones)


def _with_tasks(variables: Variables, tasks: Sequence[str]) -> Variables:
    """A head that is not trained with its features would go wrong unseen, so it is dropped."""
    params = dict(variables["params"])
    heads = params.pop("tasks", {})
    kept = {"tasks": {task: heads[task] for task in tasks}} if tasks else {}
    return variables | {"params": params | kept}


def untrained_model(
    config: ConfigDict,
    images: Images,
    start: SavedModel | None,
    variables: Variables,
    *,
    name: str,
    seed: int,
) -> SavedModel:
    """The run's model at epoch 0. It remembers the images of the model that it starts from."""
    training, validation = images.usable(TRAIN), images.usable(VALIDATION)
    if start and not config.model.new_head:
        reference = start.preprocessing.reference
    else:
        reference = histogram_reference(config.preprocessing.histogram, training.crops)
    sites = {example.site_name for example in training.examples + validation.examples}
    trained_on, tuned_on = ImageSet.of(training.crops), ImageSet.of(validation.crops)
    if start:
        sites |= set(start.origin["sites"])
        trained_on, tuned_on = trained_on.joined(start.trained_on), tuned_on.joined(start.tuned_on)
    origin = {
        "name": name,
        "seed": seed,
        "epoch": 0,
        "sites": sorted(sites),
        "synthetic": any(example.dataset in GENERATED_SITES for example in images.examples),
    }
    if start and start.origin.get("unnamed_site"):
        origin["unnamed_site"] = True
    preprocessing = Preprocessing(views_of(config), reference)
    return SavedModel(
        architecture_of(config), preprocessing, variables, trained_on, tuned_on, origin
    )
