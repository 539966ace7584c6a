"""Adam, with weight decay and a schedule where they are asked for."""

import jax
import optax

from drjax.training.config import OptimizerConfig


def make_schedule(config: OptimizerConfig, peak: float, steps: int) -> optax.ScalarOrSchedule:
    """The rate rises from 0 over the warm-up, then stays or falls to 0.

    A constant rate is a plain number, because a schedule adds a counter to the checkpoints.
    """
    rising = min(round(config.warmup * steps), steps - 1)
    if config.schedule == "cosine":
        return optax.warmup_cosine_decay_schedule(0, peak, rising, steps)
    return optax.linear_schedule(0, peak, rising) if rising else peak


def make_optimizer(
    config: OptimizerConfig, schedule: optax.ScalarOrSchedule
) -> optax.GradientTransformation:
    """Clipping and layer-wise rates need no state, and are the step's work."""
    if not config.weight_decay:
        return optax.adam(schedule)
    return optax.adamw(
        schedule,
        weight_decay=config.weight_decay,
        mask=lambda params: jax.tree.map(lambda p: p.ndim > 1, params),  # not biases or scales
    )
