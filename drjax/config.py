"""The base config, which is the paper's, and how a config file and its overrides are read."""

import copy
import dataclasses
import difflib
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from drjax.errors import UserError
from drjax.fundus.augment import Augmentation

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
PACKAGED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def base_config() -> ConfigDict:
    """The paper's system. Locked, so that a mistyped key fails. docs/configs.md has each key."""
    return ConfigDict(
        {
            "epochs": 10,
            "batch_size": 16,  # over all devices
            "learning_rate": 1e-4,
            "sampling": "balanced",
            "optimizer": {
                "schedule": "constant",
                "warmup": 0.0,
                "weight_decay": 0.0,
                "average": 0.0,
            },
            "precision": "float32",
            "replicates": 5000,
            "data": {
                "train": ("aptos2019", "messidor2"),
                "validation": ("aptos2019",),
                "test": ("messidor2",),
                "validation_share": 0.2,
                "test_share": 0.3,
                "split": "paper",
                "quality_check": False,
                "generated_images": 600,
            },
            "preprocessing": {
                "views": ("graham", "clahe"),
                "sizes": (224, 300),
                "histogram": "first",
            },
            "augmentation": dataclasses.asdict(Augmentation()),
            "model": {
                "backbones": ("b0", "b3"),
                "fusion": "gate",
                "head": "ordinal",
                "weights": ("imagenet",),
                "flips": 1,
            },
            "calibration": {"fit": False, "sensitivity": 0.0, "confidence": 0.95},
            # These may change when a run resumes.
            "runtime": {
                "layout": "auto",
                "workers": 0,
                "checkpoint_seconds": 300.0,
                "profile_steps": 0,
                "score_test": True,
                "steadiness_images": 0,
            },
        }
    ).lock()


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
    for key in flatten(config.to_dict()).keys() ^ flatten(base_config().to_dict()).keys():
        raise UserError(f"{path} adds or drops the key {key}. Change only drjax.base_config()'s.")
    return overridden(config, overrides or {})


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    config, defaults = copy.deepcopy(config), flatten(base_config().to_dict())
    for key, text in overrides.items():
        if key not in defaults:
            alike = [known for known in defaults if known.endswith("." + key.split(".")[-1])]
            alike += difflib.get_close_matches(key, defaults, n=1)
            hint = f"Did you mean {alike[0]}?" if alike else f"Its keys: {', '.join(defaults)}."
            raise UserError(f"The config has no key {key}. {hint}")
        try:
            value = _parse(text, like=defaults[key]) if isinstance(text, str) else text
        except (ValueError, KeyError):
            raise UserError(
                f"--config.{key}={text} is of the wrong kind. Its default is {defaults[key]!r}."
            ) from None
        config.update_from_flattened_dict({key: value})
    return config


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys. Lists become tuples, so that a config equals its own JSON."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = tuple(value) if isinstance(value, list) else value
    return flat


def item_of(default: Any) -> Any:
    """An example of what a key holds, or of what its list holds."""
    return default[0] if isinstance(default, tuple) else default


def _parse(text: str, like: Any) -> Any:
    if isinstance(like, tuple):  # a,b or ("a", "b")
        items = text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text
        return tuple(
            _parse(item.strip(" '\""), item_of(like)) for item in items.split(",") if item.strip()
        )
    if isinstance(like, bool):
        return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
    return type(like)(text)
