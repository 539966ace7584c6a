import collections
import dataclasses
import shutil

import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

from drjax.errors import UserError
from drjax.training.checkpoints import Checkpoints, Progress, best_epoch
from drjax.training.step import TrainState


def state_of(value):
    variables = {"params": {"w": np.full(3, value, np.float32)}}
    return TrainState(np.int32(0), np.zeros(2, np.uint32), variables, ())


def history_of(*kappas):
    return [{"step": 10 * (i + 1), "validation_qwk": kappa} for i, kappa in enumerate(kappas)]


def test_the_best_epoch_is_the_first_highest_and_never_an_undefined_one():
    assert best_epoch(history_of(None, -0.2, 0.0, 0.0, None))["step"] == 30
    assert best_epoch(history_of(None, None))["step"] == 10


def test_the_latest_and_the_best_are_kept_across_restarts(tmp_path):
    kappas = (0.5, 0.8, None, 0.7)
    for ended in range(5):
        with Checkpoints(tmp_path) as checkpoints:
            for step in (10 * ended + 5, 10 * ended + 10):
                checkpoints.save(state_of(step), Progress(step, history_of(*kappas[:ended])))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["20", "50"]
    with Checkpoints(tmp_path) as checkpoints:
        state, progress = checkpoints.restore(20, like=state_of(0))
    assert state.variables["params"]["w"].tolist() == [20] * 3
    assert progress == Progress(20, history_of(0.5))


def test_weights_that_are_not_finite_never_replace_a_checkpoint(tmp_path):
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(state_of(1), Progress(1))
        with pytest.raises(FloatingPointError):
            checkpoints.save(state_of(np.nan), Progress(2))
        assert checkpoints.latest_step == 1


def test_a_damaged_checkpoint_is_named(tmp_path):
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(state_of(1), Progress(1))
    shutil.rmtree(tmp_path / "1" / "state")
    with Checkpoints(tmp_path) as checkpoints, pytest.raises(UserError, match="1 is damaged"):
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
    with Checkpoints(tmp_path) as checkpoints:
        state, progress = checkpoints.restore(3, like=with_adam(0))
    assert (state.eval_variables["params"]["w"].tolist(), progress.step) == ([7] * 3, 3)
    assert state.optimizer[0].mu["w"].tolist() == [0] * 3
