import dataclasses
import importlib.util
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from eyes import MODEL, eye
from random_models import random_model

from drjax import UserError, load_model
from drjax.fundus.field import crop_field
from drjax.inference.engines import LARGE_JOB, onnx_engine
from drjax.inference.model import Model
from drjax.inference.onnx import elementwise, translate
from drjax.inference.trees import flatten
from drjax.model.architecture import Architecture

OWN_PARTS = """
import flax.linen as nn
import jax

from drjax.model.backbones.base import Backbone
from drjax.model.heads import HEADS

NETWORK = nn.Sequential([nn.Conv(8, (5, 5), 4), nn.LayerNorm(), nn.gelu, nn.Dense(6), nn.tanh])
BACKBONE = Backbone(
    init=lambda key: NETWORK.init(key, jax.numpy.zeros((1, 8, 8, 3))),
    apply=lambda variables, images, mode: ([NETWORK.apply(variables, images)], {}),
    width=6,
)
EXOTIC = HEADS["ordinal"]._replace(ranks=lambda x: jax.nn.sigmoid(jax.scipy.special.i0e(x)))
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "own_parts.py").write_text(OWN_PARTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda head: random_model(Architecture(("own_parts:BACKBONE",), "concat", head), 64)
    sys.modules.pop("own_parts")


def test_the_engines_agree_on_every_output():
    folder = MODEL.with_name("model_format3")
    crops = [crop_field(eye(grade), 64) for grade in range(5)]
    ours, reference = (
        flatten(load_model(folder, batch_size=4, engine=engine).infer_crops(crops, features=True))
        for engine in ("onnx", "jax")
    )
    assert ours.keys() == reference.keys() >= {"features", "tasks/oedema/probability"}
    for name, column in reference.items():
        np.testing.assert_allclose(ours[name], column, atol=1e-4, err_msg=name, strict=True)


def test_a_users_backbone_runs_as_onnx(own):
    assert Model(own("ordinal")).for_job(1).engine == "onnx"


def test_a_users_code_that_has_no_translation_runs_on_jax(own):
    saved = own("own_parts:EXOTIC")
    model = Model(saved, batch_size=2)
    assert model.predict(eye(2)).graded.all() and model.for_job(1).engine == "jax"
    with pytest.raises(UserError, match=r"primitive 'bessel_i0e'.*`engine=jax`"):
        Model(saved, engine="onnx").predict(eye(2))


def test_a_users_code_that_is_translated_wrongly_is_caught(own, monkeypatch):
    monkeypatch.setitem(translate._RULES, "tanh", elementwise.RULES["cos"])
    with pytest.raises(UserError, match="differ from JAX's"):
        Model(own("ordinal"), engine="onnx").predict(eye(2))


def test_only_a_large_job_goes_to_an_accelerator(monkeypatch):
    model = load_model(MODEL)
    assert model.for_job(10 * LARGE_JOB).engine == "onnx"
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name == "jax_plugins")
    assert model.for_job(LARGE_JOB).engine == "onnx"  # a plugin, but no device
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert [model.for_job(count).engine for count in (12, LARGE_JOB)] == ["onnx", "jax"]
    assert load_model(MODEL, engine="onnx").for_job(LARGE_JOB).engine == "onnx"


def test_a_graph_is_translated_again_only_if_it_is_damaged_or_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("DRJAX_CACHE", str(tmp_path))
    made = []
    monkeypatch.setattr(onnx_engine, "_translate", lambda *_: made.append(1) or b"a graph")
    saved = load_model(MODEL).saved

    def translations(saved):
        made.clear()
        assert onnx_engine.cached_graph(saved) == onnx_engine.cached_graph(saved) == b"a graph"
        return len(made)

    assert translations(saved) == 1
    assert translations(dataclasses.replace(saved, variables=saved.variables)) == 0
    (entry,) = (tmp_path / "graphs").iterdir()
    for damaged in (b"", entry.read_bytes()[:-1], entry.read_bytes()[:-1] + b"!"):
        entry.write_bytes(damaged)
        assert translations(saved) == 1
    doubled = jax.tree.map(lambda x: 2 * x, saved.variables)
    assert translations(dataclasses.replace(saved, variables=doubled)) == 1
    flipped = dataclasses.replace(saved.architecture, flips=2)
    assert translations(dataclasses.replace(saved, architecture=flipped)) == 1
    monkeypatch.setattr(onnx_engine, "code_digest", lambda: "a newer drjax")
    assert translations(saved) == 1
    monkeypatch.setenv("DRJAX_CACHE", str(entry))  # no folder can be made there
    assert translations(saved) == 2


def test_a_warm_predict_imports_no_jax_and_leaves_no_trace_of_telemetry(tmp_path):
    load_model(MODEL).for_job(1)
    code = """
import os, sys
from drjax.cli.main import main

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(watch)
assert main(sys.argv[1:]) == 0
assert "onnxruntime" in sys.modules
assert not (slow := {"jax", "flax", "onnx", "scipy"} & set(sys.modules)), slow
"""
    (home := tmp_path / "home").mkdir()
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    flags = [MODEL / "photographs", f"--model={MODEL}", f"--output={tmp_path / 'grades.csv'}"]
    command = [sys.executable, "-c", code, "predict", *flags]
    subprocess.run(command, env=inherited | {"HOME": str(home)}, check=True)
    assert not list(home.iterdir())  # where the runtime would keep its device's ID
