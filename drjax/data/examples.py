"""A labelled photograph, a set of them, and the fingerprint of what they hold."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from drjax.grades import REFERABLE_GRADE

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
NO_GRADE = -1  # the grade of a refused image, and the label of one that has none of the five
OEDEMA = "oedema"  # the one further task that drjax knows by name


@dataclass(frozen=True, slots=True)
class Example:
    """One photograph, and all that its set says of it.

    `dataset`, `image` and `path` change when folders are moved or renamed. The rest does not.
    """

    dataset: str
    image: str  # the file's path below the set's image folder, unique within the set
    path: Path
    label: int  # or NO_GRADE
    patient: str = ""  # empty where unknown
    split: str = ""  # one of SPLITS, where the user or the publisher gave one
    eye: str = ""  # left or right; the table's own word where it is neither
    visit: str = ""
    referable_label: bool | None = None  # the reference where there is no grade
    ungradable: bool = False  # to the human grader
    other: tuple[tuple[str, str], ...] = ()  # the row's remaining cells, with their headers
    site: str = ""  # empty where the set names none
    task_labels: Mapping[str, int] = field(default_factory=dict, hash=False)  # only those it has
    place: str = field(default="", compare=False)  # the table and the row, for messages

    @property
    def site_name(self) -> str:
        """The site, or else the set's name."""
        return self.site or self.dataset

    @property
    def diseased(self) -> bool | None:
        """Whether the reference finds referable disease. None where there is no reference."""
        return self.referable_label if self.label == NO_GRADE else self.label >= REFERABLE_GRADE


@dataclass(frozen=True)
class LabelledSet:
    """A set's examples in label-file order, and all that did not add up, by image.

    Rows whose file is missing stay among the examples, so that `prepare` refuses them along with
    the unreadable ones and no caller can skip them by accident.
    """

    name: str
    examples: tuple[Example, ...]  # each has a grade, or a yes or no
    unreferenced: tuple[Example, ...] = ()  # the rows marked ungradable, or left empty
    unlabelled: tuple[str, ...] = ()  # left out: photographs without a row
    repeated: tuple[str, ...] = ()  # in several rows that agree; counted once
    patient_source: str = ""  # such as "the column 'PID'" or "the file names"; empty if unknown

    @property
    def ungraded(self) -> tuple[str, ...]:
        return tuple(example.image for example in self.unreferenced)


def fingerprint(examples: Sequence[Example], digests: Sequence[str]) -> str:
    """A SHA-256 of the names, labels, patients, given splits and contents, wherever they lie."""
    total = hashlib.sha256()
    for example, digest in zip(examples, digests, strict=True):
        label = example.diseased if example.label == NO_GRADE else example.label
        row = (example.dataset, example.image, label, example.patient, example.split)
        total.update(json.dumps([*row, digest]).encode())
    return total.hexdigest()
