"""Stored work is never taken up under other labels or another crop."""

import shutil
import sys
from pathlib import Path

import pytest
from eyes import MODEL

import drjax.workflows.train  # noqa: F401 (`newer_crop` reaches only the modules that are loaded)
from drjax import UserError, load_model
from drjax.cli.main import main
from drjax.fundus.field import CROP_VERSION


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent, tmp_path / "copy"))


@pytest.fixture
def newer_crop(monkeypatch):
    for name, module in list(sys.modules.items()):
        if name.startswith("drjax.") and "CROP_VERSION" in vars(module):
            monkeypatch.setattr(module, "CROP_VERSION", CROP_VERSION + 1)


def test_a_stopped_run_does_not_go_on_with_another_crop(copy, newer_crop, capsys):
    assert main(["train", "--config=small.py", "--seed=1", "--workdir=stopped"]) == 1
    assert "crop" in capsys.readouterr().err
    assert not Path("stopped/metrics.json").exists()


def test_a_model_grades_nothing_with_another_crop(newer_crop):
    with pytest.raises(UserError, match="crop"):
        load_model(MODEL)


def test_a_finished_study_is_refused_with_another_column_of_labels(copy, capsys):
    table = Path("clinic/labels.csv")
    header, *rows = table.read_text().splitlines()
    other = (f"{row},{4 - int(row[-1])}" for row in rows)
    table.write_text("\n".join([f"{header},other", *other]))
    shutil.copytree("finished", "runs/small/seed1")
    Path("runs/small/seed1/report.html").touch()  # or the study would start a process to make it
    study = ["study", "--config=small.py", "--seeds=1"]
    assert main([*study, "--label_column=label"]) == 0
    assert main([*study, "--label_column=other"]) == 1
    assert "data differ" in capsys.readouterr().err
