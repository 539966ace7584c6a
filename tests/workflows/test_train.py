import csv
import json
import shutil

import numpy as np
import pytest
import tiny
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from drjax.cli.main import main
from drjax.data.sets.opening import generated_set
from drjax.fundus.field import CROP_VERSION
from drjax.runs.folder import RunFolder
from drjax.training.progress import Progress


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def train(folder, *flags):
    return main(["train", f"--config={tiny.__file__}", "--seed=1", f"--workdir={folder}", *flags])


def test_each_held_out_image_is_scored_once_as_scikit_learn_would(tiny_run):
    splits = rows_of(tiny_run / "splits.csv")
    assert list(splits[0]) == ["dataset", "image", "split", "label", "patient"]
    sets = json.loads((tiny_run / "metrics.json").read_text())["sets"]
    assert {name: figures["role"] for name, figures in sets.items()} == {
        "synthetic_validation": "tuning",
        "synthetic_other_site_test": "internal",
    }
    for name, figures in sets.items():
        rows = rows_of(tiny_run / "predictions" / f"{name}.csv")
        held_out = [row for row in splits if f"{row['dataset']}_{row['split']}" == name]
        assert [(r["image"], r["label"]) for r in rows] == [
            (r["image"], r["label"]) for r in held_out
        ]
        labels, grades, p = (
            np.array([float(r[k]) for r in rows]) for k in ("label", "grade", "p_referable")
        )
        kappa = cohen_kappa_score(labels, grades, weights="quadratic", labels=range(5))
        assert figures["n"] == len(rows)
        assert figures["qwk"]["value"] == pytest.approx(kappa, abs=1e-6)
        assert figures["auc"]["value"] == pytest.approx(roc_auc_score(labels >= 2, p), abs=1e-6)
        np.testing.assert_array_equal(p > 0.5, grades >= 2)


def test_leak_free_figures_leave_out_patients_seen_in_training(tiny_run):
    splits = [r for r in rows_of(tiny_run / "splits.csv") if r["dataset"] == "synthetic_other_site"]
    trained = {row["patient"] for row in splits if row["split"] == "train"}
    clean = [row for row in splits if row["split"] == "test" and row["patient"] not in trained]
    figures = json.loads((tiny_run / "metrics.json").read_text())["sets"][
        "synthetic_other_site_test"
    ]
    assert 0 < figures["leak_free"]["n"] == len(clean) < figures["n"]


def test_the_kept_epoch_is_the_best_and_tensorboard_agrees(tiny_run):
    history = rows_of(tiny_run / "history.csv")
    kappas = [float(row["validation_qwk"]) for row in history]
    metrics = json.loads((tiny_run / "metrics.json").read_text())
    assert metrics["epoch"] == np.argmax(kappas) + 1
    assert metrics["sets"]["synthetic_validation"]["qwk"]["value"] == pytest.approx(
        max(kappas), abs=1e-6
    )

    board = EventAccumulator(str(tiny_run / "tensorboard")).Reload()
    columns = {"train/loss": "loss", "train/qwk": "train_qwk", "validation/qwk": "validation_qwk"}
    for tag, column in (columns | {"train/images_per_second": "images_per_second"}).items():
        expected = [float(row[column]) for row in history]
        assert [event.value for event in board.Scalars(tag)] == pytest.approx(expected, abs=1e-4)
    pictures = ["views/0", "views/1", "validation/confusion", "validation/worst_mistakes"]
    assert (board.Tags()["images"], board.Tags()["histograms"]) == (pictures, ["validation/gate"])
    assert [event.value for event in board.Scalars("train/learning_rate")] == pytest.approx(
        [3e-3] * 18
    )
    assert all(0 < event.value < 1 for event in board.Scalars("train/data_wait_share"))
    assert all(event.value > 0 for event in board.Scalars("train/gradient_norm"))
    auc = board.Scalars("validation/auc")[metrics["epoch"] - 1].value
    assert auc == pytest.approx(metrics["sets"]["synthetic_validation"]["auc"]["value"], abs=1e-6)
    (recorded,) = board.PluginTagToContent("hparams").values()
    settings = parse_session_start_info_plugin_data(recorded).hparams
    assert (settings["seed"].number_value, settings["model.backbones"].string_value) == (
        1,
        "tiny,tiny",
    )


def test_another_seed_gives_another_model_on_the_same_split(tiny_run, tmp_path):
    assert train(tmp_path, "--seed=2", "--config.runtime.profile_steps=2") == 0
    assert (tmp_path / "splits.csv").read_bytes() == (tiny_run / "splits.csv").read_bytes()
    assert (
        rows_of(tmp_path / "history.csv")[0]["loss"] != rows_of(tiny_run / "history.csv")[0]["loss"]
    )
    assert list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))


def test_bfloat16_follows_float32(tiny_run, tmp_path):
    assert train(tmp_path, "--config.precision=bfloat16") == 0
    half, full = (
        [float(r["loss"]) for r in rows_of(run / "history.csv")] for run in (tmp_path, tiny_run)
    )
    assert half != full
    assert half == pytest.approx(full, rel=0.02)
    assert half[1] < half[0]


def test_a_finished_run_is_shown_and_left_alone(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "copy")
    before = (folder / "metrics.json").stat().st_mtime_ns
    assert train(folder, "--config.runtime.workers=2") == 0
    output = capsys.readouterr().out
    assert "already finished" in output
    assert "SYNTHETIC" in output
    assert (folder / "metrics.json").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.epoch=3", "no key epoch. Did you mean epochs?"),
        ("--config.head=corn", "Did you mean model.head?"),
        ("--config.epochs=many", "--config.epochs=many is of the wrong kind"),
        ("--config.epochs=0", "config.epochs is 0. It must be at least 1"),
        ("--config.learning_rate=nan", "config.learning_rate is nan"),
        ("--config.batch_size=7", "cannot be divided between 2 devices"),
        ("--config.model.head=cron", "no head 'cron'"),
        ("--config.model.backbones=b7,b0", "config.model.backbones: There is no backbone 'b7'"),
        ("--config.preprocessing.sizes=32", "Give 2 values"),
        ("--config.model.weights=imagenet", "has no pretrained weights"),
        ("--config.data.test=aptos2019", "kaggle.com"),
        ("--config.model.new_head=true", "config.model.new_head would have no effect"),
        ("--config.model.weights=shipped,random", "Name nothing beside it"),
        ("--config=nowhere", "There is no config nowhere"),
    ],
)
def test_bad_input_stops_before_anything_is_written(tmp_path, capsys, flag, message):
    assert train(tmp_path / "run", f"--data_dir={tmp_path}", flag) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_typo_in_a_config_file_is_refused(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import drjax\ndef get_config():\n c = drjax.base_config()\n c.model.haed = 'x'\n return c"
    )
    assert train(tmp_path / "run", f"--config={tmp_path / 'mine.py'}") == 1
    assert "haed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--seed=2", "seed is 1 there and 2 here"), ("--config.epochs=3", "epochs is 2 there and 3")],
)
def test_a_folder_with_another_run_is_refused(tiny_run, capsys, flag, message):
    assert train(tiny_run, flag) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("recorded", [True, False])
def test_a_run_is_refused_once_the_crop_has_changed(
    tiny_run, tmp_path, monkeypatch, capsys, recorded
):
    record = RunFolder(tiny_run).read_record()
    assert record["crop_version"] == CROP_VERSION
    if not recorded:  # as in the first release
        del record["crop_version"]
    RunFolder(tmp_path).record_file.write_text(json.dumps(record))
    monkeypatch.setattr("drjax.runs.folder.CROP_VERSION", CROP_VERSION + 1)
    assert train(tmp_path) == 1
    assert f"cropped by version {CROP_VERSION if recorded else 4}" in capsys.readouterr().err


def test_a_run_that_has_begun_keeps_its_split(tiny_run, tmp_path, monkeypatch, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "copy")
    monkeypatch.setattr("drjax.runs.data.split_examples", lambda rows, *_: ["train"] * len(rows))
    assert train(folder) == 0
    assert "already finished" in capsys.readouterr().out


def test_changed_and_broken_data_are_refused(tmp_path, capsys):
    examples = generated_set("synthetic", 50, 128, 0).examples
    for example in examples:
        (tmp_path / "own" / str(example.label)).mkdir(parents=True, exist_ok=True)
        shutil.copy(example.path, tmp_path / "own" / str(example.label))
    flags = (f"--data={tmp_path / 'own'}", "--config.epochs=1")
    assert train(tmp_path / "run", *flags) == 0

    assert "Its patients are known from the file names" in capsys.readouterr().out

    first, second = sorted((tmp_path / "own" / "0").iterdir())[:2]
    first = first.rename(tmp_path / "own" / "1" / first.name)
    assert train(tmp_path / "run", *flags) == 1
    assert "its data differ" in capsys.readouterr().err

    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:200])
    assert train(tmp_path / "other", *flags) == 1
    error = capsys.readouterr().err
    assert first.name in error
    assert second.name in error


def test_a_folder_in_use_or_with_foreign_files_is_refused(tmp_path, capsys):
    with RunFolder(tmp_path).claimed():
        assert train(tmp_path) == 1
    assert "in use by a live run" in capsys.readouterr().err
    (tmp_path / "model").mkdir()
    assert train(tmp_path) == 1
    assert "which a run would overwrite" in capsys.readouterr().err


def test_a_non_finite_loss_stops_the_run_and_keeps_the_best_checkpoint(
    tmp_path, capsys, monkeypatch
):
    count = Progress.count

    def poisoned(progress, metrics):
        count(progress, metrics._replace(loss=np.nan) if progress.step == 12 else metrics)

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "count", poisoned)
        assert train(tmp_path) == 1
    assert "The loss is nan at step 13" in capsys.readouterr().err
    assert not (tmp_path / "metrics.json").exists()
    assert train(tmp_path) == 0
    assert "from step 9 of 18" in capsys.readouterr().out


def test_a_diverging_run_stops(tmp_path, capsys):
    assert train(tmp_path, "--config.learning_rate=1e30") == 1
    assert "so the run stops" in capsys.readouterr().err
