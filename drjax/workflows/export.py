"""Writes a saved model as one ONNX file, with its calibration."""

from pathlib import Path

from drjax.errors import UserError
from drjax.files import check_output, write_output
from drjax.inference.export import check_against_jax, to_onnx
from drjax.inference.model import Model
from drjax.inference.onnx import Untranslatable


def export(model: Model, output: Path) -> float:
    """Writes nothing unless the graph agrees with JAX. Returns the largest gap in a probability."""
    if output.suffix.lower() != ".onnx":
        raise UserError(f"The model is written as ONNX, so `output` must end in .onnx: {output}")
    check_output(output)
    saved = model.saved
    try:
        graph = to_onnx(saved, saved.calibration)
        gap = check_against_jax(graph, saved, saved.calibration)
    except Untranslatable as error:
        raise UserError(
            f"This model cannot be written as ONNX, because {error}. You can still use it in "
            "drjax, which runs it with JAX."
        ) from error
    with write_output(output) as draft:
        draft.write_bytes(graph)
    return gap
