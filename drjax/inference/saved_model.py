"""A trained model, and its folder on disk.

Reading one imports no JAX until its variables are used.
"""

import contextlib
import dataclasses
import functools
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import safetensors.numpy
from jaxtyping import Bool, UInt8

from drjax.errors import UserError
from drjax.files import atomic_write, read_json, write_json
from drjax.fundus.field import CROP_VERSION
from drjax.fundus.pipeline import Preprocessing
from drjax.fundus.views import VIEWS
from drjax.grades import NOTICE
from drjax.inference.trees import flatten, unflatten
from drjax.model.architecture import Architecture
from drjax.stats.calibration import Calibration

if TYPE_CHECKING:
    from drjax.data.cache.crops import Crops

FORMAT = 3
SHIPPED = Path(__file__).parents[1] / "shipped_model"  # docs/model_card.md describes it
_DESCRIPTION, _ARRAYS = "model.json", "arrays.safetensors"
_ARCHITECTURE_KEYS = {  # by format. A later key's default is what the earlier formats meant.
    1: ("backbones", "fusion", "head"),
    2: ("backbones", "fusion", "head", "flips"),
    3: ("backbones", "fusion", "head", "flips", "pooling", "tasks"),
}
_FIRST_CROP_VERSION = 4  # formats 1 and 2 were written with no other

# What the two files hold, for the manual.
DESCRIPTION_KEYS = {
    "format": (
        f"The version of the format, which is {FORMAT}. drjax also reads every earlier format, and "
        "refuses a newer one."
    ),
    "notice": "A reminder that the model is for research only.",
    "architecture": (
        "The network's `backbones`, `fusion`, `head`, `flips` and `pooling`, and under `tasks` "
        "the name and the head of each further task."
    ),
    "views": "For each branch, the name of its view and the view's size in pixels.",
    "crop_version": (
        "The version of the crop that the model was trained on. Formats 1 and 2 lack this key, "
        "and mean version 4. drjax refuses to grade with a model of another version, because "
        "another crop would change its grades."
    ),
    "origin": "Where the model [came from](reference/formats.md#origin).",
    "sha256": "The checksum of `arrays.safetensors`.",
}
ORIGIN_KEYS = {
    "name": "The name of the config that trained the model.",
    "seed": "The seed of that run.",
    "epoch": "The epoch that was kept.",
    "sites": "The names of the sites that the model was trained, validated or calibrated on.",
    "synthetic": "Whether any of the run's data were generated images.",
    "unnamed_site": (
        "It is true if the model was calibrated on a table that has no `site` column. Your other "
        "tables without one then count as internal."
    ),
    "threshold": (
        "In the results of one job, the referral threshold that was given in place of the model's "
        "own."
    ),
    "calibrated": (
        "The record of the last calibration, with the keys below. It is absent if none was tried."
    ),
    "calibrated.sites, calibrated.images, calibrated.fingerprint": (
        "The sample's sites, its number of images, and a digest of it."
    ),
    "calibrated.change": (
        "What was fitted: the `threshold` alone, the `boundaries` between the grades, or the "
        "whole `head`. It is `unchanged` if no change showed a gain."
    ),
    "calibrated.target": (
        "The target, if there was one: its metric as `figure`, its `value` and its `confidence`."
    ),
    "calibrated.target_proved": "Whether the sample proved that the target is met.",
    "calibrated.shortfall": "If the target was not proved, the reason in words.",
    "calibrated.unit": "What the target counts: `image`, `eye` or `patient`.",
    "calibrated.threshold": "The `p_referable` at or above which the model refers.",
    "calibrated.cutpoints": "The cutpoints on the expected grade, if any were fitted.",
}
ARRAY_NAMES = {
    "params/, batch_stats/": "The network's weights, and the running statistics of BatchNorm.",
    "histogram/reference": (
        "The 3×256 histogram that each crop is matched to, if the model has one."
    ),
    "calibration/": (
        "The [calibration numbers](reference/formats.md#calibration-numbers), if the model is "
        "calibrated."
    ),
    "trained_on/, tuned_on/": (
        "A SHA-256 digest and a 64-byte signature of each training image, and of each validation "
        "or calibration image. `drjax evaluate` recognises seen images by them. They hold no "
        "names and no pixels, but whoever has a photograph can tell from them whether it was "
        "used. An exported ONNX file leaves them out."
    ),
}


class ImageSet(NamedTuple):
    """Enough to recognise photographs and their copies, and too little to show or name them."""

    digests: UInt8[np.ndarray, "n 32"]
    signatures: UInt8[np.ndarray, "n 64"]

    @classmethod
    def of(cls, crops: "Crops") -> "ImageSet":
        digests = np.frombuffer(bytes.fromhex("".join(crops.digests)), np.uint8)
        return cls(digests.reshape(-1, 32), crops.signatures)

    def joined(self, other: "ImageSet") -> "ImageSet":
        return ImageSet(*map(np.concatenate, zip(self, other, strict=True)))

    def holds(self, images: "ImageSet") -> Bool[np.ndarray, " n"]:
        from drjax.fundus.fingerprint import near_identical_matches  # SciPy is slow to import

        known = set(map(bytes, self.digests))
        identical = np.array([bytes(digest) in known for digest in images.digests], bool)
        return identical | near_identical_matches(images.signatures, self.signatures)


class _Stored(NamedTuple):
    """A file's weights by name, not yet fitted to their architecture."""

    folder: Path
    arrays: Mapping[str, np.ndarray]


class _RestoredAtFirstUse:
    """A dataclass field that makes `_Stored` a pytree only when read, since that needs JAX."""

    def __get__(self, model: "SavedModel | None", owner: type) -> dict[str, Any]:
        if model is None:
            raise AttributeError  # which tells the dataclass that the field has no default
        if isinstance(stored := vars(model)["_variables"], _Stored):
            vars(model)["_variables"] = _restore(model.architecture, stored)
        return vars(model)["_variables"]

    def __set__(self, model: "SavedModel", variables: dict[str, Any] | _Stored) -> None:
        vars(model)["_variables"] = variables


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """All that a model's folder holds."""

    architecture: Architecture
    preprocessing: Preprocessing
    variables: _RestoredAtFirstUse = _RestoredAtFirstUse()
    trained_on: ImageSet  # type: ignore[misc]  # mypy takes the descriptor for a default
    # Its validation images: they picked its epoch, or calibrated it.
    tuned_on: ImageSet  # type: ignore[misc]
    # It has the `ORIGIN_KEYS`.
    origin: dict[str, Any]  # type: ignore[misc]
    calibration: Calibration | None = None
    crop_version: int = CROP_VERSION  # of the crops that it was trained on

    def __repr__(self) -> str:
        return f"SavedModel({self.architecture}, origin={self.origin})"

    @functools.cached_property
    def network_digest(self) -> str:
        """A SHA-256 of the architecture, the views' sizes and the weights."""
        variables = vars(self)["_variables"]
        arrays = variables.arrays if isinstance(variables, _Stored) else flatten(variables)
        digest = hashlib.sha256(f"{self.architecture}{self.preprocessing.views}".encode())
        for name, array in sorted(arrays.items()):
            digest.update(f"{name}{array.shape}{array.dtype}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def write_model(folder: Path, model: SavedModel) -> None:
    tree = model.variables | {
        "trained_on": model.trained_on,
        "tuned_on": model.tuned_on,
        "histogram": {"reference": model.preprocessing.reference},
    }
    if model.calibration is not None:
        tree["calibration"] = {k: np.array(v) for k, v in model.calibration._asdict().items()}
    arrays = safetensors.numpy.save(
        {name: np.asarray(leaf, order="C") for name, leaf in flatten(tree).items()}
    )
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / _ARRAYS).write_bytes(arrays)
        checksum = {"sha256": hashlib.sha256(arrays).hexdigest()}
        write_json(draft / _DESCRIPTION, {"format": FORMAT} | describe(model) | checksum)


def describe(model: SavedModel) -> dict[str, Any]:
    """What a reader must know of a model beside its arrays, as JSON."""
    return {
        "notice": NOTICE,
        "architecture": dataclasses.asdict(model.architecture),
        "views": model.preprocessing.views,
        "crop_version": model.crop_version,
        "origin": model.origin,
    }


def read_model(path: os.PathLike[str] | str, allow_import: bool = False) -> SavedModel:
    """Reads a model's folder, or a run's. It may name a user's code only if that is allowed."""
    folder = Path(path).expanduser()
    if (folder / "model" / _DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / _DESCRIPTION).is_file():
        raise UserError(
            f"{folder} holds no model: it has no {_DESCRIPTION}. Name a finished run's folder."
        )
    with _explain_damage(folder):
        description = read_json(folder / _DESCRIPTION)
        if description["format"] > FORMAT:
            raise UserError(
                f"The model {folder} has format {description['format']}, and this drjax reads up "
                f"to format {FORMAT}. Upgrade drjax."
            )
        arrays = (folder / _ARRAYS).read_bytes()
        if hashlib.sha256(arrays).hexdigest() != description["sha256"]:
            raise ValueError(f"{_ARRAYS} does not match its checksum")
        model = _assemble(folder, description, safetensors.numpy.load(arrays))
    for name in model.architecture.custom_parts:
        module = name.partition(":")[0]
        if not allow_import and module not in sys.modules:
            raise UserError(
                f"This model needs the code {name}, which is not part of drjax. If you trust it, "
                f"set `allow_import`, or import {module} before loading the model."
            )
    return model


@contextlib.contextmanager
def _explain_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(
            f"The model {folder} is damaged ({type(error).__name__}: {error}). Copy it again."
        ) from error


def _assemble(
    folder: Path, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> SavedModel:
    parts = description["architecture"]
    if absent := set(_ARCHITECTURE_KEYS[description["format"]]) - set(parts):
        raise ValueError(f"its architecture has no {min(absent)}")
    architecture = Architecture(**parts)
    views = tuple((name, int(size)) for name, size in description["views"])
    if len(views) != len(architecture.backbones) or any(name not in VIEWS for name, _ in views):
        raise ValueError(f"its views are {views}")
    if absent := {"name", "seed", "epoch", "sites", "synthetic"} - set(description["origin"]):
        raise ValueError(f"its origin has no {min(absent)}")

    tree = unflatten(arrays)
    calibration: dict[str, Any] = {
        name: tuple(x.tolist()) if x.ndim else x.item()
        for name, x in tree.get("calibration", {}).items()
    }
    weights = {k: x for k, x in arrays.items() if k.startswith(("params/", "batch_stats/"))}
    return SavedModel(
        architecture,
        Preprocessing(views, arrays.get("histogram/reference")),
        _Stored(folder, weights),
        ImageSet(**tree["trained_on"]),
        ImageSet(**tree["tuned_on"]),
        description["origin"],
        Calibration(**calibration) if calibration else None,
        description["crop_version"] if description["format"] > 2 else _FIRST_CROP_VERSION,
    )


def _restore(architecture: Architecture, stored: _Stored) -> dict[str, Any]:
    """The weights in the pytree that the architecture makes. Each must have its place and shape."""
    import jax

    from drjax.model.grader import init_grader

    shapes = jax.eval_shape(lambda: init_grader(architecture, jax.random.key(0)))
    unused = dict(stored.arrays)

    def restore(path: tuple, wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        if (array := unused.pop(name)).shape != wanted.shape:
            raise ValueError(f"{name} has shape {array.shape}, not {wanted.shape}")
        return array

    with _explain_damage(stored.folder):
        variables = jax.tree.map_with_path(restore, shapes)
        if unused:
            raise ValueError(f"its architecture has no place for {min(unused)}")
    return variables
