"""What was released keeps working: its names, flags and files, and the runs that it stored."""

import argparse
import contextlib
import importlib
import inspect
import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pytest
from eyes import read_rows

from drjax import base_config
from drjax.cli.main import main
from drjax.config import find_config, flatten

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("command", "flags"), SURFACE["flags"].items())
def test_each_command_keeps_its_flags(command, flags):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"drjax.cli.{command}").add_flags(parser)
    assert set(flags.split()) <= set(parser._option_string_actions)


@pytest.mark.parametrize(("name", "arguments"), SURFACE["functions"].items())
def test_each_function_keeps_its_home_and_its_arguments(name, arguments):
    function, home, arguments = pkgutil.resolve_name(name), name.split(":")[0], arguments.split()
    assert list(inspect.signature(function).parameters)[: len(arguments)] == arguments
    assert home in ("drjax", function.__module__) or name.endswith(":Architecture")


def test_the_configs_keep_their_names_and_defaults():
    assert all(find_config(name).is_file() for name in SURFACE["configs"].split())
    assert flatten(SURFACE["defaults"]).items() <= flatten(base_config().to_dict()).items()


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    copy = shutil.copytree(HERE, tmp_path_factory.mktemp("released") / "copy")
    with contextlib.chdir(copy):
        assert main(["train", "--config=small.py", "--seed=1", "--workdir=stopped"]) == 0
    return copy / "stopped"


@pytest.mark.parametrize(
    ("table", "column"),
    [("history.csv", "loss"), ("predictions/clinic_test.csv", "p_referable")],
)
def test_a_run_stopped_mid_epoch_ends_as_it_did(resumed, table, column):
    ours, theirs = (
        [float(row[column]) for row in read_rows(folder / table)]
        for folder in (resumed, HERE / "finished")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_it_keeps_its_split_and_now_reports_the_fellow_eyes_that_leak(resumed):
    assert read_rows(resumed / "splits.csv") == read_rows(HERE / "finished" / "splits.csv")
    metrics = json.loads((resumed / "metrics.json").read_text(encoding="utf-8"))
    assert metrics["sets"]["clinic_test"]["leaks"]["same patient in training"] > 0


def test_a_run_keeps_its_files_columns_and_keys(resumed):
    assert [name for name in SURFACE["run_files"] if not (resumed / name).is_file()] == []
    for table, headers in SURFACE["columns"].items():
        assert set(headers.split(",")) <= set(read_rows(resumed / table)[0])
    metrics = json.loads((resumed / "metrics.json").read_text(encoding="utf-8"))

    def has(tree, first, *rest):
        return first in tree and (not rest or has(tree[first], *rest))

    assert [key for key in SURFACE["metrics"] if not has(metrics, *key.split("/"))] == []


def test_a_finished_run_gets_its_report_and_is_not_trained_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(HERE, tmp_path / "copy"))
    assert main(["train", "--config=small.py", "--seed=1", "--workdir=finished"]) == 0
    assert "already finished" in capsys.readouterr().out
    assert "clinic_test" in Path("finished/report.html").read_text(encoding="utf-8")


def test_a_run_s_record_serves_as_its_config(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(HERE, tmp_path / "copy"))
    shutil.copytree("finished", "runs/small/seed1")
    assert main(["train", "--config=finished/config.json", "--seed=1"]) == 0
    assert "already finished" in capsys.readouterr().out
    assert main(["train", "--config=finished/metrics.json"]) == 1
    assert "is not the config.json of a training run" in capsys.readouterr().err


def test_a_run_keeps_its_split_though_its_folders_now_name_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    began = read_rows(HERE / "by_grade" / "splits.csv")
    for row in began:
        (path := Path("by_grade", row["image"])).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE / "clinic" / path.name, path)
    train = ["train", f"--config={HERE}/small.py", "--data=by_grade", "--seed=1", "--workdir=run"]
    shutil.copytree(HERE / "by_grade", "run")
    assert main(train) == 0
    tested = {row["image"] for row in read_rows(Path("run/predictions/by_grade_test.csv"))}
    assert tested == {row["image"] for row in began if row["split"] == "test"}

    shutil.copy(HERE / "clinic" / "10_left.jpg", path)
    assert main(train) == 1
