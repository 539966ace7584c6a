"""How the layers steer the loops that XLA makes."""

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


def channel_sums(maps: Sequence[Array], axis: int = 0) -> list[Float[Array, " channels"]]:
    """Sums several maps in one pass. As separate sums, each map would be written out first."""
    zeros = [jnp.float32(0)] * len(maps)
    summed = [other for other in range(maps[0].ndim) if other != axis]
    return lax.reduce(list(maps), zeros, lambda a, b: list(map(lax.add, a, b)), summed)


def compiler_options() -> dict[str, Any]:
    """Options for compiling one function that holds a backbone. Nothing else is affected.

    Returns:
        XLA's options for the default device. On a CPU they make the function several times
        faster, and on a GPU they make it compile several times faster.

    Example:
        >>> compiled = jax.jit(jnp.sum, compiler_options=compiler_options())
    """
    if jax.default_backend() == "gpu":
        # XLA would tune a Triton kernel for each 1×1 convolution, for minutes and to no gain.
        return {"xla_gpu_enable_triton_gemm": False}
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
