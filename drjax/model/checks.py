"""Tries a user's own backbones, fusion and heads, to refuse a broken one before training."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from drjax.errors import UserError
from drjax.grades import NUM_RANKS
from drjax.model.architecture import Architecture
from drjax.model.backbones.base import Backbone, Mode
from drjax.model.dense import Params
from drjax.model.fusion import Fusion
from drjax.model.heads import Head

_ROWS = 300


def check_architecture(architecture: Architecture, sizes: Sequence[int]) -> None:
    """Raises UserError unless the parts exist, fit each other and keep their promises.

    `sizes` are the views' sides. Built-in parts are only looked up, and no backbone is run.
    """
    found = architecture.find_backbones()
    for name, backbone, size in zip(architecture.backbones, found, sizes, strict=True):
        if ":" in name:
            _check_backbone(backbone, name, size)
    width = _check_fusion(architecture.find_fusion(), architecture.fusion, architecture.widths)
    head, task_heads = architecture.find_head(), architecture.find_task_heads()
    if ":" in architecture.head:
        check_head(head, architecture.head, width, NUM_RANKS)
    for task, name in architecture.tasks:
        if ":" in name:
            check_head(task_heads[task], name, width)


def count_classes(head: Head) -> int:
    """How many labels a head tells apart: 2 for yes or no, and 5 for the grade."""

    def probabilities(key: Array) -> Array:
        return head.ranks(head.apply(head.init(key, 8), jnp.zeros(8), None)[None])

    return jax.eval_shape(probabilities, jax.random.key(0)).shape[-1] + 1


def check_head(head: Head, name: str, width: int = 16, ranks: int | None = None) -> None:
    """Raises UserError unless the head keeps `Head`'s promises, with so many ranks if given."""
    with _blaming(f"The head '{name}'"):
        seen = jax.device_get(jax.jit(functools.partial(_try_head, head, width, ranks))())
        probs, grades, top = seen["probs"], seen["grades"], seen["probs"].shape[-1]
        _require(
            (abs(probs - 0.5) <= 0.5001).all(),
            f"`ranks` must return probabilities from 0 to 1, but gave {probs.min():.3g} to "
            f"{probs.max():.3g}. If those are logits, take their sigmoid",
        )
        _require(
            grades.min() >= 0 and grades.max() <= top,
            f"`grade` must return 0 to {top}, but gave {grades.min()} to {grades.max()}",
        )
        _require(seen["finite"], "`loss` or its gradient is not finite")
        _require(seen["learns"], "the gradient of `loss` is zero, or does not depend on the labels")
        _require(
            all(_covariance(seen["labels"], rise) >= 0 for rise in seen["rises"]),
            "training would lower `ranks` for high labels. It must return P(label > k)",
        )
        _require(
            _covariance(grades, probs.sum(-1)) >= 0, "`grade` falls as the values of `ranks` rise"
        )


def _try_head(head: Head, width: int, ranks: int | None) -> dict[str, Array]:
    key, rng = jax.random.key(0), np.random.default_rng(0)
    params = _require_weights(head.init(key, width))
    features = jax.numpy.asarray(rng.standard_normal((_ROWS, width), np.float32))
    apply = jax.vmap(head.apply, in_axes=(None, 0, 0))
    logits = apply(params, features, jax.random.split(key, _ROWS))
    _require(logits.ndim == 2, f"`apply` must return a vector, not the shape {logits.shape[1:]}")

    # An untrained head's logits are small, and could pass for probabilities.
    moved = jax.tree.map(lambda x: x + rng.normal(0, width**-0.5, x.shape).astype(x.dtype), params)
    varied = apply(moved, features * np.geomspace(0.1, 10, _ROWS, dtype=np.float32)[:, None], None)
    probs, grades = head.ranks(varied), head.grade(varied)
    _require(
        probs.ndim == 2 and len(probs) == _ROWS and ranks in (None, probs.shape[1]),
        f"`ranks` must return the shape ({_ROWS}, {ranks or 'labels - 1'}), not {probs.shape}",
    )
    _require(
        grades.shape == (_ROWS,) and jnp.issubdtype(grades.dtype, jnp.integer),
        f"`grade` must return {_ROWS} integers, not {grades.dtype} of the shape {grades.shape}",
    )

    labels = jnp.arange(_ROWS) % (probs.shape[1] + 1)
    shape = jnp.shape(head.loss(logits, labels))
    _require(shape in ((), (_ROWS,)), f"`loss` must return a number or {_ROWS}, not shape {shape}")
    loss_and_slope = jax.value_and_grad(lambda *pair: head.loss(*pair).mean())
    loss, slope = loss_and_slope(logits, labels)
    _, pull_back = jax.vjp(head.ranks, logits)

    def rise(k: int) -> Array:
        """How a step of training moves each example's P(label > k)."""
        return -jnp.sum(slope * pull_back(jnp.zeros_like(probs).at[:, k].set(1))[0], axis=-1)

    return {
        "probs": probs,
        "grades": grades,
        "labels": labels,
        "finite": jnp.isfinite(loss) & jnp.isfinite(slope).all(),
        "learns": (slope != loss_and_slope(logits, jnp.roll(labels, 1))[1]).any(),
        "rises": jnp.stack([rise(k) for k in range(probs.shape[1])]),
    }


def _check_fusion(fusion: Fusion, name: str, widths: Sequence[int]) -> int:
    """Returns the fused features' width."""
    if name in ("gate", "projected_gate") and (len(widths) != 2 or widths[0] > widths[1]):
        raise UserError(
            f"The fusion {name} takes two backbones, the narrower first. "
            "For others, use `config.model.fusion=concat`."
        )
    rng = np.random.default_rng(0)
    features = [rng.random((3, width), np.float32) for width in widths]

    def attempt(features: Sequence[Array]) -> Any:
        return fusion.apply(_require_weights(fusion.init(jax.random.key(0), widths)), features)

    if ":" not in name:
        return jax.eval_shape(attempt, features)[0].shape[-1]
    with _blaming(f"The fusion '{name}'"):
        result = jax.device_get(jax.jit(attempt)(features))
        pair = isinstance(result, tuple | list) and len(result) == 2
        _require(pair, "`apply` must return a pair: the features, and gate values or None")
        fused, gate = result
        _require(
            fused.ndim == 2 and len(fused) == 3,
            f"for 3 images, `apply` must return features of shape (3, width), not {fused.shape}",
        )
        _require(np.isfinite(fused).all(), "`apply` returns features that are not finite")
        _require(
            gate is None or (gate.ndim == 2 and len(gate) == 3 and (abs(gate - 0.5) <= 0.5).all()),
            "the gate's values must be None, or a row of values from 0 to 1 for each image",
        )
    return fused.shape[-1]


def _check_backbone(backbone: Backbone, name: str, size: int) -> None:
    def attempt(key: Array, images: Array) -> None:
        variables = backbone.init(key)
        _require(
            isinstance(variables, dict) and {"params"} == set(variables) - {"batch_stats"},
            '`init` must return {"params": ...}, with "batch_stats" beside it if there are any',
        )
        variables = {"batch_stats": {}, **_require_weights(variables)}
        staged, names = sorted(itertools.chain(*backbone.stages)), sorted(variables["params"])
        _require(staged in ([], names), f"`stages` must name each of {names} once, not {staged}")
        for mode in (Mode(), Mode(keys=jax.random.split(key, 2))):
            result = backbone.apply(variables, images, mode)
            _require(
                isinstance(result, tuple | list) and isinstance(result[0], tuple | list),
                "`apply` must return a pair: a list of feature maps, and the new batch_stats",
            )
            shapes, width = [feature_map.shape for feature_map in result[0]], backbone.width
            _require(
                all(len(s) == 4 and s[0] == 2 for s in shapes) and shapes[-1][-1] == width,
                f"for 2 images, `apply` must return maps of shape (2, height, width, channels), "
                f"the last with `width` = {width} channels, not {shapes}",
            )
            _require(
                -1 <= backbone.evidence_stage < len(shapes) - 1,
                "`evidence_stage` must be the number of an earlier map, or -1 for the last",
            )
            _require(
                jax.tree.map(jnp.shape, result[1])
                == jax.tree.map(jnp.shape, variables["batch_stats"]),
                "`apply` must return batch_stats like those that it was given",
            )

    with _blaming(f"The backbone '{name}'"):
        mean, deviation = np.array(backbone.mean), np.array(backbone.deviation)
        _require(
            mean.shape == deviation.shape == (3,)
            and (abs(mean) <= 1).all()
            and ((deviation > 0) & (deviation <= 1)).all(),
            "`mean` and `deviation` must each be three values on a scale of 0 to 1",
        )
        images = jax.ShapeDtypeStruct((2, size, size, 3), jnp.float32)
        jax.eval_shape(attempt, jax.random.key(0), images)


class _BrokenPromise(Exception):
    pass


def _require(kept: Any, promise: str) -> None:
    if not kept:
        raise _BrokenPromise(promise)


def _require_weights(params: Params) -> Params:
    leaves = jax.tree.leaves(params)
    floats = all(jnp.issubdtype(jnp.result_type(leaf), jnp.floating) for leaf in leaves)
    _require(isinstance(params, dict) and floats, "`init` must return a dict of float arrays")
    return jax.tree.map(jnp.asarray, params)


def _covariance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.mean((first - first.mean()) * (second - second.mean())))


@contextlib.contextmanager
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except _BrokenPromise as error:
        raise UserError(f"{part} cannot be used: {error}.") from None
    except Exception as error:  # a user's code can raise anything
        raise UserError(f"{part} fails when tried: {type(error).__name__}: {error}") from error
