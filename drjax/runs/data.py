"""A run's photographs: opened, cropped, split and checked for leaks."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from drjax.data.cache.crops import Crops
from drjax.data.cache.store import prepare
from drjax.data.examples import NO_GRADE, SPLITS, TRAIN, LabelledSet
from drjax.data.images import Images
from drjax.data.leaks import find_copies, find_leaks
from drjax.data.sets.opening import GENERATED_SITES, generated_set, is_own, open_set
from drjax.data.splits import split_examples
from drjax.errors import UserError
from drjax.fundus.histogram import cumulative_histogram, pooled_histogram
from drjax.fundus.quality import OK
from drjax.grades import REFERABLE_GRADE
from drjax.inference.saved_model import ImageSet, SavedModel

SEEN_BEFORE = "seen by the starting model"
_GENERATED_SIZE = 128


@dataclasses.dataclass(frozen=True)
class Sources:
    """Where this machine keeps the data. Unlike the config, it is no part of a run's identity."""

    data_dir: Path = Path("data")
    images: Path | None = None  # the photographs of a label table
    columns: Mapping[str, str] | None = None  # its unusual headers, by role


def open_sets(data: ConfigDict, sources: Sources) -> dict[str, LabelledSet]:
    """The labels of every set that the config names, by that name."""
    sets = {}
    for source in dict.fromkeys([*data.train, *data.validation, *data.test]):
        if source in GENERATED_SITES:
            site = GENERATED_SITES[source]
            sets[source] = generated_set(source, data.generated_images, _GENERATED_SIZE, site)
        elif Path(source).expanduser().is_file():
            table = open_set(source, sources.data_dir, sources.images, sources.columns)
            sets[source] = _with_five_grades(table)
        else:
            sets[source] = open_set(source, sources.data_dir)
    if sources.images and not any(Path(source).expanduser().is_file() for source in sets):
        raise UserError("--images goes with a label table, and this run has none. Leave it out.")
    _check_names(sets)
    check_training_labels(e.label for source in data.train for e in sets[source].examples)
    return sets


def _with_five_grades(labelled: LabelledSet) -> LabelledSet:
    """To a run, a row with only a yes or no is a row without a grade."""
    graded = tuple(example for example in labelled.examples if example.label != NO_GRADE)
    if not graded:
        raise UserError(
            f"{labelled.name} says only whether each image is referable, and training needs grades "
            "from 0 to 4. Add a label column. Only evaluate and calibrate take yes or no."
        )
    rest = tuple(example for example in labelled.examples if example.label == NO_GRADE)
    return dataclasses.replace(labelled, examples=graded, unreferenced=labelled.unreferenced + rest)


def _check_names(sets: Mapping[str, LabelledSet]) -> None:
    """Splits and result files go by a set's name, so two sets of one name would merge."""
    sources: dict[str, str] = {}
    for source, labelled in sets.items():
        if (first := sources.setdefault(labelled.name.casefold(), source)) != source:
            raise UserError(
                f"{first} and {source} are both named {labelled.name}. Rename one's table or "
                "folder, or if they are one set, write it the same way each time."
            )


def check_training_labels(labels: Iterable[int]) -> None:
    grades = sorted(set(labels))
    referable = {grade >= REFERABLE_GRADE for grade in grades}
    if len(referable) == 1:
        raise UserError(
            f"The training images have no grade but {' and '.join(map(str, grades))}, so the model "
            f"would {'always' if all(referable) else 'never'} refer. Labels must be grades from 0 "
            f"to 4, not yes or no, with some of {REFERABLE_GRADE} or more and some below."
        )


def assemble(
    config: ConfigDict, sets: Mapping[str, LabelledSet], start: SavedModel | None = None
) -> Images:
    examples = [example for labelled in sets.values() for example in labelled.examples]
    crops = prepare(examples, max(config.preprocessing.sizes))
    copies, data = find_copies(crops), config.data
    splits = split_examples(
        examples,
        copies,
        **{split: [sets[source].name for source in data[split]] for split in SPLITS},
        validation_share=data.validation_share,
        test_share=data.test_share,
        method=data.split,
    )
    leaks = find_leaks(examples, splits, copies)
    if start is not None:
        for row in np.flatnonzero(
            start.trained_on.joined(start.tuned_on).holds(ImageSet.of(crops))
        ):
            if splits[row] != TRAIN:
                leaks[row] = leaks[row] or SEEN_BEFORE
    statuses = [
        status if data.quality_check or is_own(example.dataset) else OK
        for example, status in zip(examples, crops.statuses, strict=True)
    ]
    return Images(examples, crops, splits, statuses, leaks)


def histogram_reference(method: str, training: Crops) -> Float[np.ndarray, "3 256"] | None:
    if method == "first":
        return cumulative_histogram(training[0])
    if method == "pooled":
        return pooled_histogram(training[row] for row in range(len(training)))
    return None
