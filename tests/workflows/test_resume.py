"""A run that is stopped, however rudely, ends as an unbroken one does."""

import csv
import signal

import pytest
import tiny
from processes import freeze_when, launch, output_of, saved_steps

from drjax.cli.main import main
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


def test_sigkill_mid_epoch_and_mid_save(tiny_run, tmp_path):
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
    with launch(tmp_path) as run:
        assert f"from step {second} of 18" in output_of(run)
    assert_same_results(tmp_path, tiny_run)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_first(tiny_run, tmp_path, monkeypatch, capsys, request, number):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be running under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    command = ["train", f"--config={tiny.__file__}", "--seed=1", f"--workdir={tmp_path}"]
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
