import dataclasses
import json
import shutil
import sys

import numpy as np
import pytest
from eyes import MODEL, read_rows

from drjax import UserError, load_model
from drjax.fundus.field import CROP_VERSION
from drjax.inference.saved_model import FORMAT, read_model, write_model

PHOTOGRAPHS = MODEL / "photographs"
NEWEST = MODEL.with_name(f"model_format{FORMAT}")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_every_format_gives_its_recorded_outputs(number):
    folder = MODEL.with_name(f"model_format{number}")
    rows, expected = load_model(folder).predict(PHOTOGRAPHS), read_rows(folder / "expected.csv")
    assert rows.image.tolist() == [row["image"] for row in expected]
    assert rows.grade.tolist() == [int(row["grade"]) for row in expected]
    assert rows.referable.tolist() == [row["referable"] == "1" for row in expected]
    recorded = [[float(row[f"p_grade{grade}"]) for grade in range(5)] for row in expected]
    np.testing.assert_allclose(rows.p_grade, recorded, atol=0.02)  # OpenCV's builds round apart
    assert list(rows.tasks) == ["oedema"] * (number == 3)
    for task, (answer, probability, _) in rows.tasks.items():
        assert answer.tolist() == [int(row[task]) for row in expected]
        recorded = [float(row[f"p_{task}"]) for row in expected]
        np.testing.assert_allclose(probability, recorded, atol=0.02)


def test_a_model_is_written_as_it_was_read(tmp_path):
    write_model(tmp_path / "again", read_model(NEWEST))
    for name in ("model.json", "arrays.safetensors"):
        assert (tmp_path / "again" / name).read_bytes() == (NEWEST / name).read_bytes()


def test_a_model_of_another_crop_is_not_graded_but_can_be_trained_further(tmp_path):
    write_model(tmp_path, dataclasses.replace(read_model(MODEL), crop_version=CROP_VERSION - 1))
    with pytest.raises(UserError, match=f"trained on version {CROP_VERSION - 1} of the crop"):
        load_model(tmp_path)
    assert read_model(tmp_path).variables["params"]


@pytest.mark.parametrize("name", ["model_format1", "model_format2"])
def test_the_older_formats_mean_the_fourth_crop_whatever_the_present_one(monkeypatch, name):
    monkeypatch.setattr("drjax.inference.model.CROP_VERSION", 5)
    with pytest.raises(UserError, match="version 4 of the crop, and this drjax makes version 5"):
        load_model(MODEL.with_name(name))


def described(**changes):
    return lambda old: json.dumps(json.loads(old) | changes).encode()


def replaced(before, after):
    return lambda old: old.replace(before.encode(), after.encode())


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("arrays.safetensors", lambda old: old[:-9], "is damaged"),
        ("arrays.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1]), "is damaged"),
        ("model.json", lambda old: old[:50], "is damaged"),
        ("model.json", described(views=[["graham", 48], ["clahe", 48]]), "is damaged"),
        ("model.json", described(origin={}), "is damaged"),
        ("model.json", replaced('"crop_version"', '"other"'), "is damaged.*crop_version"),
        ("model.json", replaced('"pooling"', '"other"'), "is damaged.*pooling"),
        ("model.json", replaced('"mean_max"', '"mean"'), "is damaged.*has shape"),
        ("model.json", replaced('"oedema"', '"other"'), "is damaged.*tasks/other"),
        ("model.json", described(format=FORMAT + 1), f"has format {FORMAT + 1}.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(tmp_path, file, change, message):
    folder = shutil.copytree(NEWEST, tmp_path / "mine")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(UserError, match=f"mine {message}"):
        load_model(folder).predict(PHOTOGRAPHS)


@pytest.mark.parametrize(
    ("name", "table"),
    [("tiny", "backbones.BACKBONES"), ("concat", "fusion.FUSIONS"), ("binary", "heads.HEADS")],
)
def test_a_models_own_code_runs_only_when_allowed(tmp_path, monkeypatch, name, table):
    folder, module = shutil.copytree(NEWEST, tmp_path / "mine"), f"a_{name}_of_mine"
    description = folder / "model.json"
    description.write_text(description.read_text().replace(f'"{name}"', f'"{module}:PART"'))
    code = f"import drjax.model.{table.split('.')[0]}\nPART = drjax.model.{table}['{name}']"
    (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=f"{module}:PART.*`allow_import`"):
        load_model(folder)
    assert module not in sys.modules
    assert load_model(folder, allow_import=True).variables["params"]["tasks"]
    assert module in sys.modules
