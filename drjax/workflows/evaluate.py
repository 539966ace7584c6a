"""Scores a saved model on a labelled set, into a folder like a run's."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from drjax.data.cache import prepare_readable
from drjax.data.examples import TEST, TRAIN, VALIDATION, LabelledSet, fingerprint
from drjax.data.leaks import Copies, find_leaks
from drjax.data.splits import write_splits
from drjax.errors import UserError
from drjax.files import write_json
from drjax.fundus.quality import OK
from drjax.workflows.loaded_model import Model
from drjax.workflows.report import write_report
from drjax.workflows.results import Evaluated, role_of, save_results, save_samples
from drjax.workflows.run_data import Images
from drjax.workflows.run_folder import FORMAT, environment
from drjax.workflows.saved_model import ImageSet, SavedModel

TRAINED_ON, TUNED_ON = "the model trained on it", "the model was tuned on it"


def evaluate(
    model: Model, labelled: LabelledSet, folder: Path, replicates: int = 5000
) -> dict[str, Any]:
    """Scores every graded row, whatever split it names. Returns what metrics.json holds."""
    saved = model.saved
    with _filled_whole(folder) as draft:
        images, readable = _open_images(labelled, saved.preprocessing.crop_size)
        read = images.select(readable)
        seen = _seen(saved, read, readable, len(images))
        images = dataclasses.replace(images, leaks=_leaks(images, seen))
        progress = functools.partial(tqdm, desc="Grading", unit="batch", delay=1, mininterval=1)
        inferred = model.infer_crops(read.crops, progress)
        inferred = jax.tree.map(lambda x: _spread(x, readable, len(images)), inferred)

        evaluated = Evaluated(images, inferred, role_of(images, saved))
        metrics = saved.origin | save_results(draft, {labelled.name: evaluated}, replicates)
        metrics["sets"][labelled.name] |= {
            "seen": {how: int(rows.sum()) for how, rows in seen.items()},
            "left_out": {
                "rows without a grade": len(labelled.ungraded),
                "files without a row": len(labelled.unlabelled),
                "repeated rows": len(labelled.repeated),
            },
        }
        write_json(draft / "metrics.json", metrics)
        write_json(draft / "config.json", _record(saved, read))
        write_splits(draft / "splits.csv", images.examples, images.splits)
        save_samples(draft, images.usable(TEST), saved.preprocessing, augmentation=None)
    write_report(folder)
    return metrics


@contextlib.contextmanager
def _filled_whole(folder: Path) -> Iterator[Path]:
    """Yields a draft whose files move into `folder`. An empty one may be a mount, so it stays."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if there := sorted(entry.name for entry in folder.iterdir()):
            raise UserError(
                f"{folder} is not empty: it has {there[0]}. Name a new or empty folder (--output)."
            )
        with tempfile.TemporaryDirectory(prefix=".draft", dir=folder) as draft:
            yield Path(draft)
            for entry in list(Path(draft).iterdir()):
                entry.rename(folder / entry.name)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error}. Use another --output.") from error


def _open_images(labelled: LabelledSet, size: int) -> tuple[Images, list[int]]:
    """Every example with its status, and the rows whose files could be read."""
    examples = list(labelled.examples)
    crops, failures = prepare_readable(examples, size)
    readable = [row for row in range(len(examples)) if row not in failures]
    status_of = {row: failure.status for row, failure in failures.items()}
    status_of |= dict(zip(readable, crops.statuses, strict=True))
    statuses = [status_of[row] for row in range(len(examples))]
    if OK not in statuses:
        raise UserError(
            f"None of the {len(examples):,} images of {labelled.name} can be graded "
            f"({', '.join(sorted(set(statuses)))}). `drjax audit` lists them."
        )
    # An unread row borrows the first crop, to keep the columns in step. Its status hides it.
    crops = crops.select(_spread(np.arange(len(crops)), readable, len(examples)))
    return Images(examples, crops, [TEST] * len(examples), statuses, [""] * len(examples)), readable


def _spread(values: np.ndarray, rows: list[int], count: int) -> np.ndarray:
    """`count` rows, with `values` at `rows` and zeros between."""
    spread = np.zeros((count, *values.shape[1:]), values.dtype)
    spread[rows] = values
    return spread


def _seen(saved: SavedModel, read: Images, rows: list[int], count: int) -> dict[str, np.ndarray]:
    """Which images the model has met, as the same file or as a copy."""
    ours = ImageSet.of(read.crops)
    trained_on, tuned_on = saved.trained_on.holds(ours), saved.tuned_on.holds(ours)
    return {
        "trained_on": _spread(trained_on, rows, count),
        "tuned_on": _spread(tuned_on & ~trained_on, rows, count),
    }


def _leaks(images: Images, seen: dict[str, np.ndarray]) -> list[str]:
    """The seen images leak, and so do the other images of their patients."""
    splits = np.select(list(seen.values()), [TRAIN, VALIDATION], TEST).tolist()
    by_patient = find_leaks(images.examples, splits, Copies())
    return np.select(list(seen.values()), [TRAINED_ON, TUNED_ON], np.array(by_patient)).tolist()


def _record(saved: SavedModel, read: Images) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": saved.origin["name"],
        "seed": saved.origin["seed"],
        "model": {
            "architecture": dataclasses.asdict(saved.architecture),
            "views": saved.preprocessing.views,
            "origin": saved.origin,
        },
        "data_fingerprint": fingerprint(read.examples, read.crops.digests),
        **environment(),
    }
