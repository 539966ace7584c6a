"""A saved model made ready to grade. Commands, runs and Python users all go through it."""

import copy
import functools
import hashlib
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from joblib import cpu_count
from tqdm import tqdm

from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.fundus.decode import Source
from drjax.fundus.field import CROP_VERSION, Crop, PlacedCrop
from drjax.fundus.gradability import Judged
from drjax.fundus.overlay import onto_original
from drjax.fundus.pipeline import load_photograph, make_views
from drjax.fundus.views import View
from drjax.inference.engines import BATCH_SIZE, ENGINES, Engine, worth_an_accelerator
from drjax.inference.engines.threads import map_ahead
from drjax.inference.gradability import Judge, threshold_for
from drjax.inference.identity import model_digest
from drjax.inference.onnx import Untranslatable
from drjax.inference.outputs import (
    Embeddings,
    Evidence,
    Explanation,
    Inferred,
    as_embeddings,
    as_predictions,
    calibrated,
    concatenate,
    settled,
)
from drjax.inference.photographs import Photograph, find_photographs
from drjax.inference.saved_model import SHIPPED, SavedModel, read_model
from drjax.inference.threshold import with_threshold
from drjax.status import Status

if TYPE_CHECKING:
    from drjax.data.cache.crops import Crops

Sources = Source | Iterable[Source]
Observer = Callable[[Photograph, Crop], None]

_SHOWN_SIDE = 640
_BOX_SIDE = 32  # where only the crop's place is wanted
_NAMED = 5  # photographs in one message


class _Seen(NamedTuple):
    name: str
    judged: Judged
    placed: PlacedCrop | None


def load_model(
    path: os.PathLike[str] | str | None = None,
    allow_import: bool = False,
    batch_size: int | None = None,
    engine: str = "auto",
    min_quality: float | None = None,
    threshold: float | None = None,
) -> "Model":
    """Loads a trained model.

    Args:
        path: A run's folder, or the `model/` folder inside it. By default, this loads the model
            that comes with drjax.
        allow_import: Whether to import a backbone, fusion or head that a user wrote for this
            model. Importing runs that code, so allow it only for a model that you trust.
        batch_size: The largest number of photographs that go through the network at once. Lower
            it to save memory.
        engine: "onnx" runs the model with ONNX Runtime on the CPU, and "jax" runs it with JAX on
            every device. "auto" picks JAX for a large job on a GPU or TPU, and otherwise ONNX
            Runtime, if it can run the model.
        min_quality: The quality, from 0 to 1, that a photograph needs. One below it gets no grade,
            unless the model is confident that it shows referable disease. The default is 0.5.
        threshold: A photograph is referred when its `p_referable` reaches this value. By default
            the model's own threshold applies. It does not change any grade or probability.

    Returns:
        The model. Nothing is compiled until it is first used.

    Example:
        >>> load_model().saved.origin["name"]
        'screening'
    """
    if path is not None and not (isinstance(path, str | os.PathLike) and os.fspath(path)):
        raise UserError(f"`path` must name a model's folder, but it is {path!r}.")
    if not isinstance(allow_import, bool | np.bool_):  # the text "no" would give consent
        raise UserError(f"`allow_import` must be True or False, but it is {allow_import!r}.")
    saved = read_model(SHIPPED if path is None else path, allow_import)
    return Model(with_threshold(saved, threshold), batch_size, engine, min_quality)


class Model:
    """Grades fundus photographs, for research and not for diagnosis. `load_model` makes one.

    The methods take photographs as `sources`: a file, a folder, a file's bytes, an RGB array or a
    Pillow image, or a list of any of these.

    Args:
        saved: The weights, and everything that was saved with them.
        batch_size: See `load_model`.
        engine: See `load_model`.
        min_quality: See `load_model`. If the model's input is too small for the gradability model
            to judge, the attribute of this name is None, and only the fixed rules on colour,
            brightness and sharpness apply.
        layout: Which implementation of the layers the JAX engine uses: "auto", "stock" or "tuned".
        workers: The number of threads that read photographs. By default there is one for each core.
    """

    def __init__(
        self,
        saved: SavedModel,
        batch_size: int | None = None,
        engine: str = "auto",
        min_quality: float | None = None,
        *,
        layout: str = "auto",
        workers: int | None = None,
    ) -> None:
        self._asked_batch_size, self._asked_engine = batch_size, engine
        if batch_size is None:  # with four flips, 16 photographs take JAX 4 GB and are no faster
            batch_size = BATCH_SIZE // saved.architecture.flips
        whole = isinstance(batch_size, numbers.Integral) and not isinstance(batch_size, bool)
        if not whole or batch_size < 1:
            raise UserError(
                f"`batch_size` must be a whole number from 1, but it is {batch_size!r}."
            )
        if engine not in ENGINES:
            raise UserError(f"`engine` must be one of {', '.join(ENGINES)}, but it is {engine!r}.")
        if saved.crop_version != CROP_VERSION:
            raise UserError(
                f"This model was trained on version {saved.crop_version} of the crop, and this "
                f"drjax makes version {CROP_VERSION}, so its grades could change. Use the version "
                "of drjax that trained it, or fine-tune it with this version."
            )
        self.saved, self.batch_size, self.engine = saved, int(batch_size), engine
        self._asked_quality = min_quality
        self.min_quality = threshold_for(saved.preprocessing.crop_size, min_quality)
        self._layout, self._workers = layout, workers or cpu_count()
        self._engines: dict[tuple[str, bool], Engine] = {}
        self._compiled: dict = {}

    @property
    def variables(self) -> dict[str, Any]:
        """The weights, as a pytree with "params" and "batch_stats"."""
        return self.saved.variables

    @property
    def judge(self) -> Judge:
        """The quality check, which decides which photographs get a grade."""
        return Judge(self.min_quality)

    def preprocess(self, sources: Sources) -> tuple[UInt8[np.ndarray, "n side side 3"], ...]:
        """Reads and crops photographs, and makes the inputs that `apply` takes.

        Args:
            sources: The photographs.

        Returns:
            A uint8 array shaped `[n, side, side, 3]` for each branch of the model.

        Raises:
            UserError: A photograph cannot be graded. `apply` does not check quality, and would
                often call it healthy. `predict` and `embed` give it a status instead of raising.
        """
        photographs = find_photographs(sources).photographs
        load = functools.partial(self._load, judge=self.judge)
        loaded = list(map_ahead(load, photographs, self._workers, 2 * self._workers))
        statuses = [seen.judged.status for seen, _ in loaded]
        if poor := [row for row, (seen, _) in enumerate(loaded) if seen.judged.poor]:
            _, judged, inferred = self._infer_all([photographs[row] for row in poor])
            for row, status in zip(poor, settled(judged, inferred), strict=True):
                statuses[row] = status
        named = zip(photographs, statuses, strict=True)
        if refused := [f"{name} ({status})" for (name, _), status in named if status != Status.OK]:
            more = f" and {len(refused) - _NAMED:,} more" if len(refused) > _NAMED else ""
            raise UserError(
                f"{len(refused):,} of {len(loaded):,} photographs cannot be graded: "
                f"{', '.join(refused[:_NAMED])}{more}. Leave them out. The model's predict and "
                "embed methods give each photograph's status."
            )
        return tuple(map(np.stack, zip(*(views for _, views in loaded), strict=True)))

    def apply(
        self, variables: dict[str, Any], views: Sequence[Any], stages: bool = False
    ) -> Inferred:
        """The model as a pure JAX function, with its test-time augmentation and its calibration.

        It works under `jit`, `vmap` and `grad`, and agrees with `predict`.

        Args:
            variables: The weights: `model.variables`, or others of the same shapes.
            views: The arrays from `preprocess`, with any leading batch axes. For a gradient with
                respect to the pixels, give floats on the same scale of 0 to 255.
            stages: Whether to also return each branch's feature map from every stage.

        Returns:
            JAX arrays: `features`, `logits`, `p_grade`, `p_referable`, `grade` and the other
            fields of `Inferred`.

        Example:
            >>> from skimage.data import retina
            >>> model = load_model()
            >>> model.apply(model.variables, model.preprocess(retina())).features.shape
            (1, 2560)
        """
        return self._apply(variables, views, stages)

    def predict(self, sources: Sources) -> Predictions:
        """Grades photographs.

        A photograph that cannot be read or graded does not raise an error. Its `status` says why,
        its grade is -1, its probabilities are NaN, and it counts as referable. A photograph of poor
        quality keeps its grade only if the model is confident that it shows referable disease.

        Args:
            sources: The photographs. A file that is listed twice gets two rows. Arrays must be
                RGB, so pass one of OpenCV's BGR arrays as `image[..., ::-1]`.

        Returns:
            The columns of the predictions table as arrays, with one row for each photograph. They
            include `image`, `status`, `grade`, `referable`, `p_referable`, `p_grade` and `quality`.
        """
        return as_predictions(*self._infer_all(find_photographs(sources).photographs))

    def embed(self, sources: Sources) -> Embeddings:
        """Computes each photograph's feature vector, which is the input of the model's head.

        Args:
            sources: The photographs.

        Returns:
            The arrays `image`, `status` and `features`, with rows in the same order as `predict`'s.
            A row whose `status` is not "ok" has NaN for every feature.
        """
        return as_embeddings(*self._infer_all(find_photographs(sources).photographs))

    def explain(self, sources: Sources) -> Iterator[Explanation]:
        """Shows where in each photograph the model found evidence for referral.

        Args:
            sources: The photographs.

        Returns:
            An iterator that gives `status, photograph, evidence` for each photograph, in the same
            order as `predict`'s rows.
        """
        return self.stream_explanations(find_photographs(sources).photographs)

    def stream_predictions(
        self, photographs: Sequence[Photograph], observe: Observer | None = None
    ) -> Iterator[Predictions]:
        """Yields `predict`'s rows in batches. Any thread may call `observe` on a gradable crop."""
        batches = self._infer(photographs, observe)
        return (as_predictions(*_named(seen), inferred) for seen, inferred in batches)

    def stream_embeddings(self, photographs: Sequence[Photograph]) -> Iterator[Embeddings]:
        """`embed`'s rows, a batch at a time."""
        batches = self._infer(photographs)
        return (as_embeddings(*_named(seen), inferred) for seen, inferred in batches)

    def stream_evidence(
        self, photographs: Sequence[Photograph], observe: Observer | None = None
    ) -> Iterator[tuple[Predictions, Evidence]]:
        """`stream_predictions`' batches, with evidence maps from the same pass."""
        for seen, inferred in self._infer(photographs, observe, shown_side=_BOX_SIDE):
            boxes = np.array([_box(row.placed) for row in seen], np.float32)
            yield as_predictions(*_named(seen), inferred), Evidence(inferred.evidence or (), boxes)

    def stream_explanations(self, photographs: Sequence[Photograph]) -> Iterator[Explanation]:
        for seen, inferred in self._infer(photographs, shown_side=_SHOWN_SIDE):
            statuses = settled([row.judged for row in seen], inferred)
            for row, ((_, _, placed), status) in enumerate(zip(seen, statuses, strict=True)):
                if placed is None or status != Status.OK:
                    yield Explanation(status, placed and placed.original, ())
                    continue
                evidence = (onto_original(grid[row], placed) for grid in inferred.evidence or ())
                yield Explanation(status, placed.original, tuple(evidence))

    def infer_crops(
        self, crops: "Crops | Sequence[Crop]", features: bool = False, progress: bool = True
    ) -> Inferred:
        """The calibrated outputs for every crop, whatever its quality.

        With several hosts, all must call it alike, and each gets every row.
        """
        if not len(crops):
            raise UserError("`crops` must hold at least one crop, but it is empty.")

        def load(row: int) -> tuple[None, tuple[View, ...]]:
            return None, make_views(crops[row], self.saved.preprocessing)

        batches = []
        shown = {"unit": "image", "delay": 1, "mininterval": 1, "disable": not progress}
        with tqdm(total=len(crops), desc="Grading", **shown) as bar:
            for _, batch in self._engine_for(len(crops)).infer(load, range(len(crops))):
                batches.append(batch if features else batch._replace(features=None))
                bar.update(len(batch.logits))
        return calibrated(concatenate(batches), self.saved.calibration)

    def for_job(self, count: int) -> "Model":
        """A copy that always uses the engine that suits a job of `count` photographs."""
        model = copy.copy(self)
        model.engine = self._engine_for(count).name
        return model

    def with_saved(self, saved: SavedModel) -> "Model":
        """Another saved model with this one's settings. JAX compiles each architecture once."""
        model = Model(
            saved,
            self._asked_batch_size,
            self._asked_engine,
            self._asked_quality,
            layout=self._layout,
            workers=self._workers,
        )
        model._compiled = self._compiled
        return model

    @property
    def identity(self) -> str:
        """A digest that changes with the models, the code and the settings. See `for_job`."""
        described = f"{model_digest(self.saved)} {self._engine_for(1).identity}"
        return hashlib.sha256(f"{described} {self.judge.identity}".encode()).hexdigest()

    def _engine_for(self, count: int, evidence: bool = False) -> Engine:
        name = self.engine
        if name == "auto":
            name = "jax" if worth_an_accelerator(count) else "onnx"
        if (name, evidence) not in self._engines:
            self._engines[name, evidence] = self._open(name, evidence)
        return self._engines[name, evidence]

    def _open(self, name: str, evidence: bool) -> Engine:
        if name == "onnx":
            from drjax.inference.engines.onnx_engine import OnnxEngine

            at_once = self._asked_batch_size or BATCH_SIZE
            try:
                return OnnxEngine(self.saved, evidence, at_once, self._workers)
            except Untranslatable as error:
                if self._asked_engine == "onnx":
                    raise UserError(
                        f"This model cannot run as ONNX, because {error}. Use `engine=jax`."
                    ) from error
        from drjax.inference.engines.jax_engine import JaxEngine

        settings = self.batch_size, self._layout, self._workers
        return JaxEngine(self.saved, evidence, *settings, self._compiled)

    @functools.cached_property
    def _apply(self) -> Callable[..., Inferred]:
        from drjax.inference.forward import pure_function

        return pure_function(self.saved, self._layout)

    def _load(
        self,
        photograph: Photograph,
        judge: Judge,
        observe: Observer | None = None,
        shown_side: int | None = None,
    ) -> tuple[_Seen, tuple[View, ...]]:
        """A photograph that no answer could make gradable has no views."""
        preprocessing = self.saved.preprocessing
        status, crop, placed, shorter_side = load_photograph(
            photograph.source, preprocessing.crop_size, shown_side
        )
        judged = judge(crop, status, shorter_side)
        seen = _Seen(photograph.name, judged, placed)
        if crop is None or not judged.worth_grading:
            return seen, ()
        if observe and not judged.poor:
            observe(photograph, crop)
        return seen, make_views(crop, preprocessing)

    def _infer(
        self,
        photographs: Sequence[Photograph],
        observe: Observer | None = None,
        shown_side: int | None = None,
    ) -> Iterator[tuple[list[_Seen], Inferred]]:
        """Photographs that are to be shown get their evidence too."""
        load = functools.partial(
            self._load, judge=self.judge, observe=observe, shown_side=shown_side
        )
        engine = self._engine_for(len(photographs), evidence=shown_side is not None)
        for seen, inferred in engine.infer(load, photographs):
            yield seen, calibrated(inferred, self.saved.calibration)

    def _infer_all(
        self, photographs: Sequence[Photograph]
    ) -> tuple[list[str], list[Judged], Inferred]:
        seen, inferred = zip(*self._infer(photographs), strict=True)
        return *_named([row for batch in seen for row in batch]), concatenate(inferred)


def _named(seen: Sequence[_Seen]) -> tuple[list[str], list[Judged]]:
    return [row.name for row in seen], [row.judged for row in seen]


def _box(placed: PlacedCrop | None) -> Float[np.ndarray, " 4"]:
    if placed is None:
        return np.zeros(4)
    corner = placed.crop_to_original @ [-0.5, -0.5, 1] + 0.5  # OpenCV measures from pixel centres
    sides = placed.crop_to_original.diagonal() * len(placed.crop.mask)
    return np.concatenate([corner, sides]) / (2 * placed.original.shape[1::-1])
