"""The one rule for which photographs get a grade. docs/gradability.md gives its measurements.

What is no fundus, or is hopeless, is never graded. A poor photograph is never cleared: it keeps its
grade only where disease is plain in it, and is then referred.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from drjax.fundus.field import Crop
from drjax.fundus.quality import quality_status
from drjax.status import Status

MIN_QUALITY = 0.5  # chosen on validation images by experiments/gradability/measure.py
PLAIN_DISEASE = 0.9  # the `p_referable` from which a poor photograph keeps its grade
FEWEST_PIXELS = 200  # on a frame's shorter side. The networks learned from none under 224

_NO_FUNDUS = 0.5
_NO_FUNDUS_IF_ODD = 0.2  # where the rules on colour and texture doubt it too
_BLUE_LEAD = 0.15  # of blue over red, as a share of brightness. Only swapped channels give more
_NO_BLUE = 3  # JPEG leaves this much in an empty channel, and sound photographs have little more
_MOST_NOISE = 5  # in levels of 255. The grainiest validation images that were tried have under 4


class Judged(NamedTuple):
    """What is known of a photograph before it is graded."""

    status: str  # `ok`, or its fault
    quality: float | None = None  # from 0 to 1; NaN if it was not read, and None if not measured
    poor: bool = False  # whether plain disease would outweigh the fault

    @property
    def worth_grading(self) -> bool:
        return self.status == Status.OK or self.poor

    def settled(self, p_referable: float, referable: bool) -> str:
        """The photograph's status, once the grader has answered."""
        plain = referable and p_referable >= PLAIN_DISEASE
        return Status.OK if self.poor and plain else self.status


def judge(
    crop: Crop,
    ruled: str,
    shorter_side: int,
    p_poor: float,
    p_faults: Mapping[str, float],
    min_quality: float = MIN_QUALITY,
) -> Judged:
    """Joins the gradability model's answers with the facts that need no network.

    Args:
        crop: The photograph's field.
        ruled: Its `quality_status`.
        shorter_side: Of the photograph, in pixels.
        p_poor: The model's probability that it is too poor to clear.
        p_faults: The model's probability of each fault, by status.
        min_quality: A photograph whose quality is under this is poor.

    Returns:
        Its fault and its quality, which is 0 wherever a rule decides.
    """
    if ruled in (Status.TOO_DARK, Status.NOT_COLOUR):  # too little is left to say what it shows
        return Judged(ruled, 0.0)
    limit = _NO_FUNDUS_IF_ODD if ruled == Status.NOT_FUNDUS else _NO_FUNDUS
    if p_faults[Status.NOT_FUNDUS] >= limit or (ruled == Status.NOT_FUNDUS and _is_blue(crop)):
        return Judged(Status.NOT_FUNDUS, 0.0)
    if ruled == Status.NOT_FUNDUS:  # the network overrules this fault, but none behind it
        ruled = quality_status(crop, apart_from=Status.NOT_FUNDUS)
    if ruled != Status.OK:
        return Judged(ruled, 0.0)

    causes = (cause for cause in p_faults if cause != Status.NOT_FUNDUS)
    fault, quality = Status(max(causes, key=p_faults.__getitem__)), round(1 - p_poor, 3)
    if shorter_side < FEWEST_PIXELS:
        fault, quality = Status.TOO_SMALL, 0.0
    elif _noise(crop) > _MOST_NOISE:
        fault, quality = Status.NOISY, 0.0
    elif crop.image[..., 2].max() <= _NO_BLUE:  # darkness empties it too, and is then the cause
        fault, quality = fault if p_poor > 0.5 else Status.NOT_COLOUR, 0.0
    if quality >= min_quality:
        return Judged(Status.OK, quality)
    return Judged(fault, quality, poor=True)


def _noise(crop: Crop) -> float:
    """The deviation of white noise in green. Vessels and lesions are too few to move a median."""
    detail = cv2.Laplacian(crop.image[..., 1], cv2.CV_32F)[::3, ::3][crop.mask[::3, ::3]]
    # The kernel's norm is √20, and half of a normal variable lies within 0.6745 deviations.
    return float(np.median(np.abs(detail))) / (0.6745 * 20**0.5)


def _is_blue(crop: Crop) -> bool:
    pixels = crop.image[crop.mask].astype(np.float32)
    return bool(np.median((pixels[:, 2] - pixels[:, 0]) / (pixels.max(axis=1) + 1)) > _BLUE_LEAD)
