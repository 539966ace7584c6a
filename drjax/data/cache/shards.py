"""One shard of the crop cache: a small TFDS data set, with its index and measures beside it."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from drjax.errors import UserError
from drjax.files import atomic_write, read_json, write_json
from drjax.fundus.field import Crop

Measure = Callable[[Crop], Any]
_RECORDS = "fundus_crops/1.0.0/fundus_crops-eyes.array_record-00000-of-00001"


@functools.cache
def _features(size: int) -> tfds.features.FeaturesDict:
    # Raw pixels under array_record's zstd read six times faster than PNG.
    def pixels(*shape: int) -> tfds.features.Tensor:
        return tfds.features.Tensor(shape=shape, dtype=np.uint8, encoding="bytes")

    return tfds.features.FeaturesDict({"image": pixels(size, size, 3), "mask": pixels(size, size)})


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """The base class may look the data set up on the network."""


class FundusCrops(tfds.core.ShardBasedBuilder):
    """Field crops and their masks, in the order given."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, size: int, crops: Iterable[Crop]) -> None:
        self._size, self._crops = size, crops
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        return _LocalInfo(builder=self, features=_features(self._size))

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable]]:
        def records() -> Iterator[tuple[int, dict[str, np.ndarray]]]:
            for position, crop in enumerate(self._crops):
                yield position, {"image": crop.image, "mask": crop.mask.astype(np.uint8)}

        return {"eyes": [records]}

    def _log_download_bytes(self) -> None:
        """The base class prints to standard output, here and below."""

    def _log_download_done(self) -> None:
        pass


def write_shard(shard: Path, size: int, crops: Iterable[tuple[str, Crop]]) -> None:
    """Stores each crop under its file's digest. The shard appears whole or not at all."""
    digests = []

    def noted() -> Iterator[Crop]:
        for digest, crop in crops:
            digests.append(digest)
            yield crop

    with atomic_write(shard) as draft:
        FundusCrops(draft, size, noted()).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
        write_json(draft / "digests.json", digests)


def shard_digests(shard: Path) -> list[str]:
    try:
        return read_json(shard / "digests.json")
    except (OSError, ValueError) as error:
        raise _damaged(shard) from error


def read_crop(shard: Path, size: int, position: int) -> Crop:
    from array_record.python.array_record_module import ArrayRecordReader  # absent on Windows

    # A reader opens in a tenth of a millisecond, and a large set has more shards than a process
    # may keep open.
    reader = ArrayRecordReader(
        str(shard / _RECORDS),
        "readahead_buffer_size:0,max_parallelism:0",
        file_reader_buffer_size=32768,
    )
    try:
        (record,) = reader.read([position])
        reader.close()
    except (RuntimeError, IndexError) as error:
        raise _damaged(shard) from error
    arrays = _features(size).deserialize_example_np(record)
    return Crop(arrays["image"], arrays["mask"].view(bool))


def measured(shard: Path, size: int, measure: Measure, mapper: Callable = map) -> np.ndarray:
    """`measure` of each crop in the shard, kept for as long as the measure's module is the same."""
    path = shard / f"{measure.__name__}-{_code_digest(measure)}.npy"
    if not path.is_file():
        positions = range(len(shard_digests(shard)))
        with FileLock(shard / ".lock"):
            if not path.is_file():  # whoever held the lock may have made it
                values = list(mapper(lambda at: measure(read_crop(shard, size, at)), positions))
                with atomic_write(path) as draft:
                    np.save(draft, np.array(values))
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise _damaged(shard) from error


@functools.cache
def _code_digest(measure: Measure) -> str:
    return hashlib.sha256(Path(inspect.getfile(measure)).read_bytes()).hexdigest()[:12]


def _damaged(shard: Path) -> UserError:
    return UserError(f"The cache is damaged. Delete {shard} and run the command again.")
