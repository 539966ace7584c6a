"""Runs a model without training it. Validation, evaluation and prediction all come through here."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from drjax.grades import REFERABLE_GRADE
from drjax.model.grader import Architecture, Compute, Variables, Views, apply_grader
from drjax.model.heads import grade_probabilities
from drjax.training.devices import AXIS, OverDevices, to_host
from drjax.training.step import Batch


class Inferred(NamedTuple):
    logits: Float[Array | np.ndarray, "n logits"]
    ranks: Float[Array | np.ndarray, "n 4"]  # P(grade > k) as the head gives it, unsorted
    grade: Int[Array | np.ndarray, " n"]
    referable: Bool[Array | np.ndarray, " n"]
    p_grade: Float[Array | np.ndarray, "n 5"]
    gate: Float[Array | np.ndarray, " n"] | None  # the mean share taken from the first branch


def infer(
    architecture: Architecture, compute: Compute, variables: Variables, views: Views
) -> Inferred:
    outputs, _ = apply_grader(architecture, variables, views, compute)
    head, logits = architecture.find_head(), outputs.logits
    ranks, grade = head.ranks(logits), head.grade(logits)
    gate = None if outputs.gate is None else outputs.gate.mean(axis=-1)
    return Inferred(
        logits, ranks, grade, grade >= REFERABLE_GRADE, grade_probabilities(ranks), gate
    )


def compile_inference(architecture: Architecture, compute: Compute) -> OverDevices:
    """A function of replicated variables and this host's views, with every host's results."""
    on_device = functools.partial(infer, architecture, compute)
    return OverDevices(lambda *inputs: jax.lax.all_gather(on_device(*inputs), AXIS, tiled=True))


def infer_all(
    inference: OverDevices, variables: Variables, batches: Iterable[Batch], count: int
) -> Inferred:
    """The results for the first `count` rows of the batches. The rest is padding."""
    results: list[Inferred] = []
    for batch in batches:
        started = inference(variables, batch["views"])
        results[-1:] = [*to_host(results[-1:]), started]  # waits for the batch before this one
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
