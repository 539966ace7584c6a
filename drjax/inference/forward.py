"""Runs a model without training it. Validation, evaluation and prediction all come through here."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from drjax.grades import REFERABLE_GRADE
from drjax.model.grader import Architecture, Compute, Variables, Views, apply_averaged
from drjax.model.heads import grade_probabilities
from drjax.runtime.devices import AXIS, Pmapped, to_host
from drjax.stats.calibration import REFERRAL_RANK, Calibration, Ranks, calibrate_ranks, median_grade


class Inferred(NamedTuple):
    logits: Float[Array | np.ndarray, "n logits"]
    ranks: Float[Array | np.ndarray, "n 4"]  # P(grade > k) as the head gives it, unsorted
    grade: Int[Array | np.ndarray, " n"]
    referable: Bool[Array | np.ndarray, " n"]
    p_grade: Float[Array | np.ndarray, "n 5"]
    gate: Float[Array | np.ndarray, " n"] | None  # the mean share taken from the first branch
    features: Float[Array | np.ndarray, "n features"] | None  # what the head saw, if asked for

    @property
    def p_referable(self) -> Float[np.ndarray, " n"]:
        return np.sort(self.ranks, axis=1)[:, -REFERABLE_GRADE]


def infer(
    architecture: Architecture, compute: Compute, variables: Variables, views: Views
) -> Inferred:
    outputs = apply_averaged(architecture, variables, views, compute)
    head, logits = architecture.find_head(), outputs.logits
    ranks, grade = head.ranks(logits), head.grade(logits)
    gate = None if outputs.gate is None else outputs.gate.mean(axis=-1)
    p_grade = grade_probabilities(ranks)
    return Inferred(logits, ranks, grade, grade >= REFERABLE_GRADE, p_grade, gate, outputs.features)


def compile_inference(
    architecture: Architecture, compute: Compute, features: bool = False
) -> Pmapped:
    """A function of replicated variables and this host's views, with every host's results."""

    def on_device(variables: Variables, views: Views) -> Inferred:
        inferred = infer(architecture, compute, variables, views)
        kept = inferred if features else inferred._replace(features=None)
        return jax.lax.all_gather(kept, AXIS, tiled=True)

    return Pmapped(on_device)


def infer_all(
    inference: Pmapped, variables: Variables, batches: Iterable[Mapping[str, Views]], count: int
) -> Inferred:
    """The results for the first `count` rows of the batches. The rest is padding."""
    results: list[Inferred] = []
    for batch in batches:
        started = inference(variables, batch["views"])
        results[-1:] = [*to_host(results[-1:]), started]  # waits for the batch before this one
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def calibrated(inferred: Inferred, calibration: Calibration | None) -> Inferred:
    if calibration is None or calibration == Calibration():
        return inferred
    ranks = calibrate_ranks(calibration, np.asarray(inferred.ranks))
    moved = calibration != Calibration(threshold=calibration.threshold)
    referable = ranks[:, REFERRAL_RANK] >= calibration.threshold
    return with_ranks(inferred, ranks, np.full(len(ranks), moved))._replace(referable=referable)


def with_ranks(inferred: Inferred, ranks: Ranks, where: Bool[np.ndarray, " n"]) -> Inferred:
    """Grades some rows from new, falling ranks. The others keep the head's own way to grade."""
    p_grade = abs(np.diff(ranks, prepend=1, append=0))
    return inferred._replace(
        ranks=np.where(where[:, None], ranks.astype(np.float32), inferred.ranks),
        grade=np.where(where, median_grade(ranks), inferred.grade),
        p_grade=np.where(where[:, None], p_grade.astype(np.float32), inferred.p_grade),
    )
