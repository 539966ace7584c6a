"""Rules for the primitives that work element by element."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from drjax.inference.onnx import Untranslatable
from drjax.inference.onnx.graph import Data, Node, element_type
from drjax.inference.onnx.tensors import Tensor, arranged, tensor

_OPERATORS = {
    **{name: name.capitalize() for name in ("abs", "add", "and", "ceil", "cos", "div", "erf")},
    **{name: name.capitalize() for name in ("exp", "floor", "log", "max", "min", "mul", "neg")},
    **{name: name.capitalize() for name in ("not", "or", "pow", "sign", "sin", "sqrt", "sub")},
    **{
        "tanh": "Tanh",
        "logistic": "Sigmoid",
        "xor": "Xor",
        "add_any": "Add",
        "eq": "Equal",
        "lt": "Less",
    },
    **{"gt": "Greater", "le": "LessOrEqual", "ge": "GreaterOrEqual"},
}


def combined(build: Callable[..., Data], out: Any, *operands: Tensor) -> Tensor:
    """`build` of the operands' data, laid out as the largest of them already is."""
    largest = max(operands, key=lambda x: (not x.is_constant, len(x.held), len(x.axes)))
    needed = {axis for x in operands for axis in x.held}
    axes = largest.axes if needed <= set(largest.axes) else tuple(sorted(needed))
    data = (arranged(x, axes if x.held or x is largest else ()) for x in operands)
    return tensor(build(*data), out, axes)


def _rule(build: Callable[..., Data]) -> Callable[..., Tensor]:
    return lambda out, *operands, **_: combined(build, out, *operands)


def _number(value: float) -> np.ndarray:
    return np.array(value, np.float32)


def _select(out: Any, which: Tensor, *cases: Tensor) -> Tensor:
    if which.dtype != bool:
        raise Untranslatable("it selects by a number")

    def build(which: Data, no: Data, yes: Data) -> Node:
        if out.dtype == bool:  # ONNX Runtime has no Where for them
            return Node("Or", Node("And", which, yes), Node("And", Node("Not", which), no))
        return Node("Where", which, yes, no)

    return combined(build, out, which, *cases)


def _convert(out: Any, x: Tensor, **_: Any) -> Tensor:
    if x.dtype == out.dtype:
        return x
    return tensor(Node("Cast", x.data, to=element_type(out.dtype)), out, x.axes)


def _integer_power(out: Any, x: Tensor, *, y: int) -> Tensor:
    return tensor(Node("Pow", x.data, np.array(y, x.dtype)), out, x.axes)


RULES: dict[str, Callable[..., Any]] = {
    **{name: _rule(functools.partial(Node, op)) for name, op in _OPERATORS.items()},
    "clamp": _rule(lambda low, x, high: Node("Min", Node("Max", x, low), high)),
    "convert_element_type": _convert,
    "erfc": _rule(lambda x: Node("Sub", _number(1), Node("Erf", x))),
    "expm1": _rule(lambda x: Node("Sub", Node("Exp", x), _number(1))),
    "integer_pow": _integer_power,
    "is_finite": _rule(lambda x: Node("Less", Node("Abs", x), _number(np.inf))),
    "log1p": _rule(lambda x: Node("Log", Node("Add", x, _number(1)))),
    "ne": _rule(lambda x, y: Node("Not", Node("Equal", x, y))),
    "rem": _rule(functools.partial(Node, "Mod", fmod=1)),
    "rsqrt": _rule(lambda x: Node("Reciprocal", Node("Sqrt", x))),
    "select_n": _select,
    "square": _rule(lambda x: Node("Mul", x, x)),
}
