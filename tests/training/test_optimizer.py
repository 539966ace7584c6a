import numpy as np
import pytest

from drjax.training.optimizer import make_optimizer

PARAMS = {"kernel": np.ones((1, 1), np.float32), "bias": np.ones(1, np.float32)}


def updates(optimizer, gradient, steps):
    """Under a constant gradient Adam moves by its learning rate."""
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
    moves = updates(make_optimizer(1.0, 5, schedule, warmup, 0), gradient=3, steps=5)
    assert [move["bias"] for move in moves] == pytest.approx(rates, abs=1e-4)


def test_decay_shrinks_kernels_alone():
    (move,) = updates(make_optimizer(0.1, 5, "constant", 0, 0.05), gradient=0, steps=1)
    assert move == pytest.approx({"kernel": 0.005, "bias": 0})
