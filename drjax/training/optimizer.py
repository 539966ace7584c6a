"""Adam, with weight decay and a schedule where they are asked for."""

import jax
import optax

SCHEDULES = ("constant", "cosine")


def make_optimizer(
    learning_rate: float, steps: int, schedule: str, warmup: float, weight_decay: float
) -> optax.GradientTransformation:
    """The rate rises from 0 over the `warmup` share of the steps, then stays or falls to 0."""
    rising = min(round(warmup * steps), steps - 1)
    rate: optax.ScalarOrSchedule = learning_rate
    if schedule == "cosine":
        rate = optax.warmup_cosine_decay_schedule(0, learning_rate, rising, steps)
    elif rising:
        rate = optax.linear_schedule(0, learning_rate, rising)
    if not weight_decay:
        return optax.adam(rate)
    return optax.adamw(
        rate,
        weight_decay=weight_decay,
        mask=lambda params: jax.tree.map(lambda p: p.ndim > 1, params),  # not biases or scales
    )
