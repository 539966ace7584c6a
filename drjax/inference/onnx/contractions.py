"""Rules for the primitives that combine many elements: products, convolutions and reductions."""

import functools
import itertools
import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from drjax.inference.onnx import Untranslatable, shapes
from drjax.inference.onnx.elementwise import combined
from drjax.inference.onnx.graph import Node, element_type, integers
from drjax.inference.onnx.tensors import Tensor, constant, filled, is_static, layout_of, tensor

_LONGEST_RUNNING = 64  # a running product or extreme is written out step by step


def _dot(out: Any, x: Tensor, y: Tensor, *, dimension_numbers: Any, **_: Any) -> Tensor:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(len(x.shape)) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(len(y.shape)) if axis not in (*y_summed, *y_batch)]
    matrix = len(x_summed) == len(y_free) == 1

    axes = layout_of(x)
    if matrix and y.is_constant and not x_batch and len(axes) == 4 and axes[1] in x_summed:
        # On channels-first maps, a product with a matrix is a 1×1 convolution.
        kernel = filled(y, [*y_free, *y_summed, None, None])
        places = {axis: place for place, axis in enumerate([*x_free, *x_summed])}
        result_axes = (None if axis is None else places[axis] for axis in axes)
        return tensor(Node("Conv", filled(x, axes), kernel, kernel_shape=[1, 1]), out, result_axes)
    if matrix and (len(x_free) == 1 or not x_batch):
        left, right = [*x_batch, *x_free, *x_summed], [*y_batch, *y_summed, *y_free]
        return tensor(Node("MatMul", filled(x, left), filled(y, right)), out)

    letters = iter(string.ascii_lowercase)
    batch, summed, ours, theirs = (
        "".join(itertools.islice(letters, len(group)))
        for group in (x_batch, x_summed, x_free, y_free)
    )
    left, right = [*x_batch, *x_summed, *x_free], [*y_batch, *y_summed, *y_free]
    equation = f"{batch}{summed}{ours},{batch}{summed}{theirs}->{batch}{ours}{theirs}"
    return tensor(Node("Einsum", filled(x, left), filled(y, right), equation=equation), out)


def _convolve(
    out: Any,
    x: Tensor,
    kernel: Tensor,
    *,
    dimension_numbers: Any,
    window_strides: Sequence[int],
    padding: Any,
    lhs_dilation: Sequence[int],
    rhs_dilation: Sequence[int],
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> Tensor:
    if batch_group_count != 1:
        raise Untranslatable("it takes the gradient of a grouped convolution's kernel")
    x_axes, kernel_axes, result_axes = dimension_numbers  # each in ONNX's order
    if set(lhs_dilation) != {1} or np.min(padding) < 0:  # as in a strided convolution's gradient
        spread = {axis: (*padding[n], lhs_dilation[n] - 1) for n, axis in enumerate(x_axes[2:])}
        config = [spread.get(axis, (0, 0, 0)) for axis in range(len(x.shape))]
        x, padding = shapes.pad(x, constant(0, x.dtype), config), np.zeros_like(padding)
    node = Node(
        "Conv",
        filled(x, x_axes),
        filled(kernel, kernel_axes),
        kernel_shape=[kernel.shape[axis] for axis in kernel_axes[2:]],
        strides=window_strides,
        pads=[int(pads[end]) for end in (0, 1) for pads in padding],
        dilations=rhs_dilation,
        group=feature_group_count,
    )
    return tensor(node, out, result_axes)


def _pool(
    op: str,
    out: Any,
    x: Tensor,
    *,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Any,
    base_dilation: Sequence[int],
    window_dilation: Sequence[int],
) -> Tensor:
    windows = zip(window_dimensions, window_strides, padding, strict=True)
    still = [axis for axis, window in enumerate(windows) if window == (1, 1, (0, 0))]
    moving = [axis for axis in range(len(x.shape)) if axis not in still]
    if len(still) != 2 or {*base_dilation, *window_dilation} != {1}:
        raise Untranslatable("it pools over something other than an image")
    axes = [*still, *moving]
    node = Node(
        op,
        filled(x, axes),
        kernel_shape=[window_dimensions[axis] for axis in moving],
        strides=[window_strides[axis] for axis in moving],
        pads=[int(padding[axis][end]) for end in (0, 1) for axis in moving],
    )
    if op == "AveragePool":  # JAX's is a sum
        node.attributes["count_include_pad"] = 1
        node = Node("Mul", node, np.array(math.prod(window_dimensions), x.dtype))
    return tensor(node, out, axes)


def _reduce(op: str, out: Any, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    """The reduced axes stay as spare ones, so that pooled features stay fit for a convolution."""
    lengths = [x.shape[axis] for axis in axes]
    if not is_static(lengths):
        raise Untranslatable("it mixes the photographs of a batch")
    layout = layout_of(x, axes)
    data, places = filled(x, layout), sorted(map(layout.index, axes))
    if x.dtype == bool:
        data = Node("Cast", data, to=element_type(np.int32))
    if op.startswith("Arg"):
        node = Node(op, data, axis=places[0])
    else:
        node = Node(op, data, integers(places), noop_with_empty_axes=1)
        node.summed = len(layout), math.prod(lengths)
    if x.dtype == bool or op.startswith("Arg"):
        node = Node("Cast", node, to=element_type(out.dtype))
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    return tensor(node, out, (kept.index(axis) if axis in kept else None for axis in layout))


def _running(op: str, out: Any, x: Tensor, *, axis: int, reverse: bool) -> Tensor:
    if not is_static([x.shape[axis]]) or x.shape[axis] > _LONGEST_RUNNING:
        raise Untranslatable("it accumulates along a long axis")
    step, node = -1 if reverse else 1, functools.partial(Node, op)
    rows = shapes.unstack(x, axis)[::step]
    totals = list(itertools.accumulate(rows, lambda total, row: combined(node, row, total, row)))
    return shapes.stack(totals[::step], axis)


def _sort(outs: Any, x: Tensor, *others: Tensor, dimension: int, **_: Any) -> list[Tensor]:
    if others or not is_static([x.shape[dimension]]):
        raise Untranslatable("it sorts one array by another")
    every = integers([x.shape[dimension]])
    return [tensor(Node("TopK", filled(x), every, axis=dimension, largest=0), x)]


_REDUCTIONS = {
    **{"reduce_sum": "ReduceSum", "reduce_prod": "ReduceProd", "argmax": "ArgMax"},
    **{"reduce_max": "ReduceMax", "reduce_min": "ReduceMin", "argmin": "ArgMin"},
    **{"reduce_or": "ReduceMax", "reduce_and": "ReduceMin"},
}
_RUNNING = {"cumsum": "Add", "cumprod": "Mul", "cummax": "Max", "cummin": "Min"}
RULES: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_reduce, op) for name, op in _REDUCTIONS.items()},
    **{name: functools.partial(_running, op) for name, op in _RUNNING.items()},
    "conv_general_dilated": _convolve,
    "dot_general": _dot,
    "reduce_window_max": functools.partial(_pool, "MaxPool"),
    "reduce_window_sum": functools.partial(_pool, "AveragePool"),
    "sort": _sort,
}
