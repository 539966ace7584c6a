"""Nested dicts of arrays as flat ones, which is how files and ONNX hold them. It needs no JAX."""

from collections.abc import Mapping
from typing import Any


def flatten(tree: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each array by its path, such as `params/head/bias`. None is left out."""
    if isinstance(tree, tuple | list):
        tree = dict(zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True))
    if not isinstance(tree, Mapping):
        return {} if tree is None else {"/".join(path): tree}
    branches = (flatten(branch, (*path, str(key))) for key, branch in tree.items())
    return {name: leaf for branch in branches for name, leaf in branch.items()}


def unflatten(arrays: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        *path, last = name.split("/")
        branch = tree
        for key in path:
            branch = branch.setdefault(key, {})
        branch[last] = array
    return tree
