"""A saved model as an ONNX file's bytes, translated from the forward pass that JAX runs."""

import json

import cv2
import jax
import numpy as np
from onnx import helper

from drjax.grades import NOTICE
from drjax.inference.engines.onnx_runtime import open_session
from drjax.inference.forward import infer
from drjax.inference.onnx import Untranslatable
from drjax.inference.onnx.translate import translate
from drjax.inference.saved_model import SavedModel, describe
from drjax.inference.trees import flatten
from drjax.model.architecture import Compute
from drjax.model.grader import Variables
from drjax.model.loops import compiler_options
from drjax.stats.calibration import Calibration

TOLERANCE = 1e-3  # of a probability, or of a larger output's size


def to_onnx(saved: SavedModel, calibration: Calibration | None) -> bytes:
    """A graph from `view0`, `view1` and so on to `Inferred`'s fields. Raises Untranslatable."""

    def forward(variables: Variables, *views: jax.Array) -> dict[str, jax.Array]:
        return flatten(infer(saved.architecture, Compute("stock"), variables, views, calibration))

    with jax.default_device("cpu"):
        model = translate(forward, saved.variables, _inputs(saved))
    reference = np.asarray(saved.preprocessing.reference).tolist()
    described = describe(saved) | {
        "histogram_reference": reference,
        "calibration": calibration and calibration._asdict(),
    }
    helper.set_model_props(model, {"drjax": json.dumps(described)})
    model.doc_string = NOTICE
    return model.SerializeToString()


def check_against_jax(graph: bytes, saved: SavedModel, calibration: Calibration | None) -> float:
    """The largest gap in a probability, on generated views. Raises Untranslatable if large."""
    views = {name: _generated(kind.shape[0]) for name, kind in _inputs(saved).items()}
    session = open_session(graph)
    names = [entry.name for entry in session.get_outputs()]
    found = dict(zip(names, session.run(names, views), strict=True))
    reference = jax.jit(infer, static_argnums=(0, 1, 4), compiler_options=compiler_options())
    inputs = saved.variables, list(views.values())
    expected = flatten(reference(saved.architecture, Compute(), *inputs, calibration))
    for name in names:
        if found[name].dtype.kind == "f":  # an answer may tip either way at a boundary
            gap = abs(found[name] - expected[name]).max()
            if not gap <= TOLERANCE * max(1, abs(found[name]).max()):
                raise Untranslatable(f"its {name} then differ from JAX's by {gap:.2g}")
    return float(abs(found["cumulative_probs"] - expected["cumulative_probs"]).max())


def _inputs(saved: SavedModel) -> dict[str, jax.ShapeDtypeStruct]:
    return {
        f"view{branch}": jax.ShapeDtypeStruct((side, side, 3), np.uint8)
        for branch, (_, side) in enumerate(saved.preprocessing.views)
    }


def _generated(side: int) -> np.ndarray:
    """Two mottled orange squares. Plain noise would drive a trained network to its extremes."""
    mottles = np.random.default_rng(0).normal((150, 80, 40), 15, (2, 12, 12, 3)).clip(0, 255)
    return np.array([cv2.resize(image, (side, side)) for image in mottles], np.uint8)
