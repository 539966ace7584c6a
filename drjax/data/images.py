"""Labelled photographs with their crops, splits, statuses and leaks."""

import dataclasses
import hashlib
from collections.abc import Iterable

import numpy as np
from jaxtyping import Int

from drjax.data.cache.crops import Crops
from drjax.data.examples import SPLITS, TRAIN, Example, fingerprint
from drjax.fundus.quality import OK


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
        return self.select(row for row, state in enumerate(states) if state == (split, OK))

    def held_out(self) -> dict[str, "Images"]:
        """Each set to evaluate, such as `aptos2019_validation`. Validation comes first."""
        rows: dict[str, list[int]] = {}
        for row in sorted(range(len(self)), key=lambda row: SPLITS.index(self.splits[row])):
            if self.splits[row] != TRAIN:
                rows.setdefault(f"{self.examples[row].dataset}_{self.splits[row]}", []).append(row)
        return {name: self.select(members) for name, members in rows.items()}

    def fingerprint(self) -> str:
        dealt = zip(self.splits, self.statuses, strict=True)
        content = fingerprint(self.examples, self.crops.digests)
        return hashlib.sha256(f"{content}{list(dealt)}".encode()).hexdigest()
