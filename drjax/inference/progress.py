"""Keeps a long job's finished rows beside its output, so that a stopped job goes on."""

import collections
import hashlib
import io
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped
from tqdm import tqdm

from drjax.files import companion, writing
from drjax.inference.photographs import Photograph
from drjax.status import Status

Columns = Mapping[str, Shaped[np.ndarray, "n *width"]]  # "status", and any arrays of numbers
Records = Shaped[np.ndarray, " n"]  # a structured array: a key, and the columns

_FRAME = struct.Struct("<QI")  # a batch's length and checksum, since a kill may cut the last short


class Finished(NamedTuple):
    columns: Columns  # a row for each photograph, in their order
    resumed: int  # how many rows a stopped job had made


def progress_file(output: Path) -> Path:
    """It exists from a job's first row until the caller has written the output and deletes it."""
    return companion(output, "progress")


def finish(
    compute: Callable[[Sequence[Photograph]], Iterator[Columns]],
    photographs: Sequence[Photograph],
    identity: str,
    output: Path,
    doing: str = "Grading",
) -> Finished:
    """Computes the rows that no stopped job has left for `output`, and saves each batch at once.

    Args:
        compute: Yields the rows of the photographs that it is given, in batches.
        photographs: Files. One that has changed, or could not be read, is computed again.
        identity: A digest of all else that the rows depend on, such as the model.
        output: The file that the rows are meant for.
        doing: The progress bar's word.
    """
    path = progress_file(output)
    keys = [_key(photograph, identity) for photograph in photographs]
    places = collections.defaultdict(list)
    for row, key in enumerate(keys):
        places[key].append(row)
    rows: Records = np.empty(0)
    done = np.zeros(len(keys), bool)

    def place(records: Records) -> None:
        nonlocal rows
        for record in records:
            if at := places.get(record["key"].item()):
                rows = rows if len(rows) else np.empty(len(keys), records.dtype)
                rows[at], done[at] = record, True

    with writing(output):
        for records in _saved_batches(path):
            place(records[[not Status(status).unread for status in records["status"].tolist()]])
    left = np.flatnonzero(~done).tolist()
    resumed, waiting = len(keys) - len(left), (keys[row] for row in left)
    shown = {"desc": doing, "unit": "image", "delay": 1, "mininterval": 1}
    with tqdm(total=len(keys), initial=resumed, **shown) as bar:
        for batch in compute([photographs[row] for row in left]) if left else ():
            records = _records([next(waiting) for _ in batch["status"]], batch)
            with writing(output):
                _append(path, records)
            place(records)
            bar.update(len(records))
    _, *names = rows.dtype.names or ()
    return Finished({name: np.ascontiguousarray(rows[name]) for name in names}, resumed)


def _key(photograph: Photograph, identity: str) -> bytes:
    """Taken before the file is read, so that a change during the job shows next time."""
    path = Path(str(photograph.source)).absolute()
    try:
        stat = path.stat()
        # The change time moves even when a tool puts the old modification time back.
        stamp: tuple[int, ...] = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    except (OSError, ValueError):
        stamp = ()
    return hashlib.sha256(ascii((identity, str(path), stamp)).encode()).hexdigest()[:32].encode()


def _records(keys: Sequence[bytes], batch: Columns) -> Records:
    status = np.array(batch["status"].tolist(), f"U{max(map(len, Status))}")
    columns = {"key": np.array(keys), **batch, "status": status}
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(keys), fields)
    for name, column in columns.items():
        records[name] = column
    return records


def _append(path: Path, records: Records) -> None:
    buffer = io.BytesIO()
    np.save(buffer, records)
    body = buffer.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(_FRAME.pack(len(body), zlib.crc32(body)) + body)


def _saved_batches(path: Path) -> Iterator[Records]:
    """Yields the whole batches, and then cuts off whatever follows them."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        whole, size = 0, path.stat().st_size
        while len(frame := file.read(_FRAME.size)) == _FRAME.size:
            length, checksum = _FRAME.unpack(frame)
            if not 0 < length < size or zlib.crc32(body := file.read(length)) != checksum:
                break
            whole = file.tell()
            yield np.load(io.BytesIO(body))
        file.truncate(whole)
