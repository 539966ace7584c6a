"""How the tuned layers steer the loops that XLA makes for a CPU."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Rows = Float[Array, "channels height width*batch"]

# Ends a fused loop here. Left alone, XLA recomputes a convolution's input for each of its k² taps,
# and fuses reshapes into loops, whose index arithmetic then keeps them scalar.
barrier = lax.optimization_barrier


def per_channel(values: Float[Array, " channels"]) -> Float[Array, "channels 1 1"]:
    return lax.expand_dims(values, (1, 2))


def channel_sums(maps: Sequence[Rows]) -> list[Float[Array, " channels"]]:
    """Sums several maps in one pass. As separate sums, each map would be written out first."""
    zeros = [jnp.float32(0)] * len(maps)
    return lax.reduce(list(maps), zeros, lambda a, b: list(map(lax.add, a, b)), (1, 2))


def compiler_options() -> dict[str, Any]:
    """Options for compiling one function that holds a backbone. Nothing else is affected."""
    if jax.default_backend() != "cpu":
        return {}
    return {
        # A sum vectorises only if it may be reordered. NaN and infinity keep their meaning.
        "xla_cpu_enable_fast_math": True,
        "xla_cpu_fast_math_honor_nans": True,
        "xla_cpu_fast_math_honor_infs": True,
        "xla_cpu_fast_math_honor_division": True,
        "xla_cpu_fast_math_honor_functions": True,
        "xla_cpu_prefer_vector_width": 512,
        # Depth first: a map is used while it is still in the cache.
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
        # JAX 0.10 would drop the barriers before it fuses loops.
        "xla_disable_hlo_passes": "cse_barrier_expander",
    }
