"""One step of training, as a pure function of a device's share of the batch."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree, UInt32

from drjax.grades import NUM_GRADES
from drjax.model.dense import Params
from drjax.model.grader import Variables, apply_grader, layer_depths
from drjax.runtime.devices import AXIS
from drjax.training.packing import Packed, pack, pack_like, unpack
from drjax.training.recipe import MAIN_TASK, Recipe

Batch = Mapping[str, Any]


class TrainState(NamedTuple):
    step: Int[Array, ""]
    key: UInt32[Array, "2"]
    variables: Variables
    optimizer: optax.OptState
    ema: Variables | None = None

    @property
    def eval_variables(self) -> Variables:
        """What is validated and saved as the model."""
        return self.variables if self.ema is None else self.ema


class StepMetrics(NamedTuple):
    """The little that the host wants to know of a step, over the whole batch."""

    loss: Float[Array, ""]  # the tasks' weighted sum
    task_losses: dict[str, Float[Array, ""]]  # of the further tasks
    confusion: Int[Array, "5 5"]  # label by grade
    gradient_norm: Float[Array, ""] | None = None  # before clipping
    request: Int[Array, ""] | None = None  # the most urgent of the hosts', so that all act as one


def init_state(recipe: Recipe, variables: Variables, key: PRNGKeyArray) -> TrainState:
    optimizer = jax.jit(recipe.optimizer.init)(variables["params"])
    ema = variables if recipe.ema_steps else None
    return TrainState(jnp.int32(0), jax.random.key_data(key), variables, optimizer, ema)


def pack_state(recipe: Recipe, state: TrainState) -> TrainState:
    """The same state in a few buffers. `train_step` takes either form, and `unpack` undoes it."""
    depths = layer_depths(recipe.architecture, state.variables["params"])
    structure: Any = jax.tree.structure(depths)

    def is_like_params(node: PyTree) -> bool:
        return jax.tree.structure(node) == structure

    def packed(variables: Variables) -> Any:
        params, batch_stats = variables["params"], variables["batch_stats"]
        return {"params": pack(params, depths), "batch_stats": pack(batch_stats)}

    optimizer = jax.tree.map(
        lambda node: pack(node, depths) if is_like_params(node) else node,
        state.optimizer,
        is_leaf=is_like_params,
    )
    ema = state.ema and packed(state.ema)
    return state._replace(variables=packed(state.variables), optimizer=optimizer, ema=ema)


def train_step(recipe: Recipe, state: TrainState, batch: Batch) -> tuple[TrainState, StepMetrics]:
    """One step of the optimiser. It runs under a map over the axis `AXIS`, such as `pmap`.

    Args:
        recipe: The network, its losses and its optimiser.
        state: From `init_state`, or from the step before.
        batch: This device's rows. "views" has a uint8 `[rows, size, size, 3]` for each backbone,
            and "label" has integers. With further tasks, "task_labels" has theirs by name, and any
            label may be -1 for none. "logit_offsets" `[rows, 2]`, if given, are added to the first
            two logits in the loss.

    Returns:
        The next state, and the whole batch's metrics. Neither depends on the number of devices.
    """
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    params = state.variables["params"]
    grads, batch_stats, metrics = gradients(recipe, unpack(state.variables), batch, key)
    grads = pack_like(params, grads)
    norm = optax.tree.norm(grads)
    if recipe.clip_norm:
        grads = optax.tree.scale(recipe.clip_norm / jnp.maximum(norm, recipe.clip_norm), grads)
    updates, optimizer = recipe.optimizer.update(grads, state.optimizer, params)
    variables = {
        "params": jax.tree.map(_moved, params, updates, _learning_rate_factors(recipe, params)),
        "batch_stats": pack_like(state.variables["batch_stats"], batch_stats),
    }
    ema = state.ema
    if ema is not None:
        # Early on it looks back a tenth of the way, or it would hold on to the untrained head.
        span = jnp.clip(state.step / 10, 1, max(recipe.ema_steps, 1))
        ema = optax.incremental_update(variables, ema, 1 / span)
    request = jax.lax.pmax(batch["request"].max(), AXIS) if "request" in batch else None
    metrics = metrics._replace(gradient_norm=norm, request=request)
    return TrainState(state.step + 1, state.key, variables, optimizer, ema), metrics


def gradients(
    recipe: Recipe, variables: Variables, batch: Batch, key: PRNGKeyArray
) -> tuple[Params, Params, StepMetrics]:
    """The whole batch's gradients, BatchNorm statistics and metrics, under a map over `AXIS`."""
    params, parts, rows = variables["params"], recipe.accumulation_steps, len(batch["label"])
    positions = jax.lax.axis_index(AXIS) * rows + np.arange(rows)
    batch = {**batch, "key": jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, positions)}
    gradient_of = jax.grad(functools.partial(_loss, recipe), has_aux=True)
    if parts == 1:
        grads, (batch_stats, metrics) = gradient_of(params, variables["batch_stats"], batch)
        return jax.lax.pmean(grads, AXIS), batch_stats, metrics

    def add_part(carry: tuple[Params, Params], part: Batch) -> tuple[tuple, StepMetrics]:
        grads, (batch_stats, metrics) = gradient_of(params, carry[1], part)
        return (optax.tree.add_scale(carry[0], 1 / parts, grads), batch_stats), metrics

    # Rows are dealt in turn, so that a part holds the same images on any number of devices.
    dealt = jax.tree.map(lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), batch)
    start = optax.tree.zeros_like(params), variables["batch_stats"]
    (grads, batch_stats), each = jax.lax.scan(add_part, start, dealt)
    loss, task_losses = jax.tree.map(jnp.mean, (each.loss, each.task_losses))
    metrics = StepMetrics(loss, task_losses, each.confusion.sum(0))
    return jax.lax.pmean(grads, AXIS), batch_stats, metrics


def _loss(
    recipe: Recipe, params: Params, batch_stats: Params, batch: Batch
) -> tuple[Float[Array, ""], tuple[Params, StepMetrics]]:
    outputs, batch_stats = apply_grader(
        recipe.architecture,
        {"params": params, "batch_stats": batch_stats},
        batch["views"],
        recipe.compute,
        dropout_keys=batch["key"],
        axis_name=AXIS if jax.lax.axis_size(AXIS) > 1 else None,
    )
    # Gathered, because neither CORN's loss nor a masked one is a mean over the devices' own.
    gathered = functools.partial(jax.lax.all_gather, axis_name=AXIS, tiled=True)
    logits, labels = gathered((outputs.logits, batch["label"]))
    grades = recipe.head.grade(logits)
    confusion = jnp.zeros((NUM_GRADES, NUM_GRADES), int).at[labels, grades].add(labels >= 0)
    if "logit_offsets" in batch:
        logits = logits.at[:, :2].add(gathered(batch["logit_offsets"]))
    task_losses = {
        task: recipe.task_loss(task, *gathered((task_logits, batch["task_labels"][task])))
        for task, task_logits in outputs.task_logits.items()
    }
    loss = recipe.task_loss(MAIN_TASK, logits, labels, masked=bool(task_losses))
    for task, task_loss in task_losses.items():
        loss += recipe.task_weights.get(task, 1) * task_loss
    return loss, (batch_stats, StepMetrics(loss, task_losses, confusion))


def _learning_rate_factors(recipe: Recipe, params: PyTree) -> PyTree:
    packed = isinstance(params, Packed)
    depths = params.depths if packed else layer_depths(recipe.architecture, params)
    return jax.tree.map(recipe.learning_rate_factor, depths)


def _moved(param: Array, update: Array, factor: float) -> Array:
    return param + (update if factor == 1 else factor * update) if factor else param
