"""The model that comes with drjax, held to its card, its saved results and a real healthy eye."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from eyes import read_rows, save
from hatchling.build import build_wheel
from PIL import Image
from skimage import data

from drjax import load_model
from drjax.config import PACKAGED, flatten, load_config
from drjax.data.sets.opening import open_set
from drjax.files import read_json
from drjax.inference.saved_model import SHIPPED
from drjax.runs.starting_point import starting_model

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results" / "screening" / "seed42"


@pytest.fixture(scope="module")
def model():
    return load_model(batch_size=2)


def test_a_healthy_retina_is_not_referable_in_any_form(model, tmp_path):
    retina = data.retina()
    Image.fromarray(retina).save(tmp_path / "coarse.jpg", quality=75)
    Image.fromarray(retina).reduce(2).save(tmp_path / "half.bmp")
    save(tmp_path / "off centre.png", np.pad(retina, ((20, 200), (400, 60), (0, 0))))
    rows = model.predict([retina, tmp_path])
    assert rows.status.tolist() == ["ok"] * 4
    assert not rows.referable.any()
    assert np.ptp(rows.p_referable) <= 0.1


@pytest.fixture
def reduced(model, real_data):
    """The answers for reduced copies of real eyes, and the saved rows of the full-size ones."""
    table = RESULTS / "predictions" / "idrid_validation.csv"
    saved = {row["image"]: row for row in read_rows(table)}
    examples = open_set("idrid", real_data).examples[::43]
    rows = model.predict(example.path for example in examples)
    return rows, [saved[example.image] for example in examples]


def test_reduced_copies_of_real_eyes_keep_their_saved_referrals(reduced):
    rows, saved = reduced
    assert rows.referable.tolist() == [row["referable"] == "1" for row in saved]
    expected = [float(row["p_referable"]) for row in saved]
    assert min(expected) < 0.2 and max(expected) > 0.8


@pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="The model misses this aim, as docs/grading.md says: one eye of 12 moves by 0.101.",
)
def test_reduced_copies_of_real_eyes_keep_their_saved_probabilities(reduced):
    rows, saved = reduced
    expected = [float(row["p_referable"]) for row in saved]
    np.testing.assert_allclose(rows.p_referable, expected, atol=0.1)


def test_the_card_the_results_and_the_config_are_this_model_s(model):
    card = (ROOT / "docs" / "model_card.md").read_text(encoding="utf-8")
    assert read_json(SHIPPED / "model.json")["sha256"] in card
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 30e6

    metrics = read_json(RESULTS / "metrics.json")
    assert model.saved.origin.items() <= metrics.items()
    kappa = metrics["sets"]["messidor2_test"]["qwk"]
    assert "{value:.3f} ({low:.3f}–{high:.3f})".format(**kappa) in card

    trained = flatten(read_json(RESULTS / "config.json")["config"])
    today = flatten(load_config(PACKAGED / "screening.py").to_dict())
    assert [key for key in trained if trained[key] != today[key] and "runtime" not in key] == []


def test_a_run_can_start_from_it(model):
    start = starting_model(load_config(PACKAGED / "screening.py", {"model.weights": "shipped"}))
    assert start.origin == model.saved.origin


def test_a_wheel_grades_a_folder_offline_with_no_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "drjax" / "shipped_model" / "model_card.md").is_file()
    for name in ("left.png", "right.png"):
        save(tmp_path / "photos" / name, data.retina())

    code = (
        "import sys; from drjax.cli import main; assert main.__file__.startswith(sys.argv[1]);"
        "sys.exit(main.main(['predict', 'photos']))"
    )
    site = str(tmp_path / "site")
    offline = {"PYTHONPATH": site, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "none")}
    said = subprocess.check_output(
        [sys.executable, "-c", code, site], cwd=tmp_path, env=os.environ | offline, text=True
    )
    assert "not a diagnosis" in said and "SYNTHETIC" not in said
    rows = read_rows(tmp_path / "grades.csv")
    assert [(row["status"], row["referable"]) for row in rows] == [("ok", "0")] * 2
