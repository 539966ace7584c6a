"""Validates a run's weights after each epoch."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np
from ml_collections import ConfigDict

from drjax.data.images import Images
from drjax.grades import REFERABLE_GRADE
from drjax.inference.model import Model
from drjax.model.grader import Variables
from drjax.runs.data import main_labels
from drjax.training.recipe import MAIN_TASK, Recipe
from drjax.training.validation import TaskOutputs, Validation, task_metrics


def validator(
    config: ConfigDict, recipe: Recipe, model: Model, images: Images
) -> Callable[[Variables], Validation]:
    """A function that scores weights for `model` on the images. Every host must call it."""
    # Test-time augmentation after every epoch would take a third of a run's time.
    unflipped = dataclasses.replace(recipe.architecture, flips=1)
    labels, sites = main_labels(config, images), [e.site_name for e in images.examples]
    loss = jax.jit(recipe.task_loss, static_argnums=0)

    def validate(variables: Variables) -> Validation:
        saved = dataclasses.replace(model.saved, architecture=unflipped, variables=variables)
        inferred = model.with_saved(saved).infer_crops(images.crops, progress=False)
        answers, lowest_positive = inferred.grade, REFERABLE_GRADE
        if unflipped.is_binary:
            answers, lowest_positive = inferred.referable.astype(np.int32), 1
        main = TaskOutputs(labels, answers, inferred.logits, inferred.p_referable, lowest_positive)
        outputs = {MAIN_TASK: main} | {
            task: TaskOutputs(images.task_labels(task), answer, inferred.task_logits[task], p, 1)
            for task, (answer, p) in inferred.tasks.items()
        }
        metrics = task_metrics(outputs, sites, loss)
        return Validation(outputs, metrics, inferred.gate, lambda row: images.crops[row].image)

    return validate
