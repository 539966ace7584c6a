"""A jaxpr's array as ONNX data whose axes may lie in any order.

JAX has channels last and ONNX's convolutions have them first. So a transpose, a broadcast or a new
axis only changes the labels here, and data moves when an operator needs it to. A network's maps
then stay channels-first from its first convolution to its last.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from drjax.inference.onnx import Untranslatable
from drjax.inference.onnx.graph import Data, Node, graph_input, integers

Axes = tuple[int | None, ...]
Shape = tuple[Any, ...]  # whole numbers, and multiples of BATCH

(BATCH,) = jax.export.symbolic_shape("batch")


class Tensor(NamedTuple):
    """`axes` says which of the array's axes each axis of `data` holds, or None for a spare one.

    A spare axis has length 1. The array is the same all along any axis that is not held.
    """

    data: Data
    axes: Axes
    shape: Shape
    dtype: np.dtype

    @property
    def held(self) -> list[int]:
        return [axis for axis in self.axes if axis is not None]

    @property
    def is_constant(self) -> bool:
        return isinstance(self.data, np.ndarray)


def tensor(data: Data, like: Any, axes: Iterable[int | None] | None = None) -> Tensor:
    """A tensor of the shape and dtype of `like`, by default with its axes in their own order."""
    _refuse_keys(like)
    shape = tuple(like.shape)
    axes = range(len(shape)) if axes is None else axes
    held = tuple(None if axis is None or shape[axis] == 1 else axis for axis in axes)
    return Tensor(data, held, shape, np.dtype(like.dtype))


def constant(value: Any, dtype: Any = None) -> Tensor:
    _refuse_keys(value)
    array = np.asarray(value, dtype)
    return tensor(array, array)


def relabelled(x: Tensor, like: Any, new_axis: Any) -> Tensor:
    """The same data, with each held axis as `new_axis[axis]` of an array shaped `like`."""
    return tensor(x.data, like, (None if axis is None else new_axis[axis] for axis in x.axes))


def arranged(x: Tensor, axes: Iterable[int | None]) -> Data:
    """The data with its axes in this order. One that is not held has length 1."""
    target = tuple(axis if axis in x.held else None for axis in axes)
    if target == x.axes:
        return x.data
    order = [x.held.index(axis) for axis in target if axis is not None]
    spare, added = ([i for i, axis in enumerate(a) if axis is None] for a in (x.axes, target))
    data = x.data
    if isinstance(data, np.ndarray):
        return np.expand_dims(data.squeeze(tuple(spare)).transpose(order), added)
    if spare:
        data = Node("Squeeze", data, integers(spare))
    if order != sorted(order):
        data = Node("Transpose", data, perm=order)
    return Node("Unsqueeze", data, integers(added)) if added else data


def filled(x: Tensor, axes: Iterable[int | None] | None = None) -> Data:
    """As `arranged`, but with every axis at its whole length."""
    axes = tuple(range(len(x.shape)) if axes is None else axes)
    data = arranged(x, axes)
    lengths = [1 if axis is None or axis in x.held else x.shape[axis] for axis in axes]
    if all(length == 1 for length in lengths):
        return data
    if isinstance(data, np.ndarray) and is_static(lengths):
        return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(lengths)))
    for place, length in enumerate(lengths):
        if length == 0:  # ONNX Runtime 1.32 would drop an Expand to nothing, as if it did nothing
            data = Node("Slice", data, integers([0]), integers([0]), integers([place]))
    return Node("Expand", data, _lengths(lengths))


def layout_of(x: Tensor, needed: Iterable[int] = ()) -> Axes:
    """The order nearest to its own that holds the whole array, and the `needed` axes."""
    axes, long = list(x.axes), (axis for axis, length in enumerate(x.shape) if length != 1)
    for axis in sorted({*needed, *long} - set(x.held)):
        if None in axes:
            axes[axes.index(None)] = axis
        else:
            axes.insert(sum(other is not None and other < axis for other in axes), axis)
    return tuple(axes)


def is_static(shape: Sequence[Any]) -> bool:
    return not any(map(jax.export.is_symbolic_dim, shape))


def _refuse_keys(array: Any) -> None:
    if jax.dtypes.issubdtype(getattr(array, "dtype", float), jax.dtypes.prng_key):
        raise Untranslatable("it draws random numbers")


def _lengths(shape: Sequence[Any]) -> Data:
    if is_static(shape):
        return integers(shape)
    return Node("Concat", *map(_length, shape), axis=0)


def _length(length: Any) -> Data:
    if is_static([length]):
        return integers([length])
    if length != BATCH:
        raise Untranslatable(f"an axis has the length {length}")
    return Node("Shape", graph_input(0), end=1)
