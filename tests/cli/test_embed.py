from pathlib import Path

import numpy as np
import pytest
from eyes import MODEL, eye, save

from drjax.cli.main import main
from drjax.inference.model import Model, load_model


def embed(*arguments):
    return main(["embed", f"--model={MODEL}", "--batch_size=4", "--output=out.npz", *arguments])


@pytest.fixture(autouse=True)
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in {"a.png": eye(0), "black.png": 0 * eye(0), "deep/œil.png": eye(4)}.items():
        save(Path("clinic", name), image)


def test_each_input_gets_a_row_of_the_models_features():
    assert embed("clinic", "gone.jpg", "clinic/a.png") == 0
    with np.load("out.npz") as arrays:
        image, status, features = (arrays[name] for name in ("image", "status", "features"))
    assert image.tolist() == ["a.png", "black.png", "deep/œil.png", "gone.jpg", "a.png"]
    assert status.tolist() == ["ok", "too_dark", "ok", "missing", "ok"]
    assert features.dtype == np.float32 and np.isnan(features[[1, 3]]).all()
    expected = load_model(MODEL, batch_size=4).embed([eye(0), eye(4), eye(0)]).features
    np.testing.assert_array_equal(features[status == "ok"], expected)


def test_a_stopped_job_goes_on(monkeypatch, capsys):
    def stopped(model, photographs, original=Model.stream_embeddings):
        yield from original(model, photographs[:1])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Model, "stream_embeddings", stopped)
        assert embed("clinic") == 130
    assert embed("clinic") == 0
    assert "stopped job: 1" in capsys.readouterr().out
    assert embed("clinic", "--output=unbroken.npz") == 0
    assert Path("out.npz").read_bytes() == Path("unbroken.npz").read_bytes()


@pytest.mark.parametrize(
    ("argument", "message"),
    [("--output=mine.npz", "is kept"), ("--output=out.csv", "--output=out.npz"), ("", "is empty")],
)
def test_bad_input_is_refused(capsys, argument, message):
    Path("mine.npz").write_text("the user's")
    assert embed(argument, "clinic") == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in Path().iterdir()} == {"clinic", "mine.npz"}


def test_the_status_is_non_zero_if_nothing_is_embedded():
    assert embed("clinic/black.png") == 1


@pytest.mark.parametrize("command", ["predict --output=a.csv", "embed --output=a.npz"])
def test_a_mistyped_folder_is_named_and_nothing_is_written(command, tmp_path, monkeypatch, capsys):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert main([*command.split(), "fotos/", f"--model={MODEL}"]) == 1
    assert "There is no file or folder fotos/" in capsys.readouterr().err
    assert list((tmp_path / "empty").iterdir()) == []
