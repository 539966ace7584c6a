"""The reference engine: JAX, on every device of every host."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from drjax.inference.engines import Item, Load, Note
from drjax.inference.engines.threads import batched, map_ahead
from drjax.inference.forward import infer
from drjax.inference.outputs import Inferred
from drjax.inference.saved_model import SavedModel
from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import Variables, Views
from drjax.runtime.devices import AXIS, Pmapped, replicate, to_host


def compile_inference(
    architecture: Architecture, compute: Compute, evidence: bool = False
) -> Pmapped:
    """A function of replicated variables and this host's views, with every host's results."""

    def on_device(variables: Variables, views: Views) -> Inferred:
        inferred = infer(architecture, compute, variables, views, evidence=evidence)
        return jax.lax.all_gather(inferred, AXIS, tiled=True)

    return Pmapped(on_device)


class JaxEngine:
    """Every batch is padded to one size. So one program is compiled, and every row rounds alike.

    `compiled` keeps the programs, for other engines with the same batch size and layout.
    """

    name = "jax"

    def __init__(
        self,
        saved: SavedModel,
        evidence: bool,
        batch_size: int,
        layout: str,
        workers: int,
        compiled: dict[Any, Pmapped],
    ) -> None:
        self._saved, self._workers = saved, workers
        self._sides = tuple(side for _, side in saved.preprocessing.views)
        self._inference = compiled.setdefault(
            (saved.architecture, self._sides, evidence),
            compile_inference(saved.architecture, Compute(layout), evidence),
        )
        self._batch_size = -(-batch_size // jax.device_count()) * jax.device_count()
        devices = f"{jax.device_count()} × {jax.local_devices()[0].device_kind}"
        self.identity = f"JAX {jax.__version__}, {devices}, {layout}, batch {self._batch_size}"

    @functools.cached_property
    def _variables(self) -> Variables:
        leaves = jax.tree.leaves(self._saved.variables)
        # A run's are on the devices already, and a round trip in each epoch would stall a GPU.
        if all(isinstance(x, jax.Array) and _is_everywhere(x) for x in leaves):
            return self._saved.variables
        return replicate(self._saved.variables)

    def infer(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Inferred]]:
        """A host loads only its share of each batch, so it has only those notes."""
        size = self._batch_size
        share, starts = size // jax.process_count(), range(0, len(items), size)
        first = jax.process_index() * share
        rows = (start + first + row for start in starts for row in range(share))
        loaded = map_ahead(
            lambda row: load(items[row]) if row < len(items) else None, rows, self._workers, share
        )

        def fetched(
            notes: list[Note], outputs: Inferred, count: int
        ) -> tuple[list[Note], Inferred]:
            return notes, jax.tree.map(lambda column: column[:count], to_host(outputs))

        running = None
        for start, batch in zip(starts, batched(loaded, share), strict=True):
            real = list(filter(None, batch))
            views = tuple(np.zeros((share, side, side, 3), np.uint8) for side in self._sides)
            for row, (_, branches) in enumerate(real):
                for branch, view in enumerate(branches):
                    views[branch][row] = view
            outputs = self._inference(self._variables, views)
            if running:  # read only now, so that an accelerator always has a batch queued
                yield fetched(*running)
            running = [note for note, _ in real], outputs, len(items) - start
        if running:
            yield fetched(*running)


def _is_everywhere(array: jax.Array) -> bool:
    return array.is_fully_replicated and len(array.sharding.device_set) == jax.device_count()
