"""The fast engine on a CPU: ONNX Runtime, on a graph that is translated once and kept."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drjax.files import atomic_write, cache_dir
from drjax.fundus.views import View
from drjax.inference.engines import Item, Load, Note
from drjax.inference.engines.onnx_runtime import VERSION, Session, open_session, run
from drjax.inference.engines.threads import batched, map_ahead
from drjax.inference.identity import code_digest
from drjax.inference.outputs import Inferred, concatenate
from drjax.inference.saved_model import SavedModel

_GRAPHS_KEPT = 16
_CHECKSUM_BYTES = 32


class OnnxEngine:
    """Each thread takes one photograph from its file to its outputs.

    So decoding overlaps the network, no core waits for another, a feature map stays in its core's
    cache, and no photograph's result can depend on another's. Cores share a photograph only when
    there are too few to go round.
    """

    name, identity = "onnx", f"ONNX Runtime {VERSION}"

    def __init__(self, saved: SavedModel, evidence: bool, batch_size: int, cores: int) -> None:
        self._sides = [side for _, side in saved.preprocessing.views]
        self._batch_size, self._cores = batch_size, cores
        opened = functools.partial(open_session, cached_graph(saved, evidence), batch_size=1)
        self._session = functools.lru_cache(2)(opened)  # by its number of threads

    def one_at_a_time(self) -> Callable[[Sequence[View]], Inferred]:
        """A function of one photograph's views, for threads that the caller keeps."""
        return functools.partial(_run, self._session(1))

    def infer(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Inferred]]:
        if not items:
            return
        workers = min(self._batch_size, self._cores, len(items))
        session = self._session(self._cores // workers)

        @functools.cache
        def blank() -> Inferred:  # fills the row of a refused photograph
            return _run(session, [np.zeros((side, side, 3), np.uint8) for side in self._sides])

        def work(item: Item) -> tuple[Note, Inferred]:
            note, views = load(item)
            return note, _run(session, views) if views else blank()

        for batch in batched(map_ahead(work, items, workers, 2 * workers), self._batch_size):
            yield [note for note, _ in batch], concatenate([row for _, row in batch])


def _run(session: Session, views: Sequence[View]) -> Inferred:
    return Inferred.of_columns(run(session, [view[None] for view in views]))


def cached_graph(saved: SavedModel, evidence: bool = False) -> bytes:
    """The uncalibrated graph. Only an entry that is absent or damaged needs JAX."""
    # A user's code can import anything, so no digest could tell that it has changed.
    if saved.architecture.custom_parts:
        return _translate(saved, evidence)
    key = hashlib.sha256(f"{saved.network_digest}{code_digest()}{evidence}".encode()).hexdigest()
    path = cache_dir() / "graphs" / f"{key}.graph"
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        graph = entry[_CHECKSUM_BYTES:]
        if entry[:_CHECKSUM_BYTES] == _checksum(key, graph):
            return graph
    graph = _translate(saved, evidence)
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


def _translate(saved: SavedModel, evidence: bool) -> bytes:
    from drjax.inference.export import check_against_jax, to_onnx

    graph = to_onnx(saved, calibration=None, evidence=evidence)
    if saved.architecture.custom_parts:  # the tests vouch only for drjax's own
        check_against_jax(graph, saved, calibration=None)
    return graph
