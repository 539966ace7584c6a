import numpy as np
import pytest

from drjax.training.config import OptimizerConfig
from drjax.training.optimizer import make_optimizer, make_schedule

PARAMS = {"kernel": np.ones((1, 1), np.float32), "bias": np.ones(1, np.float32)}


def updates(config, rate, gradient, steps):
    """Under a constant gradient Adam moves by its learning rate."""
    optimizer = make_optimizer(config, make_schedule(config, rate, steps))
    state, grads = optimizer.init(PARAMS), {k: gradient * v for k, v in PARAMS.items()}
    for _ in range(steps):
        update, state = optimizer.update(grads, state, PARAMS)
        yield {name: -value.item() for name, value in update.items()}


@pytest.mark.parametrize(
    ("schedule", "warmup", "rates"),
    [
        ("constant", 0, [1, 1, 1, 1, 1]),
        ("constant", 0.4, [0, 0.5, 1, 1, 1]),
        ("cosine", 0.4, [0, 0.5, 1, 0.75, 0.25]),
        ("cosine", 0, [1, 0.9045, 0.6545, 0.3455, 0.0955]),
        ("cosine", 1, [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_the_rate_at_each_step(schedule, warmup, rates):
    moves = updates(OptimizerConfig(schedule, warmup), 1.0, gradient=3, steps=5)
    assert [move["bias"] for move in moves] == pytest.approx(rates, abs=1e-4)


def test_decay_shrinks_kernels_alone():
    (move,) = updates(OptimizerConfig(weight_decay=0.05), 0.1, gradient=0, steps=1)
    assert move == pytest.approx({"kernel": 0.005, "bias": 0})
