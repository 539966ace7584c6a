"""A run that is stopped, however rudely, ends as an unbroken one does."""

import csv
import signal

import numpy as np
import pytest
from processes import flags_of, freeze_when, launch, saved_steps

from drjax.cli.main import main
from drjax.runs.folder import RunFolder
from drjax.training.monitor import Monitor

STEPS_PER_EPOCH = 9
OFTEN = "--config.runtime.checkpoint_seconds=0"


def assert_same_results(folder, unbroken):
    tables = sorted(unbroken.glob("predictions/*.csv"))
    assert len(tables) == 2
    for path in [*tables, unbroken / "metrics.json", unbroken / "model" / "arrays.safetensors"]:
        assert (folder / path.relative_to(unbroken)).read_bytes() == path.read_bytes(), path.name
    ours, theirs = (
        [row[:5] for row in csv.reader((run / "history.csv").read_text().splitlines())]
        for run in (folder, unbroken)
    )
    assert ours == theirs


def test_sigkill_mid_epoch_and_mid_save(tiny_run, tmp_path, capsys):
    with launch(tmp_path, OFTEN) as run:
        freeze_when(lambda: saved_steps(tmp_path), run)
    first = max(saved_steps(tmp_path))
    assert first < STEPS_PER_EPOCH

    def saving_in_second_epoch():
        drafts = [path.name for path in tmp_path.glob("checkpoints/*tmp*")]
        return any(int(name.split(".")[0]) > STEPS_PER_EPOCH for name in drafts)

    with launch(tmp_path, OFTEN) as run:
        freeze_when(saving_in_second_epoch, run)
    assert saving_in_second_epoch()

    second = max(saved_steps(tmp_path))
    assert main(["train", *flags_of(tmp_path)]) == 0
    assert f"from step {second} of 18" in capsys.readouterr().out
    assert_same_results(tmp_path, tiny_run)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_first(tiny_run, tmp_path, monkeypatch, capsys, request, number):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be running under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    command = ["train", *flags_of(tmp_path)]
    with monkeypatch.context() as patch:
        patch.setattr(
            Monitor,
            "step",
            lambda _, progress, metrics: progress.step == 4 and signal.raise_signal(number),
        )
        assert main(command) == 130
    assert "Run the same command to resume" in capsys.readouterr().err
    assert saved_steps(tmp_path) == [5]
    if number == signal.SIGINT:  # the signals share all that follows
        assert main(command) == 0
        assert_same_results(tmp_path, tiny_run)


def test_a_run_moves_between_an_accelerators_loop_and_a_cpus(tiny_run, tmp_path, monkeypatch):
    """It begins plain, goes on packed and with steps queued, and ends plain."""
    stops = {2: 3, 10: 17}  # with steps queued, a stop comes once those have run

    def stop_at_some_steps(monitor, progress, metrics):
        if progress.step in stops:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Monitor, "step", stop_at_some_steps)
    command = ["train", *flags_of(tmp_path)]
    assert (main(command), max(saved_steps(tmp_path))) == (130, stops[2])
    with monkeypatch.context() as patch:
        patch.setattr("drjax.training.loop.on_accelerator", lambda: True)
        patch.setattr("drjax.training.loop.calls_ahead", lambda: 2)
        assert (main(command), max(saved_steps(tmp_path))) == (130, stops[10])
    assert main(command) == 0
    ours, theirs = RunFolder(tmp_path), RunFolder(tiny_run)
    np.testing.assert_allclose(
        ours.read_history()["loss"], theirs.read_history()["loss"], rtol=1e-4
    )
    tables = (folder.read_predictions("synthetic_validation") for folder in (ours, theirs))
    np.testing.assert_allclose(*(table.p_referable for table in tables), atol=1e-3)
