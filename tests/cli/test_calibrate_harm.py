"""A good model, and a small sample in which one referable patient looks healthy."""

import numpy as np
import pytest
from eyes import MODEL, eye, save

from drjax import load_model
from drjax.cli.main import main

OTHERS = np.arange(40) % 5  # the grades of patients outside the sample


def rates(model):
    """The sensitivity and the specificity on the other patients."""
    eyes = [eye(grade, 100 + number) for number, grade in enumerate(OTHERS.tolist())]
    referred = load_model(model, batch_size=4).predict(eyes).referable
    return np.array([referred[OTHERS >= 2].mean(), 1 - referred[OTHERS < 2].mean()])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """40 patients, of whom 18 are referable: the fewest that can prove a sensitivity of 0.8."""
    folder = tmp_path_factory.mktemp("sample")
    labels = [0, 1] * 11 + [2, 3, 4] * 6
    for number, label in enumerate(labels):
        save(folder / f"{number}.png", eye(0 if number == 22 else label, number))
    rows = (f"{number}.png,{label},p{number}" for number, label in enumerate(labels))
    (folder / "labels.csv").write_text("\n".join(["image,label,patient", *rows]))
    return folder / "labels.csv"


def calibrate(sample, output, *flags):
    model = f"--model={MODEL}", "--batch_size=4"
    return main(["calibrate", str(sample), *model, f"--output={output}", *flags])


def test_by_default_the_model_is_no_worse_for_other_patients(sample, tmp_path):
    before = rates(MODEL)
    assert before.min() > 0.8
    assert calibrate(sample, tmp_path) == 0
    assert (rates(tmp_path) >= before).all()


def test_a_target_that_would_refer_half_of_the_healthy_is_refused(sample, tmp_path, capsys):
    assert calibrate(sample, tmp_path / "new", "--sensitivity=0.8") == 1
    assert "patients" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
