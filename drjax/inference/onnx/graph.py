"""ONNX operators as linked nodes, and their way into a file's bytes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from onnx import helper, numpy_helper

from drjax.inference.onnx import Untranslatable

OPSET = 18
UNTRANSLATED = "Untranslated"  # stands where a rule is missing, and cannot be written


class Node:
    """One operator, standing for its first output. An input that is an array is a constant."""

    def __init__(self, op: str, *inputs: "Data", **attributes: Any) -> None:
        self.op, self.inputs, self.attributes = op, list(inputs), attributes
        self.summed: tuple[int, int] | None = None  # a ReduceSum's rank and number of terms


Data = Node | np.ndarray


def graph_input(index: int) -> Node:
    return Node("Input", index=index)


def integers(values: Iterable[int]) -> np.ndarray:
    return np.array(list(values), np.int64)


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def in_order(outputs: Iterable[Data]) -> list[Node]:
    """The nodes that the outputs need, each after its inputs."""
    done: dict[Node, None] = {}
    stack = [data for data in outputs if isinstance(data, Node)][::-1]
    while stack:  # a network is deeper than Python's stack
        inputs = (data for data in stack[-1].inputs if isinstance(data, Node))
        if waiting := [node for node in inputs if node not in done]:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return list(done)


def to_model(
    inputs: Mapping[str, jax.ShapeDtypeStruct],
    outputs: Mapping[str, tuple[Data, jax.ShapeDtypeStruct]],
) -> onnx.ModelProto:
    """Equal constants are stored once, so an unrolled loop repeats no weights."""
    names: dict[Node, str] = {}
    constants: dict[str, np.ndarray] = {}

    def name_of(data: Data) -> str:
        if isinstance(data, Node):
            return names[data]
        described = f"{data.shape}{data.dtype}".encode() + data.tobytes()
        name = f"constant_{hashlib.sha256(described).hexdigest()[:16]}"
        constants[name] = data
        return name

    protos: list[onnx.NodeProto] = []
    for node in in_order(data for data, _ in outputs.values()):
        if node.op == UNTRANSLATED:
            raise Untranslatable(node.attributes["cause"])
        if node.op == "Input":
            names[node] = list(inputs)[node.attributes["index"]]
            continue
        name = names[node] = f"{node.op}_{len(protos)}"
        made = [name, f"{name}_indices"] if node.op == "TopK" else [name]
        used = list(map(name_of, node.inputs))
        protos.append(helper.make_node(node.op, used, made, name, **node.attributes))
    for name, (data, _) in outputs.items():
        protos.append(helper.make_node("Identity", [name_of(data)], [name]))
    graph = helper.make_graph(
        protos,
        "drjax",
        _declared(inputs),
        _declared({name: kind for name, (_, kind) in outputs.items()}),
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="drjax")


def _declared(kinds: Mapping[str, jax.ShapeDtypeStruct]) -> Sequence[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(
            name,
            element_type(kind.dtype),
            [n if isinstance(n, int) else str(n) for n in kind.shape],
        )
        for name, kind in kinds.items()
    ]
