"""Hundreds of small arrays as a few long ones, which is how an accelerator holds a run's state.

Leaf by leaf, each step would launch a kernel for every weight, and hand some two thousand buffers
from Python to the device. Checkpoints always hold the plain pytrees, so they resume on any device.
"""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, PyTree


class _Group(NamedTuple):
    """Leaves that the optimiser treats alike."""

    depth: int
    is_matrix: bool
    dtype: str


class _Layout(NamedTuple):
    structure: Any
    shapes: tuple[tuple[int, ...], ...]
    groups: tuple[_Group, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A pytree with a buffer for each group. Matrices keep two axes, for weight decay's mask."""

    buffers: dict[_Group, Array]
    layout: _Layout = dataclasses.field(metadata={"static": True})

    @property
    def depths(self) -> "Packed":
        return Packed({group: group.depth for group in self.buffers}, self.layout)  # type: ignore[misc]


def pack(tree: PyTree, depths: PyTree | None = None) -> Packed:
    """Packs NumPy or JAX arrays. `depths` has an integer for each leaf, to keep stages apart."""
    leaves, structure = jax.tree.flatten(tree)
    numbers = [0] * len(leaves) if depths is None else jax.tree.leaves(depths)
    groups = (_Group(n, x.ndim > 1, x.dtype.name) for n, x in zip(numbers, leaves, strict=True))
    return _packed(leaves, _Layout(structure, tuple(x.shape for x in leaves), tuple(groups)))


def pack_like(model: PyTree, tree: PyTree) -> PyTree:
    """`tree` packed as `model` is, or as it came if `model` is not packed."""
    return _packed(jax.tree.leaves(tree), model.layout) if isinstance(model, Packed) else tree


def unpack(tree: PyTree) -> PyTree:
    """`tree` with every packed part of it plain again."""
    return jax.tree.map(_unpacked, tree, is_leaf=lambda node: isinstance(node, Packed))


def _packed(leaves: Sequence[Array], layout: _Layout) -> Packed:
    members = collections.defaultdict(list)
    for leaf, group in zip(leaves, layout.groups, strict=True):
        members[group].append(leaf.reshape((1, -1) if group.is_matrix else -1))
    buffers = {
        group: parts[0].__array_namespace__().concat(parts, axis=-1)
        for group, parts in members.items()
    }
    return Packed(buffers, layout)


def _unpacked(node: Any) -> PyTree:
    if not isinstance(node, Packed):
        return node
    leaves, used = [], collections.Counter[_Group]()
    for shape, group in zip(node.layout.shapes, node.layout.groups, strict=True):
        start, used[group] = used[group], used[group] + math.prod(shape)
        leaves.append(node.buffers[group][..., start : used[group]].reshape(shape))
    return jax.tree.unflatten(node.layout.structure, leaves)
