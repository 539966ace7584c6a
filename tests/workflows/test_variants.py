import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny

from drjax.config import PACKAGED, base_config, flatten, load_config
from drjax.data.predictions import read_predictions
from drjax.runs import scoring as run_scoring
from drjax.runs.folder import RunFolder
from drjax.workflows import train as workflow

TEST = "synthetic_other_site_test"
B0 = {
    "model.backbones": ("b0",),
    "model.fusion": "concat",
    "preprocessing.views": ("graham",),
    "preprocessing.sizes": (224,),
}
ONE_VIEW = {"preprocessing.views": ("graham", "graham")}
VARIANTS = {
    "b0_softmax": B0 | {"model.head": "softmax"},
    "b0_ordinal": B0,
    "concat": {"model.fusion": "concat"},
    "gate_one_view": ONE_VIEW,
    "concat_one_view": ONE_VIEW | {"model.fusion": "concat"},
    "coral": {"model.head": "coral"},
    "corn": {"model.head": "corn"},
    "projection": {"model.fusion": "projected_gate"},
    "zero_shot": {"data.train": ("aptos2019",)},
    "b0_zero_shot": B0 | {"data.train": ("aptos2019",)},
    "patient_split": {"data.split": "patient"},
    "no_matching": {"preprocessing.histogram": "none"},
    "pooled_matching": {"preprocessing.histogram": "pooled"},
}


def train_one_epoch(config, folder):
    config = tiny.shrink(config)
    config.epochs = 1
    metrics = workflow.train(config, 1, folder, workflow.Sources(), "variant")
    table = read_predictions(folder / "predictions" / f"{TEST}.csv")
    assert table.graded.all()
    np.testing.assert_allclose(table.p_grade.sum(axis=1), 1, atol=1e-6)
    assert np.isfinite(RunFolder(folder).read_history()["loss"]).all()
    return metrics.to_json()["sets"][TEST]


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_makes_its_one_change(name):
    config = load_config(PACKAGED / f"{name}.py")
    assert flatten(config.to_dict()) == flatten(base_config().to_dict()) | VARIANTS[name]


# Those that are left out only join changes that the others make.
@pytest.mark.parametrize(
    "name",
    [name for name in VARIANTS if name not in ("b0_ordinal", "concat_one_view", "b0_zero_shot")],
)
def test_each_change_trains(name, tiny_run, tmp_path, monkeypatch):
    config = load_config(PACKAGED / f"{name}.py")
    if name not in ("b0_softmax", "no_matching"):  # their pages lack a section or a stage
        monkeypatch.setattr(run_scoring, "write_run_report", lambda folder: None)

    scores = train_one_epoch(config, tmp_path)
    # With the same seed, only the change can move the first epoch's loss.
    assert (
        RunFolder(tmp_path).read_history()["loss"][0]
        != RunFolder(tiny_run).read_history()["loss"][0]
    )
    if name in ("coral", "corn", "b0_softmax"):
        assert scores["out_of_order"] == 0
    if name == "zero_shot":
        assert (scores["role"], scores["n"]) == ("external", 50)
    if name == "patient_split":
        patients = [
            (row.image.rpartition("_")[0], row.split) for row in RunFolder(tmp_path).read_splits()
        ]
        assert len(set(patients)) == len(dict(patients))


def test_the_documented_head_and_fusion_train(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(code)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    train_one_epoch(load_config(tmp_path / "mine.py"), tmp_path / "run")
    with np.load(tmp_path / "run" / "details" / f"{TEST}.npz") as details:
        assert "gate" not in details
        (scores,) = details["logits"].T
    grades = read_predictions(tmp_path / "run" / "predictions" / f"{TEST}.csv").grade
    np.testing.assert_array_equal(grades, np.clip(np.rint(scores), 0, 4))
