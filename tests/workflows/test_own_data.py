"""Training on a user's own photographs, as the command line has it."""

import json

import jax
import numpy as np
import tiny
from eyes import eye, read_rows, save

from drjax.cli.main import main
from drjax.data.sets.opening import generated_set
from drjax.inference.saved_model import read_model


def train(run, *flags):
    arguments = ["train", f"--config={tiny.__file__}", f"--workdir={run}", "--config.epochs=1"]
    assert main([*arguments, *flags]) == 0
    return json.loads((run / "metrics.json").read_text())["sets"], read_rows(run / "splits.csv")


def write_table(folder, header, row):
    """Two eyes for each of 30 patients."""
    for n in range(60):
        save(folder / "photographs" / f"{n:03}.png", eye(n // 2 % 5, n))
    lines = [header, *(f"{n};{n // 2 % 5};p{n // 2}{row(n)}" for n in range(60))]
    (folder / "clinic.csv").write_text("\n".join(lines))
    return f"--data={folder / 'clinic.csv'}", f"--images={folder / 'photographs'}"


def test_a_label_table_is_split_by_patient(tmp_path, capsys):
    sets, splits = train(tmp_path / "run", *write_table(tmp_path, "ID;Grade;Patient", lambda n: ""))
    assert len(splits) == 60
    assert "Its patients are known from the column 'Patient'" in capsys.readouterr().out
    assert len({(row["patient"], row["split"]) for row in splits}) == 30
    assert {name: (found["role"], found["leaks"]) for name, found in sets.items()} == {
        "clinic_validation": ("tuning", {}),
        "clinic_test": ("internal", {}),
    }


def test_a_leaking_split_column_is_honoured_and_reported(tmp_path, capsys):
    given = ["validation"] * 10 + ["test"] * 11 + ["train"] * 39  # p10 has an eye on each side
    flags = write_table(tmp_path, "ID;Grade;Patient;Split", lambda n: f";{given[n]}")
    sets, splits = train(tmp_path / "run", *flags)
    assert [row["split"] for row in splits] == given
    assert sets["clinic_test"]["leaks"] == {"same patient in training": 1}
    assert (sets["clinic_test"]["n"], sets["clinic_test"]["leak_free"]["n"]) == (11, 10)
    assert "clinic_test: It leaks" in capsys.readouterr().out


def test_a_folder_per_grade_goes_on_from_a_saved_model(tmp_path, tiny_run, capsys):
    for n, split in enumerate(["validation"] * 10 + ["test"] * 10 + ["train"] * 10):
        save(tmp_path / "clinic" / split / str(n % 5) / f"{n}.png", eye(n % 5, n))
    old = generated_set("synthetic", 50, 128, site=0).examples[0]
    (tmp_path / "clinic/test/0/old.png").write_bytes(old.path.read_bytes())
    flags = f"--config.model.weights={tiny_run}", "--config.learning_rate=1e-6"
    sets, splits = train(tmp_path / "run", f"--data={tmp_path / 'clinic'}", *flags)

    assert all(row["image"].startswith(f"{row['split']}/{row['label']}/") for row in splits)
    assert sets["clinic_test"]["leaks"] == {"seen by the starting model": 1}
    assert "the patient of 11 images is not named" in (tmp_path / "run" / "report.html").read_text()
    assert "Its patients are unknown" in capsys.readouterr().out
    before, after = read_model(tiny_run), read_model(tmp_path / "run")
    moved = jax.tree.map(lambda a, b: abs(a - b).max(), before.variables, after.variables)
    assert 0 < max(jax.tree.leaves(moved["params"])) < 1e-5
    np.testing.assert_array_equal(after.preprocessing.reference, before.preprocessing.reference)
    assert after.trained_on.holds(before.trained_on).all()
    assert after.origin["sites"] == ["clinic", *before.origin["sites"]]


def test_a_model_that_finds_oedema_is_tuned_on_a_set_without_such_labels(tmp_path, capsys):
    config = tmp_path / "both.py"
    config.write_text(
        "import tiny\n\ndef get_config():\n    config = tiny.get_config()\n"
        "    config.tasks.names, config.tasks.weights = ('oedema',), (0.3,)\n    return config\n"
    )
    labelled = write_table(tmp_path, "ID;Grade;Patient;DME", lambda n: f";{n % 2}")
    train(tmp_path / "first", f"--config={config}", *labelled)
    assert read_model(tmp_path / "first").architecture.tasks == (("oedema", "binary"),)
    assert "will not look for macular oedema" not in capsys.readouterr().out

    unlabelled = write_table(tmp_path, "ID;Grade;Patient", lambda n: "")
    start = f"--config.model.weights={tmp_path / 'first'}"
    sets, _ = train(tmp_path / "second", f"--config={config}", start, *unlabelled)
    assert "will not look for macular oedema" in capsys.readouterr().out
    tuned = read_model(tmp_path / "second")
    assert tuned.architecture.tasks == () and "tasks" not in tuned.variables["params"]
    assert sets["clinic_validation"]["leaks"] == sets["clinic_test"]["leaks"] == {}  # same split

    by_name = ["train", f"--config={config}", "--config.tasks.names=oedema", *unlabelled]
    assert main([*by_name, f"--workdir={tmp_path / 'third'}"]) == 1
    assert "needs at least two different labels" in capsys.readouterr().err
