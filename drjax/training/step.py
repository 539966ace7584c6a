"""One step of training, as a pure function of a device's share of the batch."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from drjax.grades import NUM_GRADES
from drjax.model.dense import Params
from drjax.model.grader import Architecture, Compute, Variables, apply_grader
from drjax.runtime.devices import AXIS

Batch = Mapping[str, Any]  # "views", "label", and from the loop "request"


@dataclasses.dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    compute: Compute
    optimizer: optax.GradientTransformation
    average_steps: float = 0  # about how many recent steps the kept weights average; 0 for none


class TrainState(NamedTuple):
    step: Int[Array, ""]
    key: UInt32[Array, "2"]
    variables: Variables
    optimizer: optax.OptState
    average: Variables | None = None

    @property
    def eval_variables(self) -> Variables:
        """What is validated and saved as the model."""
        return self.variables if self.average is None else self.average


class Summary(NamedTuple):
    """The little that the host wants to know of a step, over the whole batch."""

    loss: Float[Array, ""]
    confusion: Int[Array, "5 5"]  # label by grade
    request: Int[Array, ""]  # the most urgent of the hosts' requests, so that all act as one


def init_state(recipe: Recipe, variables: Variables, key: PRNGKeyArray) -> TrainState:
    optimizer = jax.jit(recipe.optimizer.init)(variables["params"])
    average = variables if recipe.average_steps else None
    return TrainState(jnp.int32(0), jax.random.key_data(key), variables, optimizer, average)


def gradients(
    recipe: Recipe, variables: Variables, batch: Batch, key: PRNGKeyArray
) -> tuple[Params, Params, Float[Array, ""], Int[Array, "5 5"]]:
    """The whole batch's gradients, new BatchNorm statistics, loss and confusion matrix.

    Runs under a map over `AXIS`. Its result does not depend on the number of devices.
    """
    head, rows = recipe.architecture.find_head(), len(batch["label"])
    positions = jax.lax.axis_index(AXIS) * rows + np.arange(rows)
    dropout_keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, positions)
    labels = jax.lax.all_gather(batch["label"], AXIS, tiled=True)

    def loss_of(params: Params) -> tuple[Float[Array, ""], tuple]:
        outputs, batch_stats = apply_grader(
            recipe.architecture,
            variables | {"params": params},
            batch["views"],
            recipe.compute,
            dropout_keys=dropout_keys,
            axis_name=AXIS if jax.lax.axis_size(AXIS) > 1 else None,
        )
        # Gathered, because a loss need not be a mean over examples: CORN's is not.
        logits = jax.lax.all_gather(outputs.logits, AXIS, tiled=True)
        return head.loss(logits, labels), (logits, batch_stats)

    (loss, (logits, batch_stats)), grads = jax.value_and_grad(loss_of, has_aux=True)(
        variables["params"]
    )
    confusion = jnp.zeros((NUM_GRADES, NUM_GRADES), int).at[labels, head.grade(logits)].add(1)
    return jax.lax.pmean(grads, AXIS), batch_stats, loss, confusion


def train_step(recipe: Recipe, state: TrainState, batch: Batch) -> tuple[TrainState, Summary]:
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    grads, batch_stats, loss, confusion = gradients(recipe, state.variables, batch, key)
    params = state.variables["params"]
    updates, optimizer = recipe.optimizer.update(grads, state.optimizer, params)
    variables = {"params": optax.apply_updates(params, updates), "batch_stats": batch_stats}
    request = jax.lax.pmax(batch["request"].max(), AXIS)
    average = state.average
    if average is not None:
        # Early on it looks back a tenth of the way, or it would hold on to the untrained head.
        span = jnp.clip(state.step / 10, 1, max(recipe.average_steps, 1))
        average = optax.incremental_update(variables, average, 1 / span)
    summary = Summary(loss, confusion, request)
    return TrainState(state.step + 1, state.key, variables, optimizer, average), summary
