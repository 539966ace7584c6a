import collections
import dataclasses
import shutil

import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

from drjax.errors import UserError
from drjax.training.checkpoints import Checkpoints
from drjax.training.config import ValidationConfig
from drjax.training.packing import pack
from drjax.training.progress import Plan, Progress
from drjax.training.step import TrainState

PLAN = Plan(epochs=9, steps_per_epoch=10, batch_size=8)


def state_of(value):
    variables = {"params": {"w": np.full(3, value, np.float32)}}
    return TrainState(np.int32(0), np.zeros(2, np.uint32), variables, ())


def history_of(*kappas):
    return [{"epoch": n, "step": 10 * n, "validation_qwk": k} for n, k in enumerate(kappas, 1)]


def test_the_best_epoch_is_the_first_highest_and_never_an_undefined_one():
    assert PLAN.best_epoch(history_of(None, -0.2, 0.0, 0.0, None))["step"] == 30
    assert PLAN.best_epoch(history_of(None, None))["step"] == 10


@pytest.mark.parametrize(
    ("metric", "epoch"), [("qwk", 1), ("site_qwk", 2), ("site_auc", 3), ("last", 4)]
)
def test_each_metric_picks_its_own_epoch(metric, epoch):
    history = history_of(0.9, 0.8, 0.7, 0.6)
    for row, kappa, auc in zip(history, (0.1, 0.5, 0.2, 0.3), (0.7, None, 0.9, 0.8), strict=True):
        row |= {"validation_site_qwk": kappa, "validation_site_auc": auc}
    plan = dataclasses.replace(PLAN, validation=ValidationConfig(metric))
    assert plan.best_epoch(history)["epoch"] == epoch


@pytest.mark.parametrize(("patience", "epochs"), [(0, 9), (1, 2), (2, 5), (3, 9)])
def test_training_ends_when_patience_does(patience, epochs):
    history = history_of(0.5, 0.4, 0.6, 0.6, 0.1, 0.7, 0.1, 0.1, 0.8)
    plan = dataclasses.replace(PLAN, validation=ValidationConfig(patience=patience))
    assert next(n for n in range(10) if plan.is_over(history[:n])) == epochs


def test_a_packed_state_is_saved_plain_under_the_released_names(tmp_path):
    plain = state_of(1)._replace(ema=state_of(2).variables)
    packed = plain._replace(variables=pack(plain.variables), ema=pack(plain.ema))
    with Checkpoints(tmp_path, PLAN) as checkpoints:
        checkpoints.save(packed, Progress(1))
        state, _ = checkpoints.restore(1, like=plain._replace(ema=state_of(0).variables))
    assert state.eval_variables["params"]["w"].tolist() == [2] * 3
    assert "('average', 'params', 'w')" in (tmp_path / "1/state/_METADATA").read_text()


def test_the_latest_and_the_best_are_kept_across_restarts(tmp_path):
    kappas = (0.5, 0.8, None, 0.7)
    for ended in range(5):
        with Checkpoints(tmp_path, PLAN) as checkpoints:
            for step in (10 * ended + 5, 10 * ended + 10):
                checkpoints.save(state_of(step), Progress(step, history_of(*kappas[:ended])))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["20", "50"]
    with Checkpoints(tmp_path, PLAN) as checkpoints:
        state, progress = checkpoints.restore(20, like=state_of(0))
    assert state.variables["params"]["w"].tolist() == [20] * 3
    assert progress == Progress(20, history_of(0.5))


def test_weights_that_are_not_finite_never_replace_a_checkpoint(tmp_path):
    with Checkpoints(tmp_path, PLAN) as checkpoints:
        checkpoints.save(state_of(1), Progress(1))
        with pytest.raises(UserError, match="not finite after step 2"):
            checkpoints.save(state_of(np.nan), Progress(2))
        assert checkpoints.latest_or(state_of(0))[1].step == 1


def test_a_damaged_checkpoint_is_named(tmp_path):
    with Checkpoints(tmp_path, PLAN) as checkpoints:
        checkpoints.save(state_of(1), Progress(1))
    shutil.rmtree(tmp_path / "1" / "state")
    with Checkpoints(tmp_path, PLAN) as checkpoints, pytest.raises(UserError, match="1 is damaged"):
        checkpoints.restore(1, like=state_of(0))


def test_a_checkpoint_from_before_weight_averaging_resumes(tmp_path):
    released = collections.namedtuple("TrainState", "step key variables optimizer")

    def with_adam(value):
        state = state_of(value)
        return state._replace(optimizer=optax.adam(1.0).init(state.variables["params"]))

    with ocp.CheckpointManager(tmp_path) as manager:
        state, progress = released(*with_adam(7)[:4]), dataclasses.asdict(Progress(3))
        items = {"state": ocp.args.StandardSave(state), "progress": ocp.args.JsonSave(progress)}
        manager.save(3, args=ocp.args.Composite(**items))
    with Checkpoints(tmp_path, PLAN) as checkpoints:
        state, progress = checkpoints.restore(3, like=with_adam(0))
    assert (state.eval_variables["params"]["w"].tolist(), progress.step) == ([7] * 3, 3)
    assert state.optimizer[0].mu["w"].tolist() == [0] * 3
