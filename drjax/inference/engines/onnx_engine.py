"""The fast engine on a CPU: ONNX Runtime, on a graph that is translated once and kept."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from drjax.files import atomic_write, cache_dir
from drjax.fundus.views import View
from drjax.inference.engines import Item, Load, Note
from drjax.inference.engines.onnx_runtime import VERSION, open_session
from drjax.inference.engines.threads import batched, map_ahead
from drjax.inference.identity import code_digest
from drjax.inference.outputs import Inferred, concatenate
from drjax.inference.saved_model import SavedModel

_GRAPHS_KEPT = 16
_CHECKSUM_BYTES = 32


class OnnxEngine:
    """Each thread takes one photograph from its file to its outputs.

    So decoding overlaps the network, no core waits for another, a feature map stays in its core's
    cache, and no photograph's result can depend on another's.
    """

    name = "onnx"

    def __init__(self, saved: SavedModel, batch_size: int, cores: int) -> None:
        self._sides = [side for _, side in saved.preprocessing.views]
        self._batch_size, self._workers = batch_size, min(batch_size, cores)
        threads = cores // self._workers
        self._session = open_session(cached_graph(saved), threads, batch_size=1)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._outputs = [entry.name for entry in self._session.get_outputs()]
        self.identity = f"ONNX Runtime {VERSION}, {threads} threads"

    def infer(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Inferred]]:
        def work(item: Item) -> tuple[Note, Inferred]:
            note, views = load(item)
            return note, self._run(views) if views else self._blank

        done = map_ahead(work, items, self._workers, ahead=2 * self._workers)
        for batch in batched(done, self._batch_size):
            yield [note for note, _ in batch], concatenate([row for _, row in batch])

    def _run(self, views: Sequence[View]) -> Inferred:
        inputs = {name: view[None] for name, view in zip(self._inputs, views, strict=True)}
        outputs = self._session.run(self._outputs, inputs)
        return Inferred.of_columns(dict(zip(self._outputs, outputs, strict=True)))

    @functools.cached_property
    def _blank(self) -> Inferred:
        """What fills the row of a refused photograph."""
        return self._run([np.zeros((side, side, 3), np.uint8) for side in self._sides])


def cached_graph(saved: SavedModel) -> bytes:
    """The uncalibrated graph. Only an entry that is absent or damaged needs JAX."""
    # A user's code can import anything, so no digest could tell that it has changed.
    if saved.architecture.custom_parts:
        return _translate(saved)
    key = hashlib.sha256(f"{saved.network_digest}{code_digest()}".encode()).hexdigest()
    path = cache_dir() / "graphs" / f"{key}.graph"
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        graph = entry[_CHECKSUM_BYTES:]
        if entry[:_CHECKSUM_BYTES] == _checksum(key, graph):
            return graph
    graph = _translate(saved)
    with contextlib.suppress(OSError):  # a full or read-only disk only costs time
        with atomic_write(path) as draft:
            draft.write_bytes(_checksum(key, graph) + graph)
        entries = sorted(path.parent.glob("*.graph"), key=lambda entry: entry.stat().st_mtime)
        for old in entries[:-_GRAPHS_KEPT]:
            old.unlink()
    return graph


def _checksum(key: str, graph: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(graph)
    return digest.digest()


def _translate(saved: SavedModel) -> bytes:
    from drjax.inference.export import check_against_jax, to_onnx

    graph = to_onnx(saved, calibration=None)
    if saved.architecture.custom_parts:  # the tests vouch only for drjax's own
        check_against_jax(graph, saved, calibration=None)
    return graph
