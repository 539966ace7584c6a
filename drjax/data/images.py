"""Labelled photographs with their crops, splits, statuses and leaks."""

import dataclasses
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Int

from drjax.data.cache.crops import Crops
from drjax.data.examples import NO_GRADE, SPLITS, TRAIN, Example, fingerprint
from drjax.status import Status


@dataclasses.dataclass(frozen=True)
class Images:
    """Equally long columns."""

    examples: list[Example]
    crops: Crops
    splits: list[str]
    statuses: list[str]
    leaks: list[str]  # why an image is not truly held out, or ""

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def labels(self) -> Int[np.ndarray, " n"]:
        return np.array([example.label for example in self.examples], np.int32)

    def task_labels(self, task: str) -> Int[np.ndarray, " n"]:
        """-1 where an image has no label for the task."""
        return np.array([e.task_labels.get(task, NO_GRADE) for e in self.examples], np.int32)

    def select(self, rows: Iterable[int]) -> "Images":
        rows = list(rows)
        return Images(
            [self.examples[row] for row in rows],
            self.crops.select(rows),
            [self.splits[row] for row in rows],
            [self.statuses[row] for row in rows],
            [self.leaks[row] for row in rows],
        )

    def usable(self, split: str) -> "Images":
        states = zip(self.splits, self.statuses, strict=True)
        return self.select(row for row, state in enumerate(states) if state == (split, Status.OK))

    def held_out(self) -> dict[str, "Images"]:
        """Each site's held-out images, such as `aptos2019_validation`. Validation comes first."""
        rows: dict[str, list[int]] = {}
        for row in sorted(range(len(self)), key=lambda row: SPLITS.index(self.splits[row])):
            if self.splits[row] != TRAIN:
                name = held_out_name(self.examples[row].site_name, self.splits[row])
                rows.setdefault(name, []).append(row)
        return {name: self.select(members) for name, members in rows.items()}

    def fingerprint(self) -> str:
        """A SHA-256 of all that a run's results depend on."""
        dealt = list(zip(self.splits, map(str, self.statuses), strict=True))
        content = f"{fingerprint(self.examples, self.crops.digests)}{dealt}"
        further = [(example.site, sorted(example.task_labels.items())) for example in self.examples]
        content += str(further) if any(map(any, further)) else ""
        return hashlib.sha256(content.encode()).hexdigest()

    def released_fingerprints(self, patients: Sequence[str]) -> Iterator[str]:
        """What 0.1.0 may have recorded for these images, if it knew these patients.

        It had no sites or tasks, and saw no split in a folder such as `GRADE/train/`.
        """
        if len(patients) != len(self):
            return
        known = [
            dataclasses.replace(example, patient=patient, site="", task_labels={})
            for example, patient in zip(self.examples, patients, strict=True)
        ]
        for examples in known, [dataclasses.replace(example, split="") for example in known]:
            yield dataclasses.replace(self, examples=examples).fingerprint()


def held_out_name(site: str, split: str) -> str:
    """It names files too, so what a file's name cannot hold is spelled as in a URL."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*%]|^\.', lambda c: f"%{ord(c[0]):02X}", f"{site}_{split}")
