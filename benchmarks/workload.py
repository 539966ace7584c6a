"""The generated inputs that every contestant gets."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from drjax.data.examples import Example

BATCH = 16


class Job(NamedTuple):
    """A network and its batch. Two backbones are joined by the paper's gate."""

    backbones: tuple[str, ...] = ("b0", "b3")
    sizes: tuple[int, ...] = (224, 300)
    batch: int = BATCH
    precision: str = "float32"
    steps: int = 1  # in each timed call. A GPU is timed fairly only with a queue.


PAPER = Job()


def random_batch(job: Job = PAPER) -> dict:
    rng = np.random.default_rng(0)
    views = tuple(rng.integers(0, 256, (job.batch, s, s, 3), np.uint8) for s in job.sizes)
    return {"views": views, "label": rng.integers(0, 5, job.batch, np.int32)}


def photographs() -> tuple["Example", ...]:
    from drjax.data.sets.opening import generated_set  # slow to import, and most rows need none

    return generated_set("synthetic", count=160, size=384, site=0).examples
