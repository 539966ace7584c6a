"""How a config is read from its file and changed by flags. `drjax.keys` defines the keys."""

import contextlib
import copy
import dataclasses
import difflib
import runpy
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from drjax.errors import UserError
from drjax.files import read_json
from drjax.keys import KEYS, MAY_IDLE, Config, keys_without_effect

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
PACKAGED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_OTHER_DEFAULTS: ContextVar[Mapping[str, Any]] = ContextVar("other_defaults")


def base_config() -> ConfigDict:
    """Returns the config of the paper's system, for a config file to change.

    docs/configs.md explains each key.

    Returns:
        A new config. It is locked, so that setting a mistyped key is an error.

    Example:
        >>> config = base_config()
        >>> config.model.head = "corn"
    """
    config = ConfigDict(dataclasses.asdict(Config())).lock()
    config.update_from_flattened_dict(_OTHER_DEFAULTS.get({}))
    return config


@contextlib.contextmanager
def other_defaults(values: Mapping[str, Any]) -> Iterator[None]:
    """Inside the block, `base_config` starts from these values of its dotted keys.

    Unlike an override, such a value gives way to whatever a config file sets.
    """
    token = _OTHER_DEFAULTS.set(values)
    try:
        yield
    finally:
        _OTHER_DEFAULTS.reset(token)


def find_config(name_or_path: str | Path) -> Path:
    for path in (Path(name_or_path), PACKAGED / f"{name_or_path}.py"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in PACKAGED.glob("*.py")))
    raise UserError(f"There is no config {name_or_path}. Give a Python file, or one of: {names}.")


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Reads a config file or a run's config.json, then sets each dotted key to a value or text."""
    config = _recorded(path)[1] if path.suffix == ".json" else _from_python(path)
    return overridden(config, overrides or {})


def config_name(path: Path) -> str:
    """It names the runs' folders, and the model."""
    return _recorded(path)[0] if path.suffix == ".json" else path.stem


def _recorded(path: Path) -> tuple[str, ConfigDict]:
    """A key that is newer than the run had, in effect, its default."""
    try:
        record = read_json(path)
        return Path(record["name"]).name, overridden(base_config(), flatten(record["config"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not the config.json of a training run that this drjax can read ({error}). "
            "Give that file from a run's folder, or a Python file that defines get_config()."
        ) from error


def _from_python(path: Path) -> ConfigDict:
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
    return config


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A changed copy. A value given as text is a flag's, and is refused if it would do nothing.

    Switching a feature off also drops the config's own settings for it.
    """
    before, config = flatten(config.to_dict()), copy.deepcopy(config)
    for key, value in overrides.items():
        if key not in KEYS:
            alike = [known for known in KEYS if known.endswith("." + key.split(".")[-1])]
            alike += difflib.get_close_matches(key, KEYS, n=1)
            hint = f"Did you mean {alike[0]}?" if alike else f"Its keys: {', '.join(KEYS)}."
            raise UserError(f"The config has no key {key}. {hint}")
        parsed = KEYS[key].parse(value) if isinstance(value, str) else value
        config.update_from_flattened_dict({key: parsed})
    settled = {*overrides, *keys_without_effect(before)}
    settled |= {key for key in KEYS if key.startswith(MAY_IDLE)}
    while dropped := keys_without_effect(after := flatten(config.to_dict())).keys() - settled:
        config.update_from_flattened_dict({key: KEYS[key].default for key in dropped})
        settled |= dropped
    for key, reason in keys_without_effect(after).items():
        if isinstance(overrides.get(key), str) and after[key] not in (
            before[key],
            KEYS[key].default,
        ):
            raise UserError(f"`config.{key}={overrides[key]}` would have no effect: {reason}.")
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
