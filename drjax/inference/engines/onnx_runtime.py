"""The one place that imports ONNX Runtime, so that its telemetry is always off."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

# Its official builds report to Microsoft by default, from the moment that they start. The variable
# stops the uploader from being made. The call covers Windows' event tracing, which ignores it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _errors

from drjax.inference.onnx import Untranslatable

onnxruntime.disable_telemetry_events()

VERSION = onnxruntime.__version__
Session: TypeAlias = onnxruntime.InferenceSession


def open_session(graph: bytes, threads: int = 1, batch_size: int | None = None) -> Session:
    """Several threads may run one session at once. A known batch size lets it plan its memory."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors are raised too
    # A waiting thread would otherwise spin on a core that a decoder needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if batch_size:
        options.add_free_dimension_override_by_name("batch", batch_size)
    try:
        # Named, because the default list begins with a provider that calls Azure.
        return Session(graph, options, providers=["CPUExecutionProvider"])
    except (_errors.Fail, _errors.InvalidGraph, _errors.NotImplemented) as error:
        raise Untranslatable(f"ONNX Runtime cannot run it: {error}") from error


def run(session: Session, inputs: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Every output by name, given the inputs in order."""
    given = {entry.name: x for entry, x in zip(session.get_inputs(), inputs, strict=True)}
    names = [entry.name for entry in session.get_outputs()]
    return dict(zip(names, session.run(names, given), strict=True))
