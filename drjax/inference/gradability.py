"""Runs the gradability model that comes with drjax, on the crop that a grader has made."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import cpu_count
from tqdm import tqdm

from drjax.errors import UserError
from drjax.fundus.decode import frame_size
from drjax.fundus.field import Crop
from drjax.fundus.gradability import MIN_QUALITY, Judged, judge
from drjax.fundus.pipeline import make_views
from drjax.fundus.views import View
from drjax.inference.engines.threads import map_ahead
from drjax.inference.outputs import Inferred
from drjax.inference.saved_model import SavedModel, read_model
from drjax.status import Status

if TYPE_CHECKING:
    from drjax.data.images import Images

GRADABILITY = Path(__file__).parents[1] / "gradability_model"
SMALLEST_CROP = 224  # its view's side. An enlarged crop would look blurred to it


class Judge:
    """Judges one crop at a time, on any thread.

    It runs on the CPU whichever engine grades, so that the engine changes no photograph's quality.

    Args:
        min_quality: From `threshold_for`. With None, each crop keeps its status from the rules.
    """

    def __init__(self, min_quality: float | None) -> None:
        self._min_quality, self.identity = min_quality, "rules"
        if min_quality is not None:  # here, so that threads do not each make the graph
            self._saved, self._infer = _opened(GRADABILITY)
            self.identity = f"{self._saved.network_digest} {min_quality}"

    def __call__(self, crop: Crop | None, ruled: str, shorter_side: int) -> Judged:
        """`fundus.gradability.judge`, with the model's answers. An unread file has no crop."""
        if self._min_quality is None:
            return Judged(ruled)
        if crop is None:
            return Judged(ruled, math.nan)
        inferred = self._infer(make_views(crop, self._saved.preprocessing))
        p_poor = inferred.p_referable.item()
        p_faults = {fault: task.probability.item() for fault, task in inferred.tasks.items()}
        return judge(crop, ruled, shorter_side, p_poor, p_faults, self._min_quality)

    def of_images(self, images: "Images", rows: Iterable[int] | None = None) -> list[Judged]:
        """Judges cached crops as `predict` does their files. Rows not named keep their status."""
        chosen = set(range(len(images)) if rows is None else rows)

        def work(row: int) -> Judged:
            status = Status(images.statuses[row])
            if self._min_quality is None or row not in chosen:
                return Judged(status)
            if status.unread or status == Status.TOO_SMALL:  # its crop is a borrowed one
                return self(None, status, 0)
            return self(images.crops[row], status, min(frame_size(images.examples[row].path)))

        judged = map_ahead(work, range(len(images)), cpu_count(), 2 * cpu_count())
        shown = {"unit": "image", "delay": 1, "mininterval": 1}
        return list(tqdm(judged, "Checking quality", len(images), **shown))


def threshold_for(crop_size: int, asked: float | None = None) -> float | None:
    """The quality that a grader's photographs need, or None if its crop cannot be judged."""
    number = isinstance(asked, numbers.Real) and not isinstance(asked, bool)
    if asked is not None and not (number and 0 <= asked <= 1):
        raise UserError(f"`min_quality` must be a number from 0 to 1, but it is {asked!r}.")
    if crop_size >= SMALLEST_CROP:
        return MIN_QUALITY if asked is None else float(asked)
    if asked is not None:
        raise UserError(
            f"`min_quality` needs a model whose input is at least {SMALLEST_CROP} pixels wide, and "
            f"this model's is {crop_size}. Leave it out, or use another model."
        )
    return None


@functools.cache
def _opened(folder: Path) -> tuple[SavedModel, Callable[[Sequence[View]], Inferred]]:
    from drjax.inference.engines.onnx_engine import OnnxEngine

    saved = read_model(folder)
    return saved, OnnxEngine(saved, evidence=False, batch_size=1, cores=1).one_at_a_time()
