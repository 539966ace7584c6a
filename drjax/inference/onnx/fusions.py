"""Turns runs of JAX's small primitives into the larger operators that runtimes have kernels for."""

import collections
from collections.abc import Iterable
from typing import TypeGuard

import numpy as np

from drjax.inference.onnx.graph import Data, Node, in_order


def fuse(outputs: Iterable[Data]) -> None:
    """Rewrites the nodes in place. Each keeps its value, but for rounding."""
    outputs = list(outputs)
    nodes = in_order(outputs)
    used = (data for node in nodes for data in node.inputs)
    uses = collections.Counter(data for data in (*used, *outputs) if isinstance(data, Node))
    hidden = set(in_order(node for node in nodes if node.op in ("Conv", "MatMul", "Einsum")))
    for node in nodes:
        if node.op == "Sigmoid" and node not in hidden:
            vars(node).update(vars(_exact_sigmoid(*node.inputs)))
        if len(node.inputs) != 2:
            continue
        x, y = node.inputs
        if node.op in ("Add", "Mul", "Max") and not isinstance(x, Node):
            x, y = y, x
        if isinstance(x, Node) and (
            better := (uses[x] == 1 and _folded(node.op, x, y)) or _named(node.op, x, y)
        ):
            vars(node).update(vars(better))


def _exact_sigmoid(x: Data) -> Node:
    """ONNX Runtime's own rounds a small probability to a multiple of 6e-8. That does for a hidden
    layer, but a calibration takes the log-odds of an output, and AUC takes its rank.
    """
    return Node("Reciprocal", Node("Add", Node("Exp", Node("Neg", x)), np.array(1, np.float32)))


def _folded(op: str, x: Node, y: Data) -> Node | None:
    """A convolution that does each channel's shift or scale too, as BatchNorm and biases need."""
    if x.op != "Conv" or op not in ("Add", "Sub", "Mul", "Div") or not isinstance(y, np.ndarray):
        return None
    images, kernel, *biases = x.inputs
    if not isinstance(kernel, np.ndarray):
        return None
    if y.size != 1 and y.shape != (1, len(kernel), *[1] * (kernel.ndim - 2)):
        return None
    bias = biases[0] if biases else np.zeros(len(kernel), kernel.dtype)
    apply = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}[op]
    if op in ("Mul", "Div"):
        kernel = apply(kernel, y.reshape(-1, *[1] * (kernel.ndim - 1)))
    return Node("Conv", images, kernel, apply(np.asarray(bias), y.ravel()), **x.attributes)


def _named(op: str, x: Node, y: Data) -> Node | None:
    if op == "Max" and _is_number(y, 0) and y.dtype.kind == "f":
        return Node("Relu", x)
    if op == "Div" and x.op == "ReduceSum" and x.summed and _is_number(y, x.summed[1]):
        terms, axes = x.inputs
        if y.dtype.kind != "f":
            return None
        if x.summed[0] == 4 and np.array_equal(np.asarray(axes), [2, 3]):
            return Node("GlobalAveragePool", terms)
        return Node("ReduceMean", terms, axes, **x.attributes)
    if op == "Div" and x.op == "Exp" and _is(y, "ReduceSum") and y.inputs[0] is x:
        return _softmax(x.inputs[0], np.asarray(y.inputs[1]))
    return None


def _softmax(logits: Data, axes: np.ndarray) -> Node | None:
    if len(axes) != 1:
        return None
    if _is(logits, "Sub"):  # Softmax takes the maximum off for itself
        shift = logits.inputs[1]
        while _is(shift, "Max") and any(_is_number(data, -np.inf) for data in shift.inputs):
            shift = max(shift.inputs, key=lambda data: isinstance(data, Node))
        if _is(shift, "ReduceMax") and shift.inputs[0] is logits.inputs[0]:
            logits = (
                shift.inputs[0] if np.array_equal(np.asarray(shift.inputs[1]), axes) else logits
            )
    return Node("Softmax", logits, axis=axes.item())


def _is(data: Data, op: str) -> TypeGuard[Node]:
    return isinstance(data, Node) and data.op == op


def _is_number(data: Data, number: float) -> TypeGuard[np.ndarray]:
    return isinstance(data, np.ndarray) and data.ndim == 0 and data.item() == number
