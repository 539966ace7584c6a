import collections
import functools
import json

import jax
import numpy as np
import onnx
import pytest
from eyes import MODEL
from random_models import random_model

from drjax import load_model
from drjax.cli.main import main
from drjax.inference.engines.onnx_runtime import open_session, run
from drjax.inference.export import to_onnx
from drjax.inference.forward import infer
from drjax.inference.trees import flatten
from drjax.model.architecture import Architecture, Compute
from drjax.model.backbones import BACKBONES
from drjax.model.fusion import FUSIONS
from drjax.model.heads import HEADS
from drjax.stats.calibration import Calibration

CALIBRATED = MODEL.with_name("model_format2")
MOVED = Calibration(0.7, (0.5, -0.2, 0.1, 1.0), 0.3, referral=(1.3, -0.4))


def assert_agrees(saved, evidence=False):
    """Returns the graph's operators."""
    rng = np.random.default_rng(1)
    shades = np.uint8([1, 2, 9]).reshape(3, 1, 1, 1)
    views = [
        rng.integers(0, 256, (3, s, s, 3), np.uint8) // shades for _, s in saved.preprocessing.views
    ]
    graph = to_onnx(saved, saved.calibration, evidence)
    quickly = {"xla_backend_optimization_level": 0}
    reference = jax.jit(
        functools.partial(infer, evidence=evidence),
        static_argnums=(0, 1, 4),
        compiler_options=quickly,
    )
    inferred = reference(
        saved.architecture, Compute("stock"), saved.variables, views, saved.calibration
    )
    found, expected = run(open_session(graph), views), flatten(jax.device_get(inferred))
    alone = run(
        open_session(graph, batch_size=1), [view[:1] for view in views]
    )  # as the engine does
    assert found.keys() == expected.keys()
    tolerance = 1e-5 * max(1, abs(expected["features"]).max())
    assert np.ptp(expected["features"], axis=0).max() > 100 * tolerance  # the pixels do matter
    for name, column in expected.items():
        np.testing.assert_allclose(found[name], column, 0, tolerance, err_msg=name, strict=True)
        np.testing.assert_allclose(alone[name], column[:1], 0, tolerance, err_msg=name)
    return collections.Counter(node.op_type for node in onnx.load_from_string(graph).graph.node)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_agrees_with_jax(backbone):
    saved = random_model(Architecture((backbone,), "concat"), side=42)
    operators = assert_agrees(saved)
    if BACKBONES[backbone].any_layout:  # the convolutional ones
        assert (operators["Transpose"], operators["Reshape"], operators["Sqrt"]) == (1, 0, 0)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_fusion_agrees_with_jax(fusion):
    assert_agrees(random_model(Architecture(("tiny", "tiny"), fusion)), evidence=True)


@pytest.mark.parametrize("head", HEADS)
def test_every_head_agrees_with_jax_calibrated_and_as_a_further_task(head):
    architecture = Architecture(("tiny",), "concat", head, tasks=(("other", head),))
    assert_agrees(random_model(architecture, calibration=MOVED), evidence=True)


def test_flips_with_peaks_and_cutpoints_agree_with_jax():
    architecture = Architecture(("tiny",), "concat", flips=4, pooling="mean_max")
    cut = Calibration(cutpoints=(1, 2, 2.1, 3))
    assert_agrees(random_model(architecture, calibration=cut), evidence=True)


def test_evidence_that_runs_backwards_through_a_backbone_agrees_with_jax():
    architecture = Architecture(("v2_b0",), "concat", pooling="mean_max")
    assert_agrees(random_model(architecture, side=64), evidence=True)


def test_the_command_writes_a_calibrated_model_that_agrees_with_predict(tmp_path, capsys):
    output = tmp_path / "model.onnx"
    assert main(["export", f"--model={CALIBRATED}", f"--output={output}"]) == 0
    assert "view1: the clahe view, shaped (batch, 64, 64, 3)" in capsys.readouterr().out
    onnx.checker.check_model(output, full_check=True)

    model = load_model(CALIBRATED)
    rows = model.predict(MODEL / "photographs")
    found = run(open_session(output.read_bytes()), model.preprocess(MODEL / "photographs"))
    np.testing.assert_allclose(found["p_grade"], rows.p_grade, atol=1e-5)
    np.testing.assert_array_equal(found["grade"], rows.grade)
    np.testing.assert_array_equal(found["referable"], rows.referable)
    described = json.loads(onnx.load(output).metadata_props[0].value)
    assert described["calibration"]["threshold"] == 0.1
    assert np.shape(described["histogram_reference"]) == (3, 256)


@pytest.mark.parametrize("name", ["mine.onnx", "mine.csv"])
def test_the_command_replaces_no_file_of_the_users(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["export", f"--model={MODEL}", f"--output={tmp_path / name}"]) == 1
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"
