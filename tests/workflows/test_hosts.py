"""Two processes on loopback, each with two CPU devices."""

import contextlib
import csv

import device_gradients
import numpy as np
from processes import (
    TESTS,
    flags_of,
    free_loopback_address,
    freeze_when,
    launch,
    output_of,
    running,
    saved_steps,
)

from drjax.cli.main import main


@contextlib.contextmanager
def two_hosts(folder, *flags):
    shared = (f"--coordinator={free_loopback_address()}", "--hosts=2", *flags)
    with (
        launch(folder, *shared, "--host=0") as first,
        launch(folder, *shared, "--host=1") as second,
    ):
        yield first, second


def column(path, name):
    return [float(row[name]) for row in csv.DictReader(path.read_text().splitlines())]


def assert_close_results(folder, alone):
    np.testing.assert_allclose(
        column(folder / "history.csv", "loss"), column(alone / "history.csv", "loss"), rtol=1e-4
    )
    table = "predictions/synthetic_other_site_test.csv"
    np.testing.assert_allclose(
        column(folder / table, "p_referable"), column(alone / table, "p_referable"), atol=1e-3
    )


def test_two_hosts_give_one_devices_gradients(tmp_path):
    script, address = TESTS / "device_gradients.py", free_loopback_address()
    with (
        running(script, address, 0, tmp_path / "0.npz") as first,
        running(script, address, 1, tmp_path / "1.npz") as second,
    ):
        output_of(first)
        output_of(second)
    alone = device_gradients.on_one_device("ordinal")
    for host in range(2):
        results = np.load(tmp_path / f"{host}.npz")
        assert results["devices"] == 4
        device_gradients.assert_same(results, alone)


def test_two_hosts_finish_a_run_and_one_speaks(tiny_run, tmp_path):
    with two_hosts(tmp_path) as (first, second):
        assert "Quadratic kappa" in output_of(first)
        assert "Epoch" not in output_of(second)
    assert len(list(tmp_path.glob("tensorboard/events*"))) == 1
    assert_close_results(tmp_path, tiny_run)


def test_a_dead_host_ends_the_other_and_the_run_resumes_on_one(tiny_run, tmp_path, capsys):
    with two_hosts(tmp_path, "--config.runtime.checkpoint_seconds=0") as (first, second):
        freeze_when(lambda: saved_steps(tmp_path), second)
        second.kill()
        first.communicate(timeout=180)  # the time that the docs state
        assert first.returncode != 0
    step = max(saved_steps(tmp_path))
    assert main(["train", *flags_of(tmp_path)]) == 0
    assert f"from step {step} of 18" in capsys.readouterr().out
    assert step < 18
    assert_close_results(tmp_path, tiny_run)
