"""A run's photographs: opened, cropped, split and checked for leaks."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from drjax.data.cache.crops import Crops
from drjax.data.cache.store import prepare
from drjax.data.config import DataConfig
from drjax.data.examples import NO_GRADE, SPLITS, TEST, VALIDATION, Example, LabelledSet
from drjax.data.images import Images
from drjax.data.leaks import find_copies, find_copies_at_one_size, find_leaks, tied_groups
from drjax.data.predictions import table_name
from drjax.data.sets.opening import GENERATED_SITES, generated_set, is_own, open_set
from drjax.data.split_tables import SplitRow, marked
from drjax.data.splits import is_the_papers, split_examples
from drjax.data.tables.headers import setting_of
from drjax.errors import UserError
from drjax.fundus.histogram import cumulative_histogram, pooled_histogram
from drjax.grades import REFERABLE_GRADE
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.model.checks import count_classes
from drjax.runs.config import architecture_of, tasks_of
from drjax.status import Status

SEEN_BEFORE = "seen by the starting model"
_GENERATED_SIZE = 128


@dataclasses.dataclass(frozen=True)
class Sources:
    """Where this machine keeps the data. Unlike the config, it is no part of a run's identity."""

    data_dir: Path = Path("data")
    images: Path | None = None  # the photographs of a label table
    columns: Mapping[str, str] | None = None  # its unusual headers, by role


def open_sets(config: ConfigDict, sources: Sources) -> dict[str, LabelledSet]:
    """The labels of every set that the config names, by that name. Decodes no photograph."""
    data, tasks, sets = config.data, tasks_of(config), {}
    for source in dict.fromkeys([*data.train, *data.validation, *data.test]):
        if source in GENERATED_SITES:
            site = GENERATED_SITES[source]
            labelled = generated_set(source, data.generated_images, _GENERATED_SIZE, site)
        else:
            labelled = open_source(source, sources, tasks)
        sets[source] = _learnable(labelled, config)
    given = ["images"] * bool(sources.images) + list(map(setting_of, sources.columns or ()))
    if given and not any(map(_is_table, sets)):
        raise UserError(
            f"`{given[0]}` goes with a label table, and this run has none. Leave it out."
        )
    _check_names(sets)
    check_training_examples(config, [e for source in data.train for e in sets[source].examples])
    return sets


def open_source(source: str, sources: Sources, tasks: Mapping[str, str]) -> LabelledSet:
    """A public set, or one of the user's. Only a label table takes `images` and `columns`."""
    if _is_table(source):
        return open_set(source, sources.data_dir, sources.images, sources.columns, tasks)
    return open_set(source, sources.data_dir, tasks=tasks)


def _is_table(source: str) -> bool:
    return is_own(source) and Path(source).expanduser().is_file()


def _learnable(labelled: LabelledSet, config: ConfigDict) -> LabelledSet:
    """The rows that have a label for one of the run's tasks, without the other tasks' labels."""

    def has_main_label(example: Example) -> bool:
        return main_label(config, example) != NO_GRADE

    rows = [
        dataclasses.replace(
            example,
            task_labels={t: y for t, y in example.task_labels.items() if t in config.tasks.names},
        )
        for example in (*labelled.examples, *labelled.unreferenced)
    ]
    examples: list[Example] = []
    rest: list[Example] = []
    for row in rows:
        used = has_main_label(row) or (row.task_labels and not row.ungradable)
        (examples if used else rest).append(row)
    if not examples:
        raise UserError(
            f"{labelled.name} says only whether each image is referable, and this model needs "
            "grades from 0 to 4. Add a label column, or train a yes-or-no model with "
            "`config.model.head=binary`."
        )
    return dataclasses.replace(labelled, examples=tuple(examples), unreferenced=tuple(rest))


def main_label(config: ConfigDict, example: Example) -> int:
    """The grade, or for a yes-or-no model whether it is referable. -1 where there is none."""
    if config.model.head != "binary":
        return example.label
    return NO_GRADE if example.diseased is None else int(example.diseased)


def main_labels(config: ConfigDict, images: Images) -> Int[np.ndarray, " n"]:
    return np.array([main_label(config, example) for example in images.examples], np.int32)


def _check_names(sets: Mapping[str, LabelledSet]) -> None:
    """Splits and result files go by a set's name, so two sets of one name would merge."""
    sources: dict[str, str] = {}
    for source, labelled in sets.items():
        if (first := sources.setdefault(labelled.name.casefold(), source)) != source:
            raise UserError(
                f"{first} and {source} are both named {labelled.name}. Rename one's table or "
                "folder, or if they are one set, write it the same way each time."
            )


def check_training_examples(config: ConfigDict, examples: Sequence[Example]) -> None:
    """Refuses labels from which a model would learn to give one answer to everyone."""
    referable = {e.diseased for e in examples if main_label(config, e) != NO_GRADE}
    if len(referable) < 2:
        how, which = ("always", "Every") if any(referable) else ("never", "No")
        raise UserError(
            f"{which} training image is referable, so the model would {how} refer. Training needs "
            f"some images of grade {REFERABLE_GRADE} or more, and some of a lower grade. For "
            "labels of yes and no, use `referable_label_column=HEADER` with "
            "`config.model.head=binary`."
        )
    architecture = architecture_of(config)
    for task, head in architecture.tasks:
        labelled = [example for example in examples if task in example.task_labels]
        highest = count_classes(architecture.find_task_heads()[task]) - 1
        if wrong := next((e for e in labelled if e.task_labels[task] > highest), None):
            raise UserError(
                f"{wrong.place or wrong.image}: the {task} label is {wrong.task_labels[task]}, and "
                f"the head {head} takes 0 to {highest}. Correct the row, or name another head in "
                "`config.tasks.heads`."
            )
        if len({example.task_labels[task] for example in labelled}) < 2:
            raise UserError(
                f"The task {task} needs at least two different labels among the training images, "
                "and has fewer. Name its column in `config.tasks.columns`, train on a set that has "
                "it, or take it out of `config.tasks.names`."
            )


def assemble(
    config: ConfigDict,
    sets: Mapping[str, LabelledSet],
    start: SavedModel | None = None,
    kept: Sequence[SplitRow] | None = None,
) -> Images:
    """Crops every image and splits the sets. A run that has begun gives its `kept` split."""
    names = {split: tuple(sets[source].name for source in config.data[split]) for split in SPLITS}
    data = DataConfig(**config.data.to_dict() | names)
    examples = [example for labelled in sets.values() for example in labelled.examples]
    # Other images than it began with are dealt afresh, and their fingerprint then differs.
    listed = [(example.dataset, table_name(example.image)) for example in examples]
    kept = kept if kept and [row[:2] for row in kept] == listed else None
    to_split = examples if kept else marked(examples, data)  # a bad table fails before the cropping
    crops = prepare(examples, max(config.preprocessing.sizes))
    copies = find_copies(crops) if is_the_papers(data) else find_copies_at_one_size(examples, crops)
    if kept:
        splits = [row.split for row in kept]
    else:
        splits = split_examples(to_split, crops.digests, copies, data)
    leaks = find_leaks(examples, splits, copies)
    if start is not None:
        # Validation may choose again from what it chose before. A test must be new to both.
        images, ties = ImageSet.of(crops), tied_groups(examples, copies)
        trained_on = start.trained_on.holds(images)
        seen = {VALIDATION: trained_on, TEST: trained_on | start.tuned_on.holds(images)}
        for group, split in itertools.product(ties, seen):
            for row in group if seen[split][group].any() else ():  # an eye gives its fellow away
                if splits[row] == split:
                    leaks[row] = leaks[row] or SEEN_BEFORE

    statuses: list[str] = [Status.OK] * len(examples)
    checked = checked_rows(config, examples)
    for row, status in zip(checked, crops.select(checked).statuses, strict=True):
        statuses[row] = status
    return Images(examples, crops, splits, statuses, leaks)


def checked_rows(config: ConfigDict, examples: Sequence[Example]) -> list[int]:
    """The images whose quality the run checks."""
    if config.data.keep_refused:
        return []
    return [row for row, e in enumerate(examples) if config.data.quality_check or is_own(e.dataset)]


def histogram_reference(method: str, training: Crops) -> Float[np.ndarray, "3 256"] | None:
    if method == "first":
        return cumulative_histogram(training[0])
    if method == "pooled":
        return pooled_histogram(training[row] for row in range(len(training)))
    return None
