"""A trained model, and its folder on disk. docs/runs.md describes the format."""

import dataclasses
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util
from jaxtyping import Bool, UInt8

from drjax.data.cache.crops import Crops
from drjax.errors import UserError
from drjax.files import atomic_write, read_json, write_json
from drjax.fundus.fingerprint import near_identical_matches
from drjax.fundus.pipeline import Preprocessing
from drjax.fundus.views import VIEWS
from drjax.grades import NOTICE
from drjax.model.grader import FLIP_COUNTS, Architecture, Variables, init_grader
from drjax.stats.calibration import Calibration

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "shipped_model"  # docs/model_card.md describes it
_DESCRIPTION, _ARRAYS = "model.json", "arrays.safetensors"


class ImageSet(NamedTuple):
    """Enough to recognise photographs and their copies, and too little to show or name them."""

    digests: UInt8[np.ndarray, "n 32"]
    signatures: UInt8[np.ndarray, "n 64"]

    @classmethod
    def of(cls, crops: Crops) -> "ImageSet":
        digests = np.frombuffer(bytes.fromhex("".join(crops.digests)), np.uint8)
        return cls(digests.reshape(-1, 32), crops.signatures)

    def joined(self, other: "ImageSet") -> "ImageSet":
        return ImageSet(*map(np.concatenate, zip(self, other, strict=True)))

    def holds(self, images: "ImageSet") -> Bool[np.ndarray, " n"]:
        known = set(map(bytes, self.digests))
        identical = np.array([bytes(digest) in known for digest in images.digests], bool)
        return identical | near_identical_matches(images.signatures, self.signatures)


@dataclasses.dataclass(frozen=True)
class SavedModel:
    architecture: Architecture
    preprocessing: Preprocessing = dataclasses.field(repr=False)
    variables: Variables = dataclasses.field(repr=False)
    trained_on: ImageSet = dataclasses.field(repr=False)
    tuned_on: ImageSet = dataclasses.field(repr=False)  # they picked its epoch, or calibrated it
    origin: dict[str, Any]  # config's name, seed, epoch, sets, and whether any was synthetic
    calibration: Calibration | None = None


def write_model(folder: Path, model: SavedModel) -> None:
    tree = model.variables | {
        "trained_on": model.trained_on._asdict(),
        "tuned_on": model.tuned_on._asdict(),
    }
    if model.preprocessing.reference is not None:
        tree["histogram"] = {"reference": model.preprocessing.reference}
    if model.calibration is not None:
        tree["calibration"] = {k: np.array(v) for k, v in model.calibration._asdict().items()}
    arrays = safetensors.numpy.save(
        {name: np.asarray(leaf, order="C") for name, leaf in _by_name(tree).items()}
    )
    description = {
        "format": FORMAT,
        "notice": NOTICE,
        "architecture": dataclasses.asdict(model.architecture),
        "views": model.preprocessing.views,
        "origin": model.origin,
    }
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / _ARRAYS).write_bytes(arrays)
        write_json(
            draft / _DESCRIPTION, description | {"sha256": hashlib.sha256(arrays).hexdigest()}
        )


def read_model(path: Path | str, allow_import: bool = False) -> SavedModel:
    """Reads a model's folder, or a run's. Imports a custom head or fusion only if allowed."""
    folder = Path(path).expanduser()
    if (folder / "model" / _DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / _DESCRIPTION).is_file():
        raise UserError(
            f"{folder} holds no model: it has no {_DESCRIPTION}. Name a finished run's folder."
        )
    try:
        description = read_json(folder / _DESCRIPTION)
        if description["format"] > FORMAT:
            raise UserError(
                f"The model {folder} has format {description['format']}, and this drjax reads up "
                f"to format {FORMAT}. Upgrade drjax."
            )
        arrays = (folder / _ARRAYS).read_bytes()
        if hashlib.sha256(arrays).hexdigest() != description["sha256"]:
            raise ValueError(f"{_ARRAYS} does not match its checksum")
        return _assemble(description, safetensors.numpy.load(arrays), allow_import)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"The model {folder} is damaged ({type(error).__name__}: {error}). Copy it again."
        ) from error


def _assemble(
    description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], allow_import: bool
) -> SavedModel:
    parts = description["architecture"]
    flips = parts["flips"] if description["format"] > 1 else 1
    architecture = Architecture(tuple(parts["backbones"]), parts["fusion"], parts["head"], flips)
    if flips not in FLIP_COUNTS:
        raise ValueError(f"it averages {flips} flips")
    for name in (architecture.fusion, architecture.head):
        module, custom, _ = name.partition(":")
        if custom and not allow_import and module not in sys.modules:
            raise UserError(
                f"This model needs the code {name}, which is not part of drjax. If you trust it, "
                f"pass --allow_import, or import {module} before loading the model."
            )
    views = tuple((name, int(size)) for name, size in description["views"])
    if len(views) != len(architecture.backbones) or any(name not in VIEWS for name, _ in views):
        raise ValueError(f"its views are {views}")
    if absent := {"name", "seed", "epoch", "sites", "synthetic"} - set(description["origin"]):
        raise ValueError(f"its origin has no {min(absent)}")

    shapes = jax.eval_shape(lambda: init_grader(architecture, jax.random.key(0)))
    for name, wanted in _by_name(shapes).items():
        if arrays[name].shape != wanted.shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {wanted.shape}")
    variables = jax.tree.unflatten(
        jax.tree.structure(shapes), [arrays[n] for n in _by_name(shapes)]
    )
    tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
    return SavedModel(
        architecture,
        Preprocessing(views, arrays.get("histogram/reference")),
        variables,
        ImageSet(**tree["trained_on"]),
        ImageSet(**tree["tuned_on"]),
        description["origin"],
        _calibration(**tree["calibration"]) if "calibration" in tree else None,
    )


def _calibration(**arrays: np.ndarray) -> Calibration:
    values: dict[str, Any] = {
        k: tuple(v.tolist()) if v.ndim else v.item() for k, v in arrays.items()
    }
    return Calibration(**values)


def _by_name(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
