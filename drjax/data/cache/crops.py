"""Cached field crops, as a sequence that is cheap to slice and to send to another process."""

import dataclasses
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, SupportsIndex

import numpy as np
from jaxtyping import UInt8
from joblib import cpu_count
from tqdm import tqdm

from drjax.data.cache.shards import Measure, measured, read_crop
from drjax.fundus.field import Crop
from drjax.fundus.fingerprint import SIGNATURE_BYTES, signature
from drjax.fundus.quality import quality_status


class Record(NamedTuple):
    digest: str  # the SHA-256 of the photograph's file
    shard: Path
    position: int


@dataclasses.dataclass(frozen=True)
class Crops:
    size: int
    records: tuple[Record, ...] = dataclasses.field(repr=False)

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: SupportsIndex) -> Crop:
        record = self.records[index]
        return read_crop(record.shard, self.size, record.position)

    def select(self, indices: Iterable[SupportsIndex]) -> "Crops":
        return Crops(self.size, tuple(self.records[index] for index in indices))

    @property
    def digests(self) -> list[str]:
        """The SHA-256 of each photograph's file."""
        return [record.digest for record in self.records]

    @property
    def statuses(self) -> list[str]:
        """Each crop's `quality_status`. Read from disk on every call."""
        return [str(status) for status in self.measured(quality_status)]

    @property
    def signatures(self) -> UInt8[np.ndarray, "n bytes"]:
        """Each crop's `signature`. Read from disk on every call."""
        return np.array(self.measured(signature), np.uint8).reshape(-1, SIGNATURE_BYTES)

    def measured(self, measure: Measure) -> list[np.ndarray]:
        """`measure` of each crop. It is computed at first use, and kept with the shard."""
        shards = {record.shard for record in self.records}
        with ThreadPoolExecutor(cpu_count()) as pool:
            shown = tqdm(shards, "Measuring", unit="shard", delay=2, mininterval=1)
            values = {shard: measured(shard, self.size, measure, pool.map) for shard in shown}
        return [values[record.shard][record.position] for record in self.records]
