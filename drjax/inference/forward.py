"""The pure forward pass, from views to answers. Every engine runs or translates this function."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from drjax.data.examples import NO_GRADE
from drjax.inference.outputs import Inferred, TaskAnswers, calibrated
from drjax.model.grader import Architecture, Compute, Variables, Views, apply_averaged
from drjax.model.heads import Head, Logits
from drjax.stats.calibration import Calibration, falling
from drjax.stats.decisions import decide


def infer(
    architecture: Architecture,
    compute: Compute,
    variables: Variables,
    views: Views,
    calibration: Calibration | None = None,
) -> Inferred:
    # A GPU would otherwise multiply in TF32, which moves a probability by more than 1e-3.
    with jax.default_matmul_precision("float32"):
        outputs = apply_averaged(architecture, variables, views, compute)
    head, logits = architecture.find_head(), outputs.logits
    decision = decide(head.ranks(logits), head.grade(logits))
    if decision.grade is None:
        decision = decision._replace(grade=jnp.full(decision.referable.shape, NO_GRADE, jnp.int32))
    inferred = Inferred(
        logits=logits,
        **decision._asdict(),
        tasks={},
        task_logits={},
        gate=None if outputs.gate is None else outputs.gate.mean(axis=-1),
        features=outputs.features,
    )
    return inferred if calibration is None else calibrated(inferred, calibration)


def _answers(head: Head, logits: Logits) -> TaskAnswers:
    return TaskAnswers(head.grade(logits), falling(head.ranks(logits))[..., 0])


# Until their callers use `Model`.
def compile_inference(architecture: Architecture, compute: Compute, features: bool = False) -> Any:
    from drjax.inference.engines.jax_engine import compile_pass

    return compile_pass(infer, architecture, compute)


def infer_all(inference: Any, variables: Variables, batches: Any, count: int) -> Inferred:
    results = [jax.device_get(inference(variables, batch["views"])) for batch in batches]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def with_ranks(inferred: Inferred, ranks: Any, where: Any) -> Inferred:
    new = decide(ranks.astype(np.float32), (ranks > 0.5).sum(axis=1))._asdict()
    del new["referable"]
    return inferred._replace(
        **{k: np.where(where, v.T, getattr(inferred, k).T).T for k, v in new.items()}
    )
