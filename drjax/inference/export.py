"""A saved model as an ONNX file's bytes, translated from the forward pass that JAX runs."""

import functools
import json

import cv2
import jax
import numpy as np
from onnx import helper

from drjax.grades import NOTICE
from drjax.inference.engines.onnx_runtime import open_session, run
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


def to_onnx(saved: SavedModel, calibration: Calibration | None, evidence: bool = False) -> bytes:
    """A graph from `view0`, `view1` and so on to `Inferred`'s fields. Raises Untranslatable."""

    def forward(variables: Variables, *views: jax.Array) -> dict[str, jax.Array]:
        model = saved.architecture, Compute("stock"), variables
        return flatten(infer(*model, views, calibration, evidence=evidence))

    inputs = {
        f"view{branch}": jax.ShapeDtypeStruct((side, side, 3), np.uint8)
        for branch, (_, side) in enumerate(saved.preprocessing.views)
    }
    with jax.default_device("cpu"):
        model = translate(forward, saved.variables, inputs)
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
    views = [_generated(side) for _, side in saved.preprocessing.views]
    found = run(open_session(graph), views)
    forward = functools.partial(
        infer,
        saved.architecture,
        Compute(),
        calibration=calibration,
        evidence="evidence/0" in found,
    )
    expected = flatten(
        jax.jit(forward, compiler_options=compiler_options())(saved.variables, views)
    )
    # The runtime rewrites a graph differently once it knows that a batch is one photograph.
    alone = run(open_session(graph, batch_size=1), [view[:1] for view in views])
    for name, column in (*found.items(), *alone.items()):
        if column.dtype.kind == "f":  # an answer may tip either way at a boundary
            gap = abs(column - np.asarray(expected[name])[: len(column)]).max()
            if not gap <= TOLERANCE * max(1, abs(column).max()):
                raise Untranslatable(f"its {name} then differ from JAX's by {gap:.2g}")
    return float(abs(found["cumulative_probs"] - expected["cumulative_probs"]).max())


def _generated(side: int) -> np.ndarray:
    """Two mottled orange squares. Plain noise would drive a trained network to its extremes."""
    mottles = np.random.default_rng(0).normal((150, 80, 40), 15, (2, 12, 12, 3)).clip(0, 255)
    return np.array([cv2.resize(image, (side, side)) for image in mottles], np.uint8)
