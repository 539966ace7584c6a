"""Walks a jaxpr, and gives each primitive to its rule."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Literal

from drjax.inference.onnx import Untranslatable, contractions, elementwise, shapes
from drjax.inference.onnx.fusions import fuse
from drjax.inference.onnx.graph import UNTRANSLATED, Node, graph_input, to_model
from drjax.inference.onnx.tensors import (
    BATCH,
    Tensor,
    arranged,
    constant,
    filled,
    is_static,
    tensor,
)

_RULES = elementwise.RULES | shapes.RULES | contractions.RULES
# Primitives that only wrap a jaxpr, and the parameter that holds it.
_CALLS = {
    **dict.fromkeys(("jit", "checkpoint", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
# BatchNorm's arithmetic on its weights. JAX would compile each step anew for each width.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply},
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_CHANNELS_FIRST = (0, 3, 1, 2)


def translate(
    function: Callable[..., Mapping[str, jax.Array]],
    weights: Any,
    inputs: Mapping[str, jax.ShapeDtypeStruct],
) -> onnx.ModelProto:
    """A pure function as an ONNX model that takes a batch of any size.

    Args:
        function: Takes `weights` and a batch of each input, and returns its outputs by name.
        weights: A pytree of arrays. What is computed from them alone is computed now.
        inputs: One example's shape and dtype, by name. Images have their channels last.

    Raises:
        Untranslatable: No rule covers something that the function does.
    """
    batches = {k: jax.ShapeDtypeStruct((BATCH, *x.shape), x.dtype) for k, x in inputs.items()}
    try:
        jaxpr, kinds = jax.make_jaxpr(function, return_shape=True)(weights, *batches.values())
    except (TypeError, ValueError, jax.errors.InconclusiveDimensionOperation) as error:
        raise Untranslatable(f"it needs a batch of a fixed size: {error}") from error
    given = [tensor(graph_input(index), kind) for index, kind in enumerate(batches.values())]
    # Early, since ONNX Runtime is slow to broadcast over three channels that lie last.
    given = [
        tensor(arranged(x, _CHANNELS_FIRST), x, _CHANNELS_FIRST) if len(x.shape) == 4 else x
        for x in given
    ]
    results = _evaluate(jaxpr, [*map(constant, jax.tree.leaves(weights)), *given])
    by_name = jax.tree.unflatten(jax.tree.structure(kinds), list(map(filled, results)))
    fuse(by_name.values())
    return to_model(batches, {name: (by_name[name], kind) for name, kind in kinds.items()})


def _evaluate(jaxpr: Any, arguments: Sequence[Tensor]) -> list[Tensor]:
    constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    values = dict(zip(jaxpr.constvars, map(constant, constants), strict=True))
    values |= zip(jaxpr.invars, arguments, strict=True)

    def read(atom: Any) -> Tensor:
        is_literal = isinstance(atom, Literal)
        return constant(atom.val, atom.aval.dtype) if is_literal else values[atom]

    for equation in jaxpr.eqns:
        operands = list(map(read, equation.invars))
        try:
            results = _apply(equation, operands)
        except (Untranslatable, TypeError) as error:  # the second is a parameter that no rule knows
            # It matters only if an output needs it. Indexing and gradients leave much unused.
            gap = Node(UNTRANSLATED, *(x.data for x in operands), cause=str(error))
            results = [tensor(gap, variable.aval) for variable in equation.outvars]
        values |= zip(equation.outvars, results, strict=True)
    return list(map(read, jaxpr.outvars))


def _apply(equation: Any, operands: Sequence[Tensor]) -> Sequence[Tensor]:
    primitive, params = equation.primitive, equation.params
    name, outs = primitive.name, [variable.aval for variable in equation.outvars]
    if name in _CALLS:
        return _evaluate(params[_CALLS[name]], operands)
    if name == "scan":
        return _unroll(outs, *operands, **params)

    known = all(x.is_constant for x in operands) and all(
        is_static(x.shape) for x in (*operands, *outs)
    )
    if known and not equation.effects and name not in shapes.RELABELLINGS:
        arrays = list(map(filled, operands))
        folded = (
            _IN_NUMPY[name](*arrays) if name in _IN_NUMPY else primitive.bind(*arrays, **params)
        )
        results = folded if primitive.multiple_results else [folded]
        return [constant(array, out.dtype) for array, out in zip(results, outs, strict=True)]
    if name not in _RULES:
        raise Untranslatable(f"it uses JAX's primitive '{name}'")
    if primitive.multiple_results:
        return _RULES[name](outs, *operands, **params)
    return [_RULES[name](outs[0], *operands, **params)]


def _unroll(
    outs: Any, *operands: Tensor, jaxpr: Any, length: Any, reverse: bool, **_: Any
) -> list[Tensor]:
    """A scan, written out, since runtimes optimise a straight graph best."""
    if not is_static([length]):
        raise Untranslatable("it loops over the photographs of a batch")
    # JAX's versions spell these counts differently, but what is scanned always has an axis more.
    num_carry = sum(x.ndim == y.ndim for x, y in zip(outs, jaxpr.out_avals, strict=True))
    whole = sum(len(x.shape) == y.ndim for x, y in zip(operands, jaxpr.in_avals, strict=True))
    fixed, carried = operands[: whole - num_carry], list(operands[whole - num_carry : whole])
    scanned = [shapes.unstack(x, 0) for x in operands[whole:]]
    step, rows = -1 if reverse else 1, []
    for index in range(length)[::step]:
        results = _evaluate(jaxpr, [*fixed, *carried, *(x[index] for x in scanned)])
        carried = results[:num_carry]
        rows.append(results[num_carry:])
    return [*carried, *(shapes.stack(column, 0) for column in zip(*rows[::step], strict=True))]
