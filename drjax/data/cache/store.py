"""Crops each photograph once. A crop is found by its file's content, so it is never stale."""

import hashlib
import itertools
import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from joblib import cpu_count
from tqdm import tqdm

from drjax.data.cache.crops import Crops, Record
from drjax.data.cache.shards import shard_digests, write_shard
from drjax.data.examples import Example
from drjax.errors import UserError
from drjax.files import cache_dir, file_digest, read_json, write_json
from drjax.fundus.decode import DECODE_VERSION, MAX_BYTES
from drjax.fundus.field import CROP_VERSION, Crop
from drjax.fundus.pipeline import load_crop
from drjax.fundus.samples import UnreadableImage
from drjax.status import Status

SHARD_IMAGES = 256  # the most that is in memory at once, and the most that a kill can lose
SETTLED_NS = 2 * 10**9  # a younger file could change again without its times showing it


def prepare(examples: Sequence[Example], size: int) -> Crops:
    """The examples' crops, in their order. Refuses, with a full list, if any cannot be read."""
    crops, failures = prepare_readable(examples, size)
    if failures:
        listing = "\n".join(f"  {examples[at].path}: {why}" for at, why in failures.items())
        raise UserError(
            f"{len(failures):,} of {len(examples):,} images are missing or unreadable. Restore "
            f"them, or remove their rows from the labels:\n{listing}"
        )
    return crops


def prepare_readable(
    examples: Sequence[Example], size: int
) -> tuple[Crops, dict[int, UnreadableImage]]:
    """The crops of the examples that can be read, and why not for the others, by index."""
    if sys.platform == "win32":
        raise UserError(
            "This command does not run on Windows, because it caches images with the array-record "
            "library, which has no Windows version. Run it under WSL. The commands predict, embed, "
            "export and score do not need that library."
        )
    records, failures = [], {}
    pool = ThreadPoolExecutor(cpu_count())  # hashing and OpenCV release the interpreter's lock
    try:
        with tqdm(
            total=len(examples), desc="Preparing", unit="image", delay=1, mininterval=1
        ) as bar:
            store = _Store(size, pool, bar)
            for start in range(0, len(examples), SHARD_IMAGES):
                paths = [example.path for example in examples[start : start + SHARD_IMAGES]]
                for index, outcome in enumerate(store.fetch(paths), start):
                    if isinstance(outcome, Record):
                        records.append(outcome)
                    else:
                        failures[index] = outcome
                bar.update(start + len(paths) - bar.n)
    except OSError as error:
        raise UserError(
            f"The cache in {cache_dir()} cannot be written: {error}. Make room there, or set "
            "DRJAX_CACHE to another folder."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
    return Crops(size, tuple(records)), failures


class _Store:
    """All the shards of one crop size. Other processes may add to them at any time."""

    def __init__(self, size: int, pool: Executor, bar: tqdm) -> None:
        self._size, self._pool, self._bar = size, pool, bar
        self._folder = cache_dir() / "crops" / f"{size}px-v{CROP_VERSION}-d{DECODE_VERSION}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._records: dict[str, Record] = {}
        self._indexed: set[str] = set()
        self._index_new_shards()

    def fetch(self, paths: Sequence[Path]) -> list[Record | UnreadableImage]:
        digests = _digests(paths, self._pool)
        files = {digest: path for digest, path in zip(digests, paths, strict=True) if digest}
        failures: dict[str, UnreadableImage] = {}
        if absent := [digest for digest in files if digest not in self._records]:
            # Whoever wants the same photographs waits here, and then finds them done.
            lock = absent[0][:2]
            with FileLock(self._folder / f".{lock}.lock"):
                self._index_new_shards()
                wanted = {digest: files[digest] for digest in absent if digest not in self._records}
                failures = self._add(wanted, lock)

        return [
            self._records.get(digest) or failures[digest] if digest else self._why_not(path)
            for digest, path in zip(digests, paths, strict=True)
        ]

    def _add(self, files: dict[str, Path], lock: str) -> dict[str, UnreadableImage]:
        """Writes one shard. Failures are not kept, since a new codec may mend them."""
        failures = {}

        def readable() -> Iterator[tuple[str, Crop]]:
            outcomes = self._pool.map(self._crop, files.values())
            for digest, outcome in zip(files, outcomes, strict=True):
                self._bar.update()
                if isinstance(outcome, UnreadableImage):
                    failures[digest] = outcome
                else:
                    yield digest, outcome

        crops = readable()
        if first := next(crops, None):  # TFDS refuses an empty data set
            for draft in self._folder.glob(f".{lock}-*"):  # left by a killed holder of this lock
                shutil.rmtree(draft)
            name = hashlib.sha256("".join(files).encode()).hexdigest()[:24]
            write_shard(
                self._folder / f"{lock}-{name}", self._size, itertools.chain([first], crops)
            )
            self._index_new_shards()
        return failures

    def _crop(self, path: Path) -> Crop | UnreadableImage:
        try:
            return load_crop(path, self._size)
        except UnreadableImage as error:
            return UnreadableImage(error.status, str(error))  # without the frames' pixels

    def _why_not(self, path: Path) -> UnreadableImage:
        """The decoder's own words for a file that could not be hashed."""
        outcome = self._crop(path)
        if isinstance(outcome, UnreadableImage):
            return outcome
        return UnreadableImage(Status.UNREADABLE, "The file changed while it was being read.")

    def _index_new_shards(self) -> None:
        names = {name for name in os.listdir(self._folder) if name[0] != "."}  # noqa: PTH208
        for name in sorted(names - self._indexed):
            shard = self._folder / name
            for position, digest in enumerate(shard_digests(shard)):
                self._records.setdefault(digest, Record(digest, shard, position))
        self._indexed = names


def _digests(paths: Sequence[Path], pool: Executor) -> list[str | None]:
    """Each file's SHA-256, remembered until the system reports a change to any of them."""
    stamps = [_stamp(path) for path in paths]
    memo = cache_dir() / "digests" / f"{hashlib.sha256(repr(stamps).encode()).hexdigest()}.json"
    try:
        return read_json(memo)
    except (OSError, ValueError):
        settled = all(max(stamp[-2:]) < time.time_ns() - SETTLED_NS for stamp in stamps if stamp)
    digests = list(pool.map(_digest, paths, stamps))
    # A read that failed once may work next time.
    if settled and all(digest or not stamp for digest, stamp in zip(digests, stamps, strict=True)):
        with FileLock(memo.with_name(".lock")):
            write_json(memo, digests)
    return digests


_Stamp = tuple[str, int, int, int, int]


def _stamp(path: Path) -> _Stamp | None:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    if not path.is_file() or stat.st_size > MAX_BYTES:  # the decoder refuses it unread
        return None
    # The change time moves even when a tool puts the old modification time back.
    return str(path.absolute()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _digest(path: Path, stamp: _Stamp | None) -> str | None:
    if stamp is None:
        return None
    try:
        return file_digest(path)
    except OSError:
        return None
