"""The folder of a run or of an evaluation: every path in it, its readers and writers, its state."""

import contextlib
import dataclasses
import datetime
import enum
import errno
import importlib.metadata
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Float
from ml_collections import ConfigDict

from drjax.config import base_config, flatten
from drjax.data.examples import Example
from drjax.data.images import Images
from drjax.data.predictions import Predictions, read_predictions, write_predictions
from drjax.data.split_tables import SplitRow, read_splits, write_splits
from drjax.data.tables import write_table
from drjax.errors import UserError
from drjax.files import atomic_write, read_json, write_json
from drjax.fundus.field import CROP_VERSION
from drjax.keys import keys_without_effect
from drjax.runtime.devices import is_first_host

FORMAT = 1
_UNRECORDED_CROP_VERSION = 4  # of the runs that were made before a run recorded it
_PACKAGES = ("drjax-fundus", "jax", "flax", "optax", "numpy", "opencv-python-headless")

# What config.json, splits.csv and history.csv hold, for the manual.
RECORD_KEYS = {
    "format": "The version of the folder's format.",
    "name": "The name of the config.",
    "seed": "The run's seed.",
    "config": "In a run, every key of its [config](configs.md).",
    "model": "In an evaluation, the description of the model, as in its `model.json`.",
    "data_fingerprint": (
        "A digest of the images, the labels and the split, by which a resumed run knows its data."
    ),
    "crop_version": "The version of the crop that was used.",
    "date": "The day on which the run began.",
    "versions": "The versions of Python and of the main packages.",
    "devices": "The number and the kind of the devices that the run began on.",
}
SPLITS_COLUMNS = {
    "dataset": "The name of the set that the image comes from.",
    "image": "The image's name.",
    "split": (
        "The part of the data that the image went to, such as `train`, `validation` or `test`."
    ),
    "label": "The image's true grade, if it has one.",
    "patient": "The patient's ID, if it is known.",
    "site": "The image's site. This column is there only if a set names sites.",
}
HISTORY_COLUMNS = {
    "epoch": "The number of the epoch, counted from 1.",
    "step": "The number of training steps taken by the end of the epoch.",
    "loss": "The mean training loss over the epoch.",
    "train_qwk": "The quadratic kappa on the epoch's training batches.",
    "seconds, images_per_second": "How long the epoch's training took, and its speed.",
    "validation_qwk, validation_loss, validation_auc": (
        "The quadratic kappa, the loss and the AUC for referable disease on all the validation "
        "images."
    ),
    "validation_site_qwk, validation_site_auc": (
        "The means of kappa and of the AUC over the validation sites."
    ),
}


class RunState(enum.StrEnum):
    NEW = "new"
    STARTED = "started"
    FINISHED = "finished"


class _Entry:
    """A file or folder directly in a run's folder. As an attribute it gives its path."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, folder: "RunFolder", owner: type) -> Path:
        return folder.path / self.name


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """Making one touches no file. Each entry's docstring goes into the manual."""

    path: Path

    record_file = _Entry("config.json")
    """The record of the run: its config, seed, data and software versions."""
    splits_file = _Entry("splits.csv")
    """A row for every image, which says where the split put it."""
    history_file = _Entry("history.csv")
    """A row for each epoch, with its losses, metrics and speed."""
    metrics_file = _Entry("metrics.json")
    """[Every metric](reference/formats.md#metricsjson) of every scored set. A run that has this
    file has finished training."""
    report_file = _Entry("report.html")
    """The [report](report.md)."""
    shareable_report_file = _Entry("report_shareable.html")
    """The report without photographs or file names, if you have asked `drjax report` for it."""
    figures = _Entry("figures")
    """The report's figures, as separate files."""
    predictions = _Entry("predictions")
    """A [predictions table](reference/formats.md#predictions-table) from the kept epoch for each
    held-out set, such as `messidor2_test.csv`."""
    details = _Entry("details")
    """What the report needs besides: raw logits, gate values, leaks, and **crops of sample
    photographs**."""
    model = _Entry("model")
    """The [kept model](reference/formats.md#model-folder), with everything that grading needs."""
    checkpoints = _Entry("checkpoints")
    """The latest and the best training state, in Orbax's format. A finished run no longer needs
    them."""
    tensorboard = _Entry("tensorboard")
    """The events for TensorBoard, which include **crops of sample photographs**."""

    def __str__(self) -> str:
        return str(self.path)

    def predictions_file(self, name: str) -> Path:
        return self.predictions / f"{name}.csv"

    def details_file(self, name: str) -> Path:
        return self.details / f"{name}.npz"

    @property
    def samples_file(self) -> Path:
        return self.details / "samples" / "stages.npz"

    @property
    def state(self) -> RunState:
        """A finished run has ended its training, though a test set may be left to score."""
        if self.metrics_file.exists():
            return RunState.FINISHED
        return RunState.STARTED if self.record_file.exists() else RunState.NEW

    def read_record(self) -> dict[str, Any]:
        """The name, seed, data fingerprint and versions, and a run's `config`."""
        try:
            record = read_json(self.record_file)
            newer = record["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{self} holds no run: its {self.record_file.name} is missing or is not drjax's."
            ) from error
        if newer:
            raise UserError(f"The run in {self} was made by a newer drjax. Upgrade drjax.")
        return record

    def write_record(self, name: str, seed: int, data_fingerprint: str, **subject: Any) -> None:
        """`subject` is a run's `config`, or an evaluation's `model`, as JSON."""
        record = {"format": FORMAT, "name": name, "seed": seed, **subject}
        data = {"data_fingerprint": data_fingerprint, "crop_version": CROP_VERSION}
        date = {"date": datetime.date.today().isoformat()}
        write_json(self.record_file, record | data | date | environment())

    def read_splits(self) -> list[SplitRow]:
        return read_splits(self.splits_file)

    def write_splits(self, examples: Sequence[Example], splits: Sequence[str]) -> None:
        write_splits(self.splits_file, examples, splits)

    def read_history(self) -> dict[str, Float[np.ndarray, " epochs"]]:
        """Each column, with NaN where a metric was undefined."""
        rows = np.genfromtxt(self.history_file, delimiter=",", names=True, ndmin=1)
        return {name: rows[name] for name in rows.dtype.names or ()}

    def write_history(self, epochs: Sequence[Mapping[str, float | None]]) -> None:
        # The last epoch has every column, if an older drjax began the run.
        columns = {key: [epoch.get(key) for epoch in epochs] for key in epochs[-1]}
        write_table(self.history_file, columns)

    def read_metrics(self) -> dict[str, Any]:
        return read_json(self.metrics_file)

    def write_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Marks the run as finished, so it comes after the other results."""
        write_json(self.metrics_file, metrics)

    def read_predictions(self, name: str) -> Predictions:
        return read_predictions(self.predictions_file(name), need_labels=True)

    def write_predictions(self, name: str, table: Predictions) -> None:
        write_predictions(self.predictions_file(name), table)

    def read_details(self, name: str) -> dict[str, np.ndarray]:
        return _read_arrays(self.details_file(name))

    def write_details(self, name: str, arrays: Mapping[str, Any]) -> None:
        _write_arrays(self.details_file(name), arrays)

    def read_samples(self) -> dict[str, np.ndarray]:
        return _read_arrays(self.samples_file)

    def write_samples(self, arrays: Mapping[str, Any]) -> None:
        _write_arrays(self.samples_file, arrays)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out, and explains a full disk. The lock ends with its process."""
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                if is_first_host():
                    stack.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
            except filelock.Timeout:
                raise UserError(
                    f"{self} is in use by a live run. Wait for it, stop it, or use another "
                    "`workdir`."
                ) from None
            except OSError as error:
                raise UserError(
                    f"{self} cannot be written: {error}. Use another `workdir`."
                ) from None
            with explain_disk_errors(self.path):
                yield

    def begin(self, name: str, config: ConfigDict, seed: int, images: Images) -> None:
        """Records a new run and its split. One that has begun keeps what it has."""
        multihost_utils.sync_global_devices("every host has checked the folder")
        if is_first_host() and not self.record_file.exists():
            self.write_record(name, seed, images.fingerprint(), config=config.to_dict())
        if is_first_host() and not self.splits_file.exists():
            self.write_splits(images.examples, images.splits)

    def kept_splits(self) -> list[SplitRow]:
        """The split that the run began with. Empty if it has not begun."""
        return self.read_splits() if self.splits_file.exists() else []

    def check_same_run(self, config: ConfigDict, seed: int, images: Images | None = None) -> None:
        """Refuses a folder that holds anything but this run. Give its images once known."""
        if not self.record_file.exists():
            entries = (e.name for e in vars(RunFolder).values() if isinstance(e, _Entry))
            if found := [name for name in entries if (self.path / name).exists()]:
                raise UserError(
                    f"{self} holds no run, but has {found[0]}, which a run would overwrite. "
                    "Use another `workdir`."
                )
            return
        record = self.read_record()
        if "config" not in record:
            raise UserError(f"{self} holds an evaluation, not a run. Use another `workdir`.")
        # A key that is newer than the run had, in effect, its default.
        theirs = flatten(base_config().to_dict()) | flatten(record["config"])
        theirs["seed"] = record["seed"]
        ours = flatten(config.to_dict()) | {"seed": seed}
        idle = keys_without_effect(ours)
        differences = [
            f"{key} is {theirs[key]!r} there and {value!r} here"
            for key, value in ours.items()
            if theirs[key] != value and key not in idle and not key.startswith("runtime.")
        ]
        if (crop := record.get("crop_version", _UNRECORDED_CROP_VERSION)) != CROP_VERSION:
            differences.append(
                f"its photographs were cropped by version {crop} of the crop, and this drjax has "
                f"version {CROP_VERSION}"
            )
        if images is not None and not self._same_data(record, images):
            differences.append("its data differ in an image, a label or the split")
        if differences:
            raise UserError(
                f"{self} holds another run: {'; '.join(differences)}. "
                "Use another `workdir`, or delete that one to start afresh."
            )

    def _same_data(self, record: Mapping[str, Any], images: Images) -> bool:
        if "crop_version" in record:
            return record["data_fingerprint"] == images.fingerprint()
        patients = [row.patient for row in self.kept_splits()]
        return record["data_fingerprint"] in images.released_fingerprints(patients)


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
            f"{'Make room' if full else 'Fix that'}, and run the same command to resume."
        ) from error


def environment() -> dict[str, Any]:
    """The `versions` and `devices` of config.json."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    devices = f"{jax.device_count()} × {jax.devices()[0].device_kind}"
    return {"versions": versions, "devices": devices}


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_write(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)
