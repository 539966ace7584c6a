"""The ways to run a model's forward pass, and the choice between them."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from drjax.fundus.views import View
from drjax.inference.outputs import Inferred

ENGINES = ("auto", "onnx", "jax")
BATCH_SIZE = 16
# A CPU grades about this many in the minute or two that a GPU may take to compile.
LARGE_JOB = 2000

Item = TypeVar("Item")
Note = TypeVar("Note")
# Reads one item, on any thread. It gives a note, such as a status, and no views if it is refused.
Load = Callable[[Item], tuple[Note, Sequence[View]]]


class Engine(Protocol):
    name: str
    identity: str  # all that can change its results by rounding

    def infer(
        self, load: Load[Item, Note], items: Sequence[Item]
    ) -> Iterator[tuple[list[Note], Inferred]]:
        """Batches of notes and uncalibrated outputs, in the order of the items."""


def worth_an_accelerator(count: int) -> bool:
    """Whether JAX has a GPU or a TPU, and a job of `count` photographs would repay compiling."""
    # Each accelerator comes as a plugin. Without one, JAX need not be imported to be asked.
    if count < LARGE_JOB or not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        return False
    import jax

    return jax.default_backend() != "cpu"
