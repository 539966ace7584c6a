"""A saved model made ready to grade. `predict`, `evaluate` and Python users all go through it."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Float, UInt8
from joblib import cpu_count
from tqdm import tqdm

from drjax.data.cache.crops import Crops
from drjax.data.loader import evaluation_batches
from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.fundus.decode import UnreadableImage
from drjax.fundus.field import Crop, PlacedCrop, crop_field, place_crop
from drjax.fundus.overlay import onto_original
from drjax.fundus.pipeline import make_views
from drjax.fundus.quality import OK, quality_status
from drjax.fundus.views import View
from drjax.inference.forward import Inferred, calibrated, compile_inference, infer_all
from drjax.inference.outputs import as_predictions
from drjax.inference.photographs import Photograph, Source, find_photographs
from drjax.inference.saved_model import SHIPPED, SavedModel, read_model
from drjax.model.grader import Compute
from drjax.model.saliency import grad_cam
from drjax.runtime.devices import AXIS, Pmapped, loader_workers, replicate, to_host

BATCH_SIZE = 16
_SHOWN_SIDE = 640

Loaded = TypeVar("Loaded")


class Explanation(NamedTuple):
    status: str
    photograph: UInt8[np.ndarray, "h w 3"] | None  # upright and reduced; None if unreadable
    evidence: tuple[Float[np.ndarray, "h w"], ...]  # Grad-CAM for each branch; none if refused


def load_model(
    path: Path | str | None = None, allow_import: bool = False, batch_size: int | None = None
) -> "Model":
    """Loads a run's folder, its `model/`, or else the model that comes with drjax.

    A custom head or fusion is imported only if allowed.
    """
    return Model(read_model(SHIPPED if path is None else path, allow_import), batch_size)


class Model:
    """Grades fundus photographs, for research and not for diagnosis."""

    def __init__(self, saved: SavedModel, batch_size: int | None = None) -> None:
        if batch_size is None:  # with four flips, 16 photographs take 4 GB and are no faster
            batch_size = BATCH_SIZE // saved.architecture.flips
        if batch_size < 1:
            raise UserError(f"The batch size is {batch_size}. It must be 1 or more.")
        self.saved, self.batch_size = saved, batch_size
        self._variables = replicate(saved.variables)
        # Each is compiled for one batch size.
        self._inference: dict[int, Pmapped] = collections.defaultdict(
            lambda: compile_inference(saved.architecture, Compute())
        )
        self._features: dict[int, Pmapped] = collections.defaultdict(
            lambda: compile_inference(saved.architecture, Compute(), features=True)
        )
        explain = functools.partial(grad_cam, saved.architecture, Compute())
        self._grad_cam: dict[int, Pmapped] = collections.defaultdict(
            lambda: Pmapped(lambda *x: jax.lax.all_gather(explain(*x), AXIS, tiled=True))
        )

    def predict(self, sources: Source | Iterable[Source]) -> Predictions:
        """One row for each photograph, given files, folders or RGB arrays, one or several.

        A row whose `status` is not "ok" has grade -1 and NaN probabilities, and is referable.
        """
        return joined(list(self.stream_predictions(_photographs(sources))))

    def explain(self, sources: Source | Iterable[Source]) -> Iterator[Explanation]:
        """Each photograph with its Grad-CAM maps, in the order of `predict`'s rows."""
        return self.stream_explanations(_photographs(sources))

    def stream_predictions(self, photographs: Sequence[Photograph]) -> Iterator[Predictions]:
        """The rows a batch at a time, while threads read the next batch."""
        size, preprocessing = self._fitted_batch_size(len(photographs)), self.saved.preprocessing

        def load(photograph: Photograph) -> tuple[str, str, tuple[View, ...]]:
            try:
                image = photograph.read(preprocessing.crop_size)
            except UnreadableImage as error:
                return photograph.name, error.status, ()
            crop = crop_field(image, preprocessing.crop_size)
            return photograph.name, quality_status(crop), make_views(crop, preprocessing)

        for batch in _read_ahead(load, photographs, size):
            names, statuses, views = map(list, zip(*batch, strict=True))
            inferred = self._run(self._inference, views, size)
            yield as_predictions(names, statuses, calibrated(inferred, self.saved.calibration))

    def stream_explanations(self, photographs: Sequence[Photograph]) -> Iterator[Explanation]:
        size, preprocessing = self._fitted_batch_size(len(photographs)), self.saved.preprocessing

        def load(photograph: Photograph) -> tuple[str, PlacedCrop | None, tuple[View, ...]]:
            try:
                image = photograph.read(preprocessing.crop_size)
            except UnreadableImage as error:
                return error.status, None, ()
            placed = place_crop(image, preprocessing.crop_size, _SHOWN_SIDE)
            return quality_status(placed.crop), placed, make_views(placed.crop, preprocessing)

        for batch in _read_ahead(load, photographs, size):
            cells = self._run(self._grad_cam, [views for _, _, views in batch], size)
            for row, (status, placed, views) in enumerate(batch):
                if placed is None or status != OK:
                    yield Explanation(status, placed and placed.original, ())
                    continue
                branches = zip(cells, views, strict=True)
                evidence = (onto_original(grid[row], len(view), placed) for grid, view in branches)
                yield Explanation(status, placed.original, tuple(evidence))

    def infer_crops(self, crops: Crops | Sequence[Crop], features: bool = False) -> Inferred:
        size = self._fitted_batch_size(len(crops))
        batches = evaluation_batches(
            crops, self.saved.preprocessing, batch_size=size, workers=loader_workers()
        )
        shown = tqdm(
            batches, "Grading", -(-len(crops) // size), unit="batch", delay=1, mininterval=1
        )
        inference = (self._features if features else self._inference)[size]
        inferred = infer_all(inference, self._variables, shown, len(crops))
        return calibrated(inferred, self.saved.calibration)

    def _fitted_batch_size(self, count: int) -> int:
        """A multiple of the devices. Few photographs get a power of two, so few sizes compile."""
        devices = jax.local_device_count()
        needed, most = (-(-rows // devices) for rows in (count, self.batch_size))
        return devices * min(most, 1 << (needed - 1).bit_length())

    def _run(
        self, compiled: dict[int, Pmapped], rows: Sequence[tuple[View, ...]], size: int
    ) -> Any:
        """Zeros stand in for a row without views, and fill the batch."""
        sides = [side for _, side in self.saved.preprocessing.views]
        batch = tuple(np.zeros((size, side, side, 3), np.uint8) for side in sides)
        for row, views in enumerate(rows):
            for branch, view in enumerate(views):
                batch[branch][row] = view
        outputs = to_host(compiled[size](self._variables, batch))
        return jax.tree.map(lambda column: column[: len(rows)], outputs)


def joined(batches: Sequence[Predictions]) -> Predictions:
    columns = jax.tree.map(lambda *parts: np.concatenate(parts), *map(vars, batches))
    return Predictions(**columns)


def _photographs(sources: Any) -> list[Photograph]:
    several = isinstance(sources, Iterable) and not isinstance(sources, str | os.PathLike)
    one_array = getattr(sources, "ndim", None) in (2, 3)
    found = find_photographs(sources if several and not one_array else [sources])
    if not found.photographs:
        raise UserError("There is no photograph to grade. Give files, folders or RGB arrays.")
    return found.photographs


def _read_ahead(
    load: Callable[[Photograph], Loaded], photographs: Sequence[Photograph], batch_size: int
) -> Iterator[list[Loaded]]:
    """Batches of `load`'s results, in order. At most two batches exist at a time."""
    pool = ThreadPoolExecutor(cpu_count())  # the decoders release the interpreter's lock
    try:
        started = (pool.submit(load, photograph) for photograph in photographs)
        ahead: list[Future[Loaded]] = list(itertools.islice(started, batch_size))
        while ahead:
            batch, ahead = ahead, list(itertools.islice(started, batch_size))
            yield [future.result() for future in batch]
    finally:
        pool.shutdown(cancel_futures=True)
