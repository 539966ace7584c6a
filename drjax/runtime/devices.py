"""Compiles a function over every device of every host, and moves arrays to and from them."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree
from joblib import cpu_count

from drjax.errors import UserError
from drjax.model.loops import compiler_options
from drjax.runtime.allocator import ScratchWatch

AXIS = "batch"


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def is_first_host() -> bool:
    """The first host writes the files and speaks."""
    return jax.process_index() == 0


def check_batch_size(batch_size: int, accumulation_steps: int = 1) -> None:
    devices = jax.device_count()
    if batch_size % (shares := devices * accumulation_steps):
        parts = f" in each of {accumulation_steps} parts" if accumulation_steps > 1 else ""
        raise UserError(
            f"A batch of {batch_size} cannot be divided between {devices} devices{parts}. Use a "
            f"multiple, such as `config.batch_size={-(-batch_size // shares) * shares}`, or fewer "
            "devices."
        )


def loader_workers() -> int:
    """Threads that keep the devices fed. On a CPU, more than a few would only crowd the step."""
    return max(1, cpu_count() - 1 if on_accelerator() else cpu_count() // 8)


def calls_ahead() -> int:
    """How many calls stay queued while the host reads earlier results.

    With a queue, an accelerator never waits for the host, and the next batches travel to it while
    it works. On a CPU each queued call would hold its own gigabytes of scratch, so calls block.
    """
    return 3 if on_accelerator() else 0


def _sharding(*axes: str) -> NamedSharding:
    devices = sorted(jax.devices(), key=lambda device: device.process_index)  # pmap's order
    return NamedSharding(Mesh(devices, (AXIS,)), PartitionSpec(*axes))


def replicate(tree: PyTree) -> PyTree:
    """Copies what every host holds alike onto every device."""
    return jax.make_array_from_process_local_data(_sharding(), to_host(tree))


def to_host(tree: PyTree) -> PyTree:
    """A copy that outlives the donation of its source."""
    return jax.tree.map(np.array, tree)


def _by_device(batch: PyTree) -> PyTree:
    return jax.tree.map(lambda x: x.reshape(jax.local_device_count(), -1, *x.shape[1:]), batch)


class Pmapped:
    """`function(shared, batch)`, pmapped over `AXIS` and compiled at its first call.

    `shared` comes from `replicate`, and `batch` is this host's rows as NumPy arrays. The function
    must return the same on every device. See `calls_ahead` for when a call returns.
    """

    def __init__(self, function: Callable[[PyTree, PyTree], PyTree], donate: bool = False) -> None:
        self._pmapped = jax.pmap(
            function, AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=(0,) if donate else ()
        )
        self._compiled: Any = None
        self._watch: ScratchWatch | None = None
        self._rows = _sharding(AXIS)

    def __call__(self, shared: PyTree, batch: PyTree) -> PyTree:
        batch = _by_device(batch)
        if self._compiled is None:
            # Compiled by hand, because pmap itself takes no compiler options.
            compiled = self._pmapped.lower(shared, batch).compile(compiler_options())
            self._watch = None if on_accelerator() else ScratchWatch(_host_scratch(compiled))
            self._compiled = compiled
        outputs = self._launch(shared, batch)
        if self._watch:
            self._watch.after_call()
        return outputs

    def _launch(self, shared: PyTree, batch: PyTree) -> PyTree:
        batch = jax.make_array_from_process_local_data(self._rows, batch)
        outputs = self._compiled(shared, batch)
        return outputs if calls_ahead() else jax.block_until_ready(outputs)


def _host_scratch(compiled: jax.stages.Compiled) -> int:
    """The bytes of host memory that a call needs on the CPU. Raises MemoryError if too many."""
    scratch = compiled.memory_analysis().temp_size_in_bytes  # type: ignore[union-attr]
    needed, there = scratch * jax.local_device_count(), psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # a container's limit, if there is one
        there = min(there, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if needed > there:  # Linux would grant it, and kill the process without a word once it is used
        raise MemoryError(f"it needs {needed / 1e9:.1f} GB of {there / 1e9:.1f} GB")
    return needed
