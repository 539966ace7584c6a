"""Checks the results of the programs in docs/exporting.md and examples/."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from eyes import MODEL, eye, save
from random_models import random_model

import drjax
from drjax.cli.main import main
from drjax.inference.saved_model import write_model
from drjax.model.architecture import Architecture

ROOT = Path(__file__).parents[2]


def test_the_program_without_drjax_agrees_with_it(tmp_path, monkeypatch):
    write_model(tmp_path / "small", random_model(Architecture(("tiny",), "concat", "corn"), 64))
    monkeypatch.setattr("drjax.inference.model.SHIPPED", tmp_path / "small")
    monkeypatch.chdir(tmp_path)
    photograph = tmp_path / "clinic" / "photos" / "clinic000_left.jpg"
    save(photograph, np.pad(eye(3, size=400), ((9, 0), (60, 30), (0, 0))))
    assert main(["export", "--output=model.onnx"]) == 0

    page = (ROOT / "docs" / "exporting.md").read_text(encoding="utf-8")
    (program,), theirs = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    exec(program, theirs)
    model = drjax.load_model()
    views = model.preprocess(photograph)
    assert "drjax" not in program
    assert abs(theirs["square"].astype(int) - views[0][0]).mean() < 2  # levels of 255
    ours = model.apply(model.variables, views)
    np.testing.assert_allclose(theirs["p_referable"], ours.p_referable, atol=1e-3)


def test_the_linear_probe_is_short_public_and_learns(tmp_path, capsys):
    script = ROOT / "examples" / "linear_probe.py"
    source = script.read_text(encoding="utf-8")
    assert len(source.splitlines()) < 60 and "from drjax" not in source
    assert set(re.findall(r"drjax\.(\w+)", source)) <= set(drjax.__all__)

    lines = ["image,grade,patient"]
    for number in range(41):
        patient, grade = number // 2, (0, 1, 3, 4)[number // 2 % 4]
        save(tmp_path / "eyes" / f"{number}.png", eye(grade, number) * (number < 40))
        lines.append(f"{number}.png,{grade},{patient}")
    (table := tmp_path / "labels.csv").write_text("\n".join(lines))
    probe = runpy.run_path(str(script))["main"]
    probe(tmp_path / "eyes", table, MODEL)
    said = capsys.readouterr().out
    assert "40 of 41 labelled" in said
    value, low, high = map(float, re.search(r"kappa: (\S+) \((\S+) to (\S+)\)", said).groups())
    assert low < value <= high and value > 0.8

    (tmp_path / "eyes" / "7.png").unlink()
    with pytest.raises(SystemExit, match=r"such as 7\.png"):
        probe(tmp_path / "eyes", table, MODEL)
