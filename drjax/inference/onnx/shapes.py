"""Rules for the primitives that move elements and compute nothing."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from drjax.inference.onnx import Untranslatable
from drjax.inference.onnx.elementwise import combined
from drjax.inference.onnx.graph import Node, integers
from drjax.inference.onnx.tensors import (
    Tensor,
    arranged,
    constant,
    filled,
    is_static,
    layout_of,
    relabelled,
    tensor,
)

_BEFORE_THE_FIRST = np.iinfo(np.int64).min


def _shaped(x: Tensor, shape: Sequence[Any]) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(tuple(shape), x.dtype)


def _resized(x: Tensor, axis: int, length: Any) -> jax.ShapeDtypeStruct:
    return _shaped(x, (*x.shape[:axis], length, *x.shape[axis + 1 :]))


def reshape(out: Any, x: Tensor, *, dimensions: Sequence[int] | None = None, **_: Any) -> Tensor:
    order = range(len(x.shape)) if dimensions is None else dimensions
    before = [axis for axis in order if x.shape[axis] != 1]
    after = [axis for axis, length in enumerate(out.shape) if length != 1]
    if [x.shape[axis] for axis in before] == [out.shape[axis] for axis in after]:
        return relabelled(x, out, dict(zip(before, after, strict=True)))
    data, lengths = filled(x, order), [n if is_static([n]) else -1 for n in out.shape]
    if isinstance(data, np.ndarray):
        return tensor(data.reshape(lengths), out)
    return tensor(Node("Reshape", data, integers(lengths)), out)


def sliced(x: Tensor, axis: int, start: int, stop: int, step: int = 1) -> Tensor:
    if (start, stop, step) == (0, x.shape[axis], 1):
        return x
    if not is_static([x.shape[axis], start, stop]):
        raise Untranslatable("it takes a part of the batch")
    rows = range(start, stop, step)
    like = _resized(x, axis, len(rows))
    if axis not in x.axes:
        return tensor(x.data, like, x.axes)
    place = x.axes.index(axis)
    if isinstance(x.data, np.ndarray):
        return tensor(x.data.take(rows, place), like, x.axes)
    bounds = start, _BEFORE_THE_FIRST if stop < 0 else stop, place, step
    return tensor(Node("Slice", x.data, *(integers([n]) for n in bounds)), like, x.axes)


def unstack(x: Tensor, axis: int) -> list[Tensor]:
    like = _shaped(x, x.shape[:axis] + x.shape[axis + 1 :])
    return [reshape(like, sliced(x, axis, row, row + 1)) for row in range(x.shape[axis])]


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    axes = layout_of(max(parts, key=lambda x: not x.is_constant), [axis])
    joined = Node("Concat", *(filled(x, axes) for x in parts), axis=axes.index(axis))
    return tensor(joined, _resized(parts[0], axis, sum(x.shape[axis] for x in parts)), axes)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    like = _shaped(parts[0], (*parts[0].shape[:axis], 1, *parts[0].shape[axis:]))
    return concatenate([reshape(like, x) for x in parts], axis)


def _slice(
    out: Any, x: Tensor, *, start_indices: Any, limit_indices: Any, strides: Any = None
) -> Tensor:
    for axis, bounds in enumerate(zip(start_indices, limit_indices, strict=True)):
        x = sliced(x, axis, *bounds, strides[axis] if strides else 1)
    return x


def _fixed(indices: Tensor) -> np.ndarray:
    if not isinstance(data := filled(indices), np.ndarray):
        raise Untranslatable("it picks elements by what the photograph shows")
    return data.astype(np.int64)


def _window(x: Tensor, starts: Mapping[int, int], sizes: Sequence[Any]) -> Tensor:
    for axis, size in enumerate(sizes):
        if size != x.shape[axis]:
            first = min(max(starts.get(axis, 0), 0), x.shape[axis] - size)
            x = sliced(x, axis, first, first + size)
    return x


def _dynamic_slice(out: Any, x: Tensor, *starts: Tensor, slice_sizes: Any) -> Tensor:
    cut = (axis for axis, size in enumerate(slice_sizes) if size != x.shape[axis])
    return _window(x, {axis: _fixed(starts[axis]).item() for axis in cut}, slice_sizes)


def _gather(
    out: Any, x: Tensor, indices: Tensor, *, dimension_numbers: Any, slice_sizes: Any, **_: Any
) -> Tensor:
    """What indexing becomes: one window, or the elements at fixed places."""
    rows, axes = _fixed(indices), dimension_numbers.start_index_map
    if not all(is_static([x.shape[axis]]) for axis in axes):
        raise Untranslatable("it takes a part of the batch")
    if not (
        (rows >= 0) & (rows + [slice_sizes[a] for a in axes] <= [x.shape[a] for a in axes])
    ).all():
        raise Untranslatable("it indexes beyond an array's end")
    starts = rows.reshape(-1, len(axes))
    first = dict(zip(axes, starts[0].tolist(), strict=True))
    if len(starts) == 1:
        return reshape(out, _window(x, first, slice_sizes))
    collapsed, kept = dimension_numbers.collapsed_slice_dims, dimension_numbers.offset_dims
    moving = np.ptp(starts, axis=0) > 0
    along = list(itertools.compress(axes, moving))
    if not along or set(along) - set(collapsed):
        raise Untranslatable("it takes several windows at once")
    x = _window(x, first, [x.shape[a] if a in along else n for a, n in enumerate(slice_sizes)])
    left = [axis for axis in range(len(x.shape)) if axis not in collapsed]
    flat = Node("Reshape", filled(x, [*left, *along]), integers([0] * len(left) + [-1]))  # 0 keeps
    places = np.ravel_multi_index(tuple(starts.T[moving]), [x.shape[axis] for axis in along])
    gathered = Node(
        "Gather", flat, places.astype(np.int64).reshape(rows.shape[:-1]), axis=len(left)
    )
    return tensor(gathered, out, [*kept, *(a for a in range(len(out.shape)) if a not in kept)])


def _tile(out: Any, x: Tensor, *, reps: Sequence[int]) -> Tensor:
    if not is_static(reps):
        raise Untranslatable("it tiles an array over the batch")
    return tensor(Node("Tile", filled(x), integers(reps)), out)


def reverse(x: Tensor, axes: Sequence[int]) -> Tensor:
    for axis in axes:
        x = sliced(x, axis, x.shape[axis] - 1, -1, -1)
    return x


def _split(outs: Any, x: Tensor, *, sizes: Sequence[int], axis: int) -> list[Tensor]:
    edges = itertools.accumulate(map(int, sizes), initial=0)
    return [sliced(x, axis, start, stop) for start, stop in itertools.pairwise(edges)]


def pad(x: Tensor, value: Tensor, config: Any) -> Tensor:
    for axis, (before, after, between) in enumerate(config):
        if not (before or after or between):
            continue
        if not is_static([x.shape[axis]]):
            raise Untranslatable("it pads the batch")
        axes, length = layout_of(x, [axis]), x.shape[axis]
        padded = int(before + length + max(length - 1, 0) * between + after)
        ends = (0, 1) if between else (before, after)
        pads = integers(end * (other == axis) for end in ends for other in axes)
        node = Node("Pad", filled(x, axes), pads, arranged(value, ()))
        if between:  # every gap takes the one element that was added
            row, gap = np.divmod(np.arange(padded) - before, between + 1)
            taken = np.where((gap == 0) & (row >= 0) & (row < length), row, length)
            node = Node("Gather", node, integers(np.ravel(taken)), axis=axes.index(axis))
        x = tensor(node, _resized(x, axis, padded), axes)
    return x


def _scatter_add(
    out: Any, x: Tensor, indices: Tensor, updates: Tensor, *, dimension_numbers: Any, **_: Any
) -> Tensor:
    """The gradient of taking one window."""
    if (starts := _fixed(indices)).ndim != 1:
        raise Untranslatable("it adds into several places at once")
    first = dict(zip(dimension_numbers.scatter_dims_to_operand_dims, starts.tolist(), strict=True))
    lengths, inserted = iter(updates.shape), dimension_numbers.inserted_window_dims
    sizes = [1 if axis in inserted else next(lengths) for axis in range(len(x.shape))]
    pads = [
        (first.get(axis, 0), length - size - first.get(axis, 0), 0)
        for axis, (length, size) in enumerate(zip(x.shape, sizes, strict=True))
    ]
    if any(end < 0 for ends in pads for end in ends):
        raise Untranslatable("it indexes beyond an array's end")
    window = reshape(_shaped(x, sizes), updates)
    padded = pad(window, constant(0, x.dtype), pads)
    return combined(functools.partial(Node, "Add"), out, x, padded)


def _batch_size(out: Any, **_: Any) -> Tensor:
    raise Untranslatable("its results depend on the size of the batch")


def _iota(out: Any, *, dimension: int, **_: Any) -> Tensor:
    if not is_static([out.shape[dimension]]):
        raise Untranslatable("it numbers the rows of the batch")
    return relabelled(constant(np.arange(out.shape[dimension]), out.dtype), out, [dimension])


# These give a constant for a constant, so JAX need not compile anything to fold them.
RELABELLINGS: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": lambda out, x, *, broadcast_dimensions, **_: relabelled(
        x, out, broadcast_dimensions
    ),
    "copy": lambda out, x: x,
    "dim_as_value": _batch_size,
    "iota": _iota,
    "optimization_barrier": lambda outs, *operands: operands,
    "reshape": reshape,
    "slice": _slice,
    "squeeze": lambda out, x, **_: reshape(out, x),
    "stop_gradient": lambda out, x: x,
    "transpose": lambda out, x, *, permutation: relabelled(
        x, out, np.argsort(permutation).tolist()
    ),
}
RULES: dict[str, Callable[..., Any]] = RELABELLINGS | {
    "concatenate": lambda out, *parts, dimension: concatenate(parts, dimension),
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "pad": lambda out, x, value, *, padding_config: pad(x, value, padding_config),
    "rev": lambda out, x, *, dimensions: reverse(x, dimensions),
    "scatter-add": _scatter_add,
    "split": _split,
    "stack": lambda out, *parts, axis: stack(parts, axis),
    "tile": _tile,
    "unstack": lambda outs, x, *, axis: unstack(x, axis),
}
