"""The package as users meet it: imported, installed, and with its layers in order."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import drjax

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("cli", "workflows", "runs", "report", "calibration", "inference", "training"),
    *("scoring", "data", "runtime", "model", "stats", "fundus"),
]


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout


def test_importing_is_light_and_using_changes_no_setting():
    assert python("import sys, drjax; print({'jax', 'cv2'} & set(sys.modules))") == "set()\n"
    settings = "(dict(jax.config.values), dict(os.environ), cv2.getNumThreads())"
    code = f"""
import os, cv2, jax, flax.linen, grain, optax, orbax.checkpoint, sklearn, sys, tensorflow_datasets
before = {settings}
from drjax import *
print(before == {settings}, {{'torch', 'tensorflow'}} & set(sys.modules))
"""
    assert python(code) == "True set()\n"


def test_the_promised_names_exist():
    names = "gate fuse ordinal_head ordinal_loss ordinal_grade quadratic_kappa bootstrap load_model"
    assert all(callable(getattr(drjax, name)) for name in names.split())


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    imported = {
        node.module.split(".")[1]
        for path in (ROOT / "drjax" / layer).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("drjax.")
    }
    assert imported
    assert not imported & set(LAYERS[: LAYERS.index(layer)])


def test_the_documented_functions_run():
    text = (ROOT / "docs" / "functions.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), names)
    assert names["grades"].shape == (8,)
    assert names["interval"].low < names["interval"].value < names["interval"].high


def test_every_config_key_is_documented():
    from drjax.config import flatten

    text = (ROOT / "docs" / "configs.md").read_text(encoding="utf-8")
    assert [key for key in flatten(drjax.base_config().to_dict()) if f"`{key}`" not in text] == []
