"""A labelled set as one saved model meets it: what can be read, and what it has seen before."""

import collections
import dataclasses
import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from drjax.data.cache.store import prepare_readable
from drjax.data.examples import NO_GRADE, TEST, TRAIN, VALIDATION, Example, LabelledSet
from drjax.data.images import Images
from drjax.data.leaks import Copies, find_leaks
from drjax.data.predictions import of_examples
from drjax.errors import UserError
from drjax.inference.outputs import Inferred
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.inference.trees import flatten
from drjax.report.text import counts_text
from drjax.scoring.units import any_in, by_unit, patients_of
from drjax.status import Status

TRAINED_ON, TUNED_ON = "the model trained on it", "the model was tuned on it"
# Of one label's files, this share may be unread, or this many if that is more.
_UNREAD_SHARE, _UNREAD_FILES = 0.1, 2


class Sample(NamedTuple):
    images: Images  # every row, with its status and its leak
    readable: list[int]  # the rows whose files could be read
    trained_on: Bool[np.ndarray, " n"]  # as the same file or as a copy
    tuned_on: Bool[np.ndarray, " n"]  # among the validation images, and not trained on

    @property
    def read(self) -> Images:
        return self.images.select(self.readable)

    def spread(self, inferred: Inferred) -> Inferred:
        """The answers for the read rows as answers for all rows, with zeros between."""
        columns, count = flatten(inferred), len(self.images)
        return Inferred.of_columns(
            {k: _spread(x, self.readable, count) for k, x in columns.items()}
        )


def open_sample(name: str, examples: Sequence[Example], saved: SavedModel) -> Sample:
    """Crops the set `name`. Refuses it if so many files are lost that the rest would mislead."""
    missing = [row for row, example in enumerate(examples) if not os.path.lexists(example.path)]
    _check_unread(name, examples, missing)  # at once, where cropping takes minutes
    images, readable = _open_images(name, list(examples), saved.preprocessing.crop_size)
    ours = ImageSet.of(images.crops.select(readable))
    trained_on = _spread(saved.trained_on.holds(ours), readable, len(images))
    tuned_on = _spread(saved.tuned_on.holds(ours), readable, len(images)) & ~trained_on
    # The seen images leak, and so do the other images of their patients.
    splits = np.select([trained_on, tuned_on], [TRAIN, VALIDATION], TEST).tolist()
    by_patient = np.array(find_leaks(images.examples, splits, Copies()))
    leaks = np.select([trained_on, tuned_on], [TRAINED_ON, TUNED_ON], by_patient).tolist()
    return Sample(dataclasses.replace(images, leaks=leaks), readable, trained_on, tuned_on)


def teaching_images(
    labelled: LabelledSet, saved: SavedModel, unit: str
) -> tuple[Images, dict[str, int]]:
    """The images that may calibrate the model, and the number of others by reason."""
    sample = open_sample(labelled.name, labelled.examples, saved)
    reasons = [f"{status} files" for status in sample.images.statuses]
    for row in sample.readable:
        reasons[row] = ""
    unread = np.array(reasons) != ""
    # It is too sure of these, so they would set a threshold that fails on new patients.
    patients = patients_of(of_examples(labelled.examples)).of_row
    for row in np.flatnonzero(any_in(patients, sample.trained_on)[patients]).tolist():
        reasons[row] = "images of patients that the model trained on"
    units = by_unit(of_examples([*labelled.examples, *labelled.unreferenced]), unit)
    of_row = units.of_row[: len(reasons)]
    for row in np.flatnonzero(~units.table.referenced[of_row]).tolist():
        reasons[row] = reasons[row] or "images whose fellow eye is unlabelled or ungradable"
    # Without its lost eye, a referable patient could pass for a healthy one.
    for row in np.flatnonzero(np.isin(of_row, of_row[unread])).tolist():
        reasons[row] = reasons[row] or f"images of a {unit} with a file that cannot be read"
    left_out = collections.Counter(filter(None, reasons)) + collections.Counter(
        {
            "rows unlabelled or ungradable": len(labelled.unreferenced),
            "files without a row": len(labelled.unlabelled),
            "repeated rows": len(labelled.repeated),
        }
    )
    kept = sample.images.select(row for row, reason in enumerate(reasons) if not reason)
    if not kept:
        raise UserError(
            f"No image of {labelled.name} can be used. Left out ({counts_text(left_out)})."
        )
    return kept, dict(left_out)


def check_any_graded(name: str, statuses: Sequence[str]) -> None:
    if Status.OK not in statuses:
        raise UserError(
            f"None of the {len(statuses):,} images of {name} can be graded "
            f"({', '.join(sorted(set(statuses)))}). `drjax predict` gives each one's status."
        )


def _open_images(name: str, examples: list[Example], size: int) -> tuple[Images, list[int]]:
    """Every example with its status, and the rows whose files could be read."""
    crops, failures = prepare_readable(examples, size)
    _check_unread(name, examples, failures)
    readable = [row for row in range(len(examples)) if row not in failures]
    status_of: dict[int, str] = {row: failure.status for row, failure in failures.items()}
    status_of |= dict(zip(readable, crops.statuses, strict=True))
    statuses = [status_of[row] for row in range(len(examples))]
    if not readable:
        check_any_graded(name, statuses)
    # An unread row borrows the first crop, to keep the columns in step. Its status hides it.
    crops = crops.select(_spread(np.arange(len(crops)), readable, len(examples)))
    return Images(examples, crops, [TEST] * len(examples), statuses, [""] * len(examples)), readable


def _check_unread(name: str, examples: Sequence[Example], unread: Collection[int]) -> None:
    """An unread file is left out of every metric. Many of one label would leave another set."""
    kinds = collections.defaultdict(list)
    for row, example in enumerate(examples):
        if example.label != NO_GRADE:
            kinds[f"of grade {example.label}"].append(row)
        if example.diseased is not None:
            kinds["that are referable" if example.diseased else "that need no referral"].append(row)
    lost_rows = set(unread)
    for kind, rows in kinds.items():
        lost = [row for row in rows if row in lost_rows]
        whole_side = len(lost) == len(rows) and kind.startswith("that")
        if whole_side or len(lost) > max(_UNREAD_FILES, _UNREAD_SHARE * len(rows)):
            raise UserError(
                f"Of the {len(rows):,} images of {name} {kind}, {len(lost):,} are missing or "
                f"cannot be read, such as {examples[lost[0]].path}. Leaving out so many would make "
                "the results misleading. Restore the files, or name their folder as `images`. To "
                "go on without them, delete their rows. `drjax audit` lists them all."
            )


def _spread(values: np.ndarray, rows: list[int], count: int) -> np.ndarray:
    """`count` rows, with `values` at `rows` and zeros between."""
    spread = np.zeros((count, *values.shape[1:]), values.dtype)
    spread[rows] = values
    return spread
