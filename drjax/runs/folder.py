"""Guards a run's folder: one process at a time, and one config, seed and data for good."""

import contextlib
import errno
import importlib.metadata
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import jax
from ml_collections import ConfigDict

from drjax.config import base_config, flatten
from drjax.errors import UserError
from drjax.files import read_json, write_json

FORMAT = 1
_WRITTEN = ("splits.csv", "history.csv", "metrics.json", "report.html", "figures")
_WRITTEN_FOLDERS = ("predictions", "details", "model", "checkpoints", "tensorboard")
_PACKAGES = ("drjax-fundus", "jax", "flax", "optax", "numpy", "opencv-python-headless")


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if jax.process_index() == 0:
                stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
        except filelock.Timeout:
            raise UserError(
                f"{folder} is in use by a live run. Wait for it, stop it, or use another --workdir."
            ) from None
        except OSError as error:
            raise UserError(
                f"{folder} cannot be written: {error}. Use another --workdir."
            ) from None
        yield


@contextlib.contextmanager
def explain_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # Orbax's storage raises ValueError
        full = [
            text for text in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)) if text in str(error)
        ]
        if not (full or isinstance(error, OSError)):
            raise
        raise UserError(
            f"The run in {folder} stopped: {full[0] if full else error}. "
            f"{'Make room' if full else 'Mend that'}, and run the same command to resume."
        ) from error


def read_record(folder: Path) -> dict[str, Any]:
    """config.json: the run's name, seed, config, data fingerprint and versions."""
    try:
        record = read_json(folder / "config.json")
        newer = record["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder} holds no run: its config.json is missing or not ours."
        ) from error
    if newer:
        raise UserError(f"The run in {folder} was made by a newer drjax. Upgrade drjax.")
    return record


def check_same_run(folder: Path, config: ConfigDict, seed: int, data: str | None = None) -> None:
    """Refuses a folder that holds anything but this run. `data` is a fingerprint, once known."""
    if not (folder / "config.json").exists():
        if found := [name for name in _WRITTEN + _WRITTEN_FOLDERS if (folder / name).exists()]:
            raise UserError(
                f"{folder} holds no run, but has {found[0]}, which a run would overwrite. "
                "Use another --workdir."
            )
        return
    record = read_record(folder)
    if "config" not in record:
        raise UserError(f"{folder} holds an evaluation, not a run. Use another --workdir.")
    # A key that is newer than the run had, in effect, its default.
    theirs = flatten(base_config().to_dict()) | flatten(record["config"]) | {"seed": record["seed"]}
    differences = [
        f"{key} is {theirs[key]!r} there and {value!r} here"
        for key, value in (flatten(config.to_dict()) | {"seed": seed}).items()
        if theirs[key] != value and not key.startswith("runtime.")
    ]
    if data not in (None, record["data_fingerprint"]):
        differences.append("its data differ in an image, a label or the split")
    if differences:
        raise UserError(
            f"{folder} holds another run: {'; '.join(differences)}. "
            "Use another --workdir, or delete that one to start afresh."
        )


def write_record(folder: Path, name: str, config: ConfigDict, seed: int, data: str) -> None:
    record = {
        "format": FORMAT,
        "name": name,
        "seed": seed,
        "config": config.to_dict(),
        "data_fingerprint": data,
    }
    write_json(folder / "config.json", record | environment())


def environment() -> dict[str, Any]:
    """The `versions` and `devices` of config.json."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    devices = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
    return {"versions": versions, "devices": devices}
