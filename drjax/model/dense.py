"""A linear layer as a plain pytree."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

Params = dict[str, Any]


def init_matrix(key: PRNGKeyArray, inputs: int, outputs: int) -> Float[Array, "inputs outputs"]:
    bound = 1 / math.sqrt(inputs)  # PyTorch's default, as in the paper
    return jax.random.uniform(key, (inputs, outputs), minval=-bound, maxval=bound)


def init_dense(key: PRNGKeyArray, inputs: int, outputs: int) -> Params:
    return {"kernel": init_matrix(key, inputs, outputs), "bias": jnp.zeros(outputs)}


def dense(params: Params, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
    y = x @ params["kernel"]
    return y + jnp.broadcast_to(params["bias"], y.shape)
