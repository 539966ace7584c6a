"""A labelled set as one saved model meets it: what can be read, and what it has seen before."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, PyTree

from drjax.data.cache.store import prepare_readable
from drjax.data.examples import TEST, TRAIN, VALIDATION, LabelledSet
from drjax.data.images import Images
from drjax.data.leaks import Copies, find_leaks
from drjax.errors import UserError
from drjax.fundus.quality import OK
from drjax.inference.saved_model import ImageSet, SavedModel

TRAINED_ON, TUNED_ON = "the model trained on it", "the model was tuned on it"


class Sample(NamedTuple):
    images: Images  # every row, with its status and its leak
    readable: list[int]  # the rows whose files could be read
    seen: dict[str, Bool[np.ndarray, " n"]]  # the rows "trained_on", and the others "tuned_on"

    @property
    def read(self) -> Images:
        return self.images.select(self.readable)

    def spread(self, columns: PyTree) -> PyTree:
        """Columns of the read rows as columns of all rows, with zeros between."""
        return jax.tree.map(lambda x: _spread(x, self.readable, len(self.images)), columns)


def open_sample(labelled: LabelledSet, saved: SavedModel) -> Sample:
    images, readable = _open_images(labelled, saved.preprocessing.crop_size)
    seen = _seen(saved, images.select(readable), readable, len(images))
    return Sample(dataclasses.replace(images, leaks=_leaks(images, seen)), readable, seen)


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
