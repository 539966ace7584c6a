"""Batches of views for training, made ahead of time by grain's threads.

Threads, because OpenCV and the cache release the interpreter's lock, and a batch then needs no
copy between processes.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import grain
import jax
import numpy as np
from jaxtyping import Int, PyTree

from drjax.data.cache.crops import Crops
from drjax.data.sampling import Weights, make_sampler
from drjax.fundus.augment import Augmentation
from drjax.fundus.pipeline import Preprocessing, make_views

Batch = dict[str, Any]  # "views": a uint8 [b, size, size, 3] for each branch; "label": int32 [b]


def training_batches(
    crops: Crops,
    labels: Sequence[int] | Int[np.ndarray, " n"],
    preprocessing: Preprocessing,
    augmentation: Augmentation | None,
    *,
    batch_size: int,
    seed: int,
    sampling: str = "balanced",
    weights: Weights | None = None,
    extras: PyTree = None,
    start_step: int,
    end_step: int,
    host: int = 0,
    hosts: int = 1,
    workers: int,
) -> Generator[Batch, None, None]:
    """This host's rows of each step's global batch, drawn as `sampling` says.

    The run's i-th example and its augmentation depend on `seed` and i alone, so a run can resume at
    any step on any number of hosts. `weights` come from `draw_weights`, and are equal by default.
    `extras` is a dictionary of arrays with a row for each crop, which the batches then hold too.
    """
    grades = np.asarray(labels, np.int32)
    if len(grades) != len(crops):
        raise ValueError(f"{len(crops)} crops have {len(grades)} labels.")
    weights = np.ones(len(grades)) if weights is None else weights
    sample = make_sampler(sampling, grades, weights, batch_size, seed)
    targets = {"label": grades, **(extras or {})}
    rows = _host_rows(batch_size, host, hosts)

    def make_batch(step: int) -> Batch:
        drawn, views = [], []
        for row in rows:
            number = step * batch_size + row
            rng = np.random.default_rng([seed, number])
            drawn.append(sample(number, rng))
            views.append(make_views(crops[drawn[-1]], preprocessing, augmentation, rng))
        branches = tuple(np.stack(branch) for branch in zip(*views, strict=True))
        return {"views": branches, **jax.tree.map(lambda column: column[drawn], targets)}

    return _made_ahead(make_batch, range(start_step, end_step), workers)


def _host_rows(batch_size: int, host: int, hosts: int) -> range:
    if batch_size % hosts or not 0 <= host < hosts:
        raise ValueError(f"Host {host} of {hosts} has no equal share of a batch of {batch_size}.")
    share = batch_size // hosts
    return range(host * share, (host + 1) * share)


def _made_ahead(
    make_batch: Callable[[int], Batch], keys: range, workers: int
) -> Generator[Batch, None, None]:
    """Holds at most `workers + 2` batches. With no workers, the caller's thread makes them."""
    if not keys:
        return
    options = grain.ReadOptions(num_threads=workers, prefetch_buffer_size=workers + 1)
    batches = iter(grain.MapDataset.source(keys).map(make_batch).to_iter_dataset(options))
    try:
        yield from batches
    finally:
        batches.close()
