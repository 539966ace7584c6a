"""The pure forward pass, from views to answers. Every engine runs or translates this function."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from drjax.data.examples import NO_GRADE
from drjax.inference.outputs import Inferred, TaskAnswers, calibrated
from drjax.inference.saved_model import SavedModel
from drjax.inference.trees import flatten
from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import Variables, Views, apply_averaged, checked_views
from drjax.model.heads import Head, Logits
from drjax.model.saliency import apply_explained
from drjax.stats.calibration import Calibration, falling
from drjax.stats.decisions import decide


def infer(
    architecture: Architecture,
    compute: Compute,
    variables: Variables,
    views: Views,
    calibration: Calibration | None = None,
    *,
    stages: bool = False,
    evidence: bool = False,
) -> Inferred:
    # A GPU would otherwise multiply in TF32, which moves a probability by more than 1e-3.
    with jax.default_matmul_precision("float32"):
        apply = apply_explained if evidence else apply_averaged
        outputs = apply(architecture, variables, views, compute, stages)
    head, logits = architecture.find_head(), outputs.logits
    decision = decide(head.ranks(logits), head.grade(logits))
    if decision.grade is None:
        decision = decision._replace(grade=jnp.full(decision.referable.shape, NO_GRADE, jnp.int32))
    inferred = Inferred(
        logits=logits,
        **decision._asdict(),
        tasks={
            task: _answers(head, outputs.task_logits[task])
            for task, head in architecture.find_task_heads().items()
        },
        task_logits=outputs.task_logits,
        gate=None if outputs.gate is None else outputs.gate.mean(axis=-1),
        features=outputs.features,
        stages=outputs.stages or None,
        evidence=outputs.evidence or None,
    )
    return inferred if calibration is None else calibrated(inferred, calibration)


def pure_function(saved: SavedModel, layout: str) -> Callable[[Variables, Views, bool], Inferred]:
    """`infer` for one model, on any batch axes, and with a user's arguments checked."""

    @functools.partial(jax.jit, static_argnums=2)
    def compiled(variables: Variables, views: Views, stages: bool) -> Inferred:
        batch, rows = views[0].shape[:-3], [view.reshape(-1, *view.shape[-3:]) for view in views]
        model = saved.architecture, Compute(layout), variables
        inferred = infer(*model, rows, saved.calibration, stages=stages)
        return jax.tree.map(lambda column: column.reshape(batch + column.shape[1:]), inferred)

    def apply(variables: Variables, views: Views, stages: bool) -> Inferred:
        _check_variables(variables, saved.variables)
        return compiled(variables, _checked_views(views, saved), stages)

    return apply


def _check_variables(variables: Variables, own: Variables) -> None:
    given, wanted = ({k: np.shape(x) for k, x in flatten(v).items()} for v in (variables, own))
    for name in sorted(wanted) + sorted(given):
        if given.get(name) != wanted.get(name):
            raise ValueError(
                "`variables` must have the structure and shapes of `model.variables`, where "
                f"{name} is {wanted.get(name, 'absent')}. Here it is {given.get(name, 'absent')}."
            )


def _checked_views(views: Views, saved: SavedModel) -> Views:
    """A view of another size would run without a word, and give other grades."""
    wanted = [(side, side, 3) for _, side in saved.preprocessing.views]
    arrays = isinstance(views, tuple | list) and all(hasattr(view, "shape") for view in views)
    shapes = [view.shape for view in views] if arrays else []
    batches = {shape[:-3] for shape in shapes}
    if [shape[-3:] for shape in shapes] != wanted or len(batches) != 1 or 0 in shapes[0]:
        raise ValueError(
            "`views` must be a tuple as `preprocess` makes it, whose arrays share their batch axes "
            f"and end in the shapes {wanted}. It is {shapes or type(views).__name__}."
        )
    # Here, since the pixels' range cannot raise an error once they are traced.
    rows = checked_views(saved.architecture, [x.reshape(-1, *x.shape[-3:]) for x in views])
    return [view.reshape(shape) for view, shape in zip(rows, shapes, strict=True)]


def _answers(head: Head, logits: Logits) -> TaskAnswers:
    return TaskAnswers(head.grade(logits), falling(head.ranks(logits))[..., 0])
