"""Every config key, whose defaults are the paper's, and how a config file is read.

To add a key, add a `setting` to its section, and run `python docs/config_tables.py`.
"""

import copy
import dataclasses
import difflib
import math
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from drjax.data.config import DataConfig
from drjax.data.examples import SPLITS, TEST, VALIDATION
from drjax.data.sampling import SAMPLINGS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.errors import UserError
from drjax.fundus.augment import Augmentation
from drjax.fundus.views import VIEWS
from drjax.model.architecture import FLIP_COUNTS, LAYOUTS, POOLINGS, PRECISIONS
from drjax.settings import keys_of, setting
from drjax.training.config import OptimizerConfig, ValidationConfig

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
PACKAGED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclasses.dataclass(frozen=True)
class PreprocessingConfig:
    views: tuple[str, ...] = setting(
        ("graham", "clahe"), "What each backbone sees: `graham`, `clahe` or `plain`.", choices=VIEWS
    )
    sizes: tuple[int, ...] = setting(
        (224, 300), "The side of each backbone's view, in pixels.", within=(16, 2048)
    )
    histogram: str = setting(
        "first",
        "Each crop's histogram is matched to the `first` training image, to all of them `pooled`, "
        "or to `none`.",
        choices=("first", "pooled", "none"),
    )


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    backbones: tuple[str, ...] = setting(
        ("b0", "b3"), "One for each view: [a built-in one, or your own](extending.md)."
    )
    fusion: str = setting(
        "gate",
        "`gate` or `projected_gate` for two backbones, `concat` for any number, or "
        "[your own](extending.md).",
    )
    head: str = setting(
        "ordinal",
        "`ordinal`, `coral`, `corn`, `softmax`, `linear`, or [your own](extending.md). With "
        "`binary`, the model says only whether an eye is referable.",
    )
    weights: tuple[str, ...] = setting(
        ("imagenet",),
        "`imagenet` for each backbone's own pretrained weights, `random`, a safetensors file for "
        "each backbone, a saved model's folder, or `shipped`.",
    )
    flips: int = setting(
        1,
        "Test-time augmentation: each backbone's features are averaged over 2 views (as it is, and "
        "mirrored) or 4 (upside down too). The validation after each epoch uses one view.",
        choices=FLIP_COUNTS,
    )
    pooling: str = setting(
        "mean",
        "How a feature map becomes a vector: its `mean`, or its mean beside its maximum "
        "(`mean_max`).",
        choices=POOLINGS,
    )
    new_head: bool = setting(
        False,
        "If true, only the backbones are taken from the saved model that `model.weights` names. "
        "The fusion and the heads are new, and the preprocessing is this config's.",
    )
    frozen: bool = setting(
        False, "If true, the backbones are not trained, and no gradient is computed through them."
    )
    frozen_stages: int = setting(
        0,
        "This many of each backbone's first stages are not trained. The stem counts as the first.",
        within=(0, math.inf),
    )
    drop_path: float = setting(
        0.0,
        "Stochastic depth: the chance that training skips a backbone's last residual block for an "
        "image. It rises from 0 at the first block.",
        within=(0, 0.9),
    )


@dataclasses.dataclass(frozen=True)
class TasksConfig:
    names: tuple[str, ...] = setting(
        (),
        "[Further tasks](fine_tuning.md#several-tasks) to learn beside the grade, such as "
        "`oedema`. An image may lack a label for any of them.",
    )
    columns: tuple[str, ...] = setting(
        (),
        "Each task's column in your label tables. If empty, it is found by the task's name.",
        needs="tasks.names",
    )
    heads: tuple[str, ...] = setting(
        (), "Each task's head. If empty, each is `binary`.", needs="tasks.names"
    )
    weights: tuple[float, ...] = setting(
        (),
        "The weight of each task's loss, where the grade's is 1. If empty, each is 1.",
        within=(1e-6, 1e6),
        needs="tasks.names",
    )


@dataclasses.dataclass(frozen=True)
class CalibrationConfig:
    fit: bool = setting(
        False,
        "If true, the kept epoch is [calibrated](calibrating.md#in-a-run) on the validation "
        "images before anything is scored. Leaking images are left out.",
    )
    sensitivity: float = setting(
        0.0,
        "If above 0, the referral threshold is lowered from one half until those images show this "
        "sensitivity.",
        within=(0, 0.999),
        needs="calibration.fit",
    )
    confidence: float = setting(
        0.95,
        "The confidence with which they must show it.",
        within=(0.5, 0.999),
        needs="calibration.sensitivity",
    )
    by_site: bool = setting(
        False,
        "If true, the validation sites are weighed alike: four cutpoints on the expected grade are "
        "fitted to their mean kappa, and `calibration.sensitivity` must hold at the hardest site.",
        needs="calibration.fit",
    )


@dataclasses.dataclass(frozen=True)
class RuntimeConfig:
    """These keys are no part of a run's identity, so they may change when it resumes."""

    layout: str = setting(
        "auto",
        "`tuned` on a CPU and `stock` elsewhere. See [Performance](performance.md).",
        choices=LAYOUTS,
    )
    workers: int = setting(
        0,
        "The loader's threads. 0 means all cores but one beside a GPU, and one for every eight "
        "cores on a CPU.",
        within=(0, math.inf),
    )
    checkpoint_seconds: float = setting(
        300.0, "The time between saves. The end of an epoch is always saved.", within=(0, 600)
    )
    profile_steps: int = setting(
        0,
        "Records this many steps, after the first five, for TensorBoard's profiler "
        "(`pip install xprof`).",
        within=(0, math.inf),
    )
    score_test: bool = setting(
        True,
        "If false, the test sets are held out and not scored, as when comparing recipes. Run again "
        "without it to score the finished model.",
    )
    steadiness_images: int = setting(
        0,
        "Runs the [robustness check](evaluating.md#robustness) on this many images of each "
        "validation set.",
        within=(0, math.inf),
    )


@dataclasses.dataclass(frozen=True)
class Config:
    epochs: int = setting(
        10, "An epoch has as many full batches as the training images fill.", within=(1, math.inf)
    )
    batch_size: int = setting(
        16,
        "The images of one step, over all devices and hosts, whose number must divide it.",
        within=(2, math.inf),  # BatchNorm needs two
    )
    learning_rate: float = setting(1e-4, "Adam's, at its highest.", within=(0, math.inf))
    sampling: str = setting(
        "balanced",
        "How the training images are [drawn](splits.md#sampling). The paper's `balanced` draws "
        "every grade equally often.",
        choices=SAMPLINGS,
    )
    loss: str = setting(
        "",
        "[Your own loss](fine_tuning.md#your-own-loss-and-augmentation) in place of the main "
        "head's, as `module:attribute`.",
    )
    precision: str = setting(
        "float32",
        "The type of the backbones' feature maps in training: `float32` or `bfloat16`. Weights, "
        "statistics, fusion and heads stay float32.",
        choices=PRECISIONS,
    )
    replicates: int = setting(
        5000, "The resamples of each bootstrap interval.", within=(1, math.inf)
    )
    optimizer: OptimizerConfig = dataclasses.field(default_factory=OptimizerConfig)
    validation: ValidationConfig = dataclasses.field(default_factory=ValidationConfig)
    data: DataConfig = dataclasses.field(default_factory=DataConfig)
    preprocessing: PreprocessingConfig = dataclasses.field(default_factory=PreprocessingConfig)
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    tasks: TasksConfig = dataclasses.field(default_factory=TasksConfig)
    calibration: CalibrationConfig = dataclasses.field(default_factory=CalibrationConfig)
    runtime: RuntimeConfig = dataclasses.field(default_factory=RuntimeConfig)


KEYS = {key.name: key for key in keys_of(Config)}


def base_config() -> ConfigDict:
    """The paper's system, for a config file to change. docs/configs.md explains each key.

    Returns:
        A new config. It is locked, so that setting a mistyped key is an error.

    Example:
        >>> config = base_config()
        >>> config.model.head = "corn"
    """
    return ConfigDict(dataclasses.asdict(Config())).lock()


def find_config(name_or_path: str | Path) -> Path:
    for path in (Path(name_or_path), PACKAGED / f"{name_or_path}.py"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in PACKAGED.glob("*.py")))
    raise UserError(f"There is no config {name_or_path}. Give a Python file, or one of: {names}.")


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Calls the file's `get_config()`, then sets each dotted key to a value or its text."""
    folder = str(path.resolve().parent)
    if folder not in sys.path:  # as for a script, so that a head or fusion may lie beside it
        sys.path.append(folder)
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        raise UserError(
            f"{path} failed with {type(error).__name__}: {error}\n"
            "A config file defines get_config(), which changes keys of drjax.base_config()."
        ) from error
    if not isinstance(config, ConfigDict):
        raise UserError(f"get_config() in {path} must return drjax.base_config(), with changes.")
    for key in flatten(config.to_dict()).keys() ^ KEYS.keys():
        raise UserError(f"{path} adds or drops the key {key}. Change only drjax.base_config()'s.")
    return overridden(config, overrides or {})


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A changed copy. A value given as text is a flag's, and is refused if it would do nothing."""
    before, config = flatten(config.to_dict()), copy.deepcopy(config)
    for key, value in overrides.items():
        if key not in KEYS:
            alike = [known for known in KEYS if known.endswith("." + key.split(".")[-1])]
            alike += difflib.get_close_matches(key, KEYS, n=1)
            hint = f"Did you mean {alike[0]}?" if alike else f"Its keys: {', '.join(KEYS)}."
            raise UserError(f"The config has no key {key}. {hint}")
        parsed = KEYS[key].parse(value) if isinstance(value, str) else value
        config.update_from_flattened_dict({key: parsed})
    after = flatten(config.to_dict())
    for key, reason in keys_without_effect(after).items():
        if isinstance(overrides.get(key), str) and after[key] not in (
            before[key],
            KEYS[key].default,
        ):
            raise UserError(f"`config.{key}={overrides[key]}` would have no effect: {reason}.")
    return config


def keys_without_effect(values: Mapping[str, Any]) -> dict[str, str]:
    """The dotted keys that do nothing among these values, each with the reason."""
    reasons = {name: reason for name, key in KEYS.items() if (reason := key.unmet_need(values))}
    if values["model.frozen"]:
        moot = ("model.frozen_stages", "model.drop_path", "optimizer.layer_decay")
        reasons |= dict.fromkeys(moot, "`config.model.frozen` keeps the backbones as they are")
    if values["validation.select_by"] == "last":
        reasons["validation.patience"] = (
            "`config.validation.select_by=last` names no metric to watch"
        )
    roles = {split: set(values[f"data.{split}"] or ()) for split in SPLITS}
    for split in (VALIDATION, TEST):
        if not any(roles[split] & roles[other] for other in roles.keys() - {split}):
            reasons[f"data.{split}_share"] = f"no set of `config.data.{split}` has another role too"
    if GENERATED_SITES.keys().isdisjoint(set().union(*roles.values())):
        reasons["data.generated_images"] = "the run has no synthetic set"
    return reasons


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys. Lists become tuples, so that a config equals its own JSON."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = tuple(value) if isinstance(value, list) else value
    return flat
