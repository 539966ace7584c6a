"""The reference engine: JAX, on every device of every host."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from drjax.inference.engines import Item, Load, Note
from drjax.inference.engines.threads import batched, map_ahead
from drjax.inference.forward import infer
from drjax.inference.outputs import Inferred
from drjax.inference.saved_model import SavedModel
from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import Variables, Views
from drjax.model.saliency import Evidence, grad_cam
from drjax.runtime.devices import AXIS, Pmapped, replicate, to_host

Pass = Callable[[Architecture, Compute, Variables, Views], PyTree]


def compile_pass(function: Pass, architecture: Architecture, compute: Compute) -> Pmapped:
    """A function of replicated variables and this host's views, with every host's results."""

    def on_device(variables: Variables, views: Views) -> PyTree:
        outputs = function(architecture, compute, variables, views)
        return jax.lax.all_gather(outputs, AXIS, tiled=True)

    return Pmapped(on_device)


class JaxEngine:
    """Every batch is padded to one size. So one program is compiled, and every row rounds alike.

    `compiled` keeps the programs, for other engines with the same batch size and layout.
    """

    name = "jax"

    def __init__(
        self,
        saved: SavedModel,
        batch_size: int,
        layout: str,
        workers: int,
        compiled: dict[Any, Pmapped],
    ) -> None:
        self._saved, self._compute = saved, Compute(layout)
        self._workers, self._compiled = workers, compiled
        self._batch_size = -(-batch_size // jax.device_count()) * jax.device_count()
        devices = f"{jax.device_count()} × {jax.local_devices()[0].device_kind}"
        self.identity = f"JAX {jax.__version__}, {devices}, {layout}, batch {self._batch_size}"

    def infer(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Inferred]]:
        return self._run(infer, load, items)

    def explain(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Evidence]]:
        return self._run(grad_cam, load, items)

    @functools.cached_property
    def _variables(self) -> Variables:
        leaves = jax.tree.leaves(self._saved.variables)
        # A run's are on the devices already, and a round trip in each epoch would stall a GPU.
        if all(isinstance(x, jax.Array) and _is_everywhere(x) for x in leaves):
            return self._saved.variables
        return replicate(self._saved.variables)

    def _run(
        self, function: Pass, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], PyTree]]:
        """A host loads only its share of each batch, so it has only those notes."""
        saved, size = self._saved, self._batch_size
        sides = tuple(side for _, side in saved.preprocessing.views)
        compiled = self._compiled.setdefault(
            (function, saved.architecture, sides),
            compile_pass(function, saved.architecture, self._compute),
        )
        share, starts = size // jax.process_count(), range(0, len(items), size)
        first = jax.process_index() * share
        rows = (start + first + row for start in starts for row in range(share))
        loaded = map_ahead(
            lambda row: load(items[row]) if row < len(items) else None, rows, self._workers, share
        )

        def fetched(notes: list[Note], outputs: PyTree, count: int) -> tuple[list[Note], PyTree]:
            return notes, jax.tree.map(lambda column: column[:count], to_host(outputs))

        running = None
        for start, batch in zip(starts, batched(loaded, share), strict=True):
            real = list(filter(None, batch))
            views = tuple(np.zeros((share, side, side, 3), np.uint8) for side in sides)
            for row, (_, branches) in enumerate(real):
                for branch, view in enumerate(branches):
                    views[branch][row] = view
            outputs = compiled(self._variables, views)
            if running:  # read only now, so that an accelerator always has a batch queued
                yield fetched(*running)
            running = [note for note, _ in real], outputs, len(items) - start
        if running:
            yield fetched(*running)


def _is_everywhere(array: jax.Array) -> bool:
    return array.is_fully_replicated and len(array.sharding.device_set) == jax.device_count()
