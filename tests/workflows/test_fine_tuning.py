"""Runs that take several tasks, several sites, and another model's backbones."""

import jax
import numpy as np
import pytest
import tiny
from eyes import eye, read_rows, save
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drjax.cli.main import main
from drjax.inference.saved_model import read_model
from drjax.runs.folder import RunFolder

SITES = ("north", "south")


def train(run, data, changes):
    flags = [f"--config.{key}={value}" for key, value in changes.items()]
    assert (
        main(["train", f"--config={tiny.__file__}", f"--workdir={run}", f"--data={data}", *flags])
        == 0
    )
    return RunFolder(run)


def write_table(folder, header, cells):
    splits = ["validation"] * 20 + ["test"] * 10 + ["train"] * 24
    for n in range(len(splits)):
        save(folder / f"{n}.png", eye(n % 5, n))
    rows = (f"{n}.png,p{n},{split},{cells(n)}" for n, split in enumerate(splits))
    (folder / "clinic.csv").write_text("\n".join([f"image,patient,split,{header}", *rows]))
    return folder / "clinic.csv"


def auc_of(rows, label, probability, lowest):
    known = [row for row in rows if row[label]]
    return roc_auc_score(
        [int(r[label]) >= lowest for r in known], [float(r[probability]) for r in known]
    )


def test_two_tasks_with_missing_labels_at_two_sites(tmp_path):
    def cells(n):
        grade, swelling = "" if n % 9 == 4 else n % 5, "" if n % 9 == 2 else int(n % 5 > 2)
        return f"{grade},{SITES[n % 2]},{swelling}"

    changes = {
        **{"tasks.names": "oedema", "tasks.columns": "swelling", "tasks.weights": 0.5},
        **{"model.backbones": "tiny", "model.fusion": "concat", "model.head": "corn"},
        **{"preprocessing.views": "plain", "preprocessing.sizes": 40, "model.pooling": "mean_max"},
        **{"sampling": "sites", "data.camera_offsets": True, "model.drop_path": 0.1},
        **{"optimizer.clip_norm": 2, "optimizer.accumulation_steps": 2},
        **{"validation.select_by": "site_auc", "validation.patience": 1, "epochs": 30},
    }
    run = train(tmp_path / "run", write_table(tmp_path, "grade,site,swelling", cells), changes)

    means, metrics = run.read_history()["validation_site_auc"], run.read_metrics()
    assert metrics["epoch"] == np.argmax(means) + 1 == len(means) - 1 < 29
    tables = {site: read_rows(run.predictions_file(f"{site}_validation")) for site in SITES}
    aucs = [auc_of(rows, "label", "p_referable", 2) for rows in tables.values()]
    assert means.max() == pytest.approx(np.mean(aucs))
    board = EventAccumulator(str(run.tensorboard)).Reload()
    for site, rows in tables.items():
        shown = board.Scalars(f"validation_oedema/auc/{site}")[metrics["epoch"] - 1].value
        assert shown == pytest.approx(auc_of(rows, "oedema_label", "p_oedema", 1))
    assert metrics["sites"] == list(SITES)


def test_a_yes_or_no_head_on_a_trained_models_frozen_backbones(tmp_path, tiny_run):
    data = write_table(tmp_path, "referable_label", lambda n: "yes" if n % 5 > 1 else "no")
    changes = {"model.weights": tiny_run, "model.new_head": True, "model.frozen": True}
    run = train(
        tmp_path / "run", data, changes | {"model.head": "binary", "model.fusion": "concat"}
    )

    before, after = read_model(tiny_run), read_model(run.model)
    for collection in ("params", "batch_stats"):
        for branch in ("branch0", "branch1"):
            pair = (model.variables[collection][branch] for model in (before, after))
            jax.tree.map(np.testing.assert_array_equal, *pair)
    assert after.trained_on.holds(before.trained_on).all()
    rows = read_rows(run.predictions_file("clinic_validation"))
    assert not any(row.get("grade") for row in rows)
    auc = run.read_history()["validation_auc"][after.origin["epoch"] - 1]
    assert auc == pytest.approx(auc_of(rows, "referable_label", "p_referable", 1))
