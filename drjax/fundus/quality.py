"""Say why a crop cannot be graded.

The limits catch hopeless frames only. They sit outside the range of real photographs, because the
haziest and busiest of those are often the most diseased.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from drjax.fundus.field import Crop, resize_crop
from drjax.status import Status

_SIDE = 128  # larger crops are judged at this size
_ROUNDING_NOISE = 0.4  # the fine contrast, in levels, that 8 bits leave in a smooth image


class _Measures(NamedTuple):
    brightness: float  # the level that the brightest tenth reaches
    blown: float  # the share that is nearly saturated in green, the channel that shows lesions
    colour: float  # the gap between channels that the most colourful tenth reaches
    redness: float  # red's typical lead over the other channels, as a share of brightness
    # Vessels and lesions barely show in red, so a retina is smooth there and other scenes are not.
    texture: float  # red's typical local contrast
    edges: float  # the local contrast that red's harshest tenth reaches
    sharpness: float  # contrast of the finest features over that of coarse ones
    coverage: float  # the share of the circle that is in the frame
    lopsidedness: float  # from the field's centre of mass to the circle's centre, in diameters
    blank: float  # the share of rows or columns of one colour, as a cut-short file leaves


def quality_status(crop: Crop, apart_from: Status | None = None) -> Status:
    """`ok`, or the first reason why the crop gets no grade. Crops must be 64 px or larger."""
    measures = _measure(crop)
    has_rim = measures.coverage > 0.66  # with none, the frame covers at most 2/π of its circle
    faults = (
        (Status.TOO_DARK, measures.brightness < 25),
        (Status.OVEREXPOSED, measures.blown > 0.3),
        (Status.NOT_COLOUR, measures.colour < 4),
        (Status.CUT_SHORT, 0.15 < measures.blank < 0.95),
        (Status.TOO_DARK, measures.brightness < 50 and measures.redness < 0.02),  # stray light only
        (Status.NOT_FUNDUS, measures.redness < 0.02 or measures.edges > 0.17),
        (
            Status.NOT_FUNDUS,
            measures.texture > (0.06 if has_rim else 0.035) or measures.sharpness > 3.3,
        ),
        (Status.CUT_SHORT, measures.lopsidedness > 0.11 or measures.coverage < 0.45),
        (Status.BLURRED, measures.sharpness < 0.22),
    )
    return next((status for status, found in faults if found and status != apart_from), Status.OK)


def _measure(crop: Crop) -> _Measures:
    image, mask = resize_crop(crop, min(_SIDE, len(crop.mask)))
    size = len(mask)
    field, inner = _eroded(mask, 1), _eroded(mask, size // 20)
    red, green, blue = (channel[inner].astype(np.float32) for channel in cv2.split(image))
    top, bottom = np.maximum.reduce([red, green, blue]), np.minimum.reduce([red, green, blue])

    weight = field.astype(np.float32)

    def smooth(plane: np.ndarray, sigma: float) -> Float[np.ndarray, " pixels"]:
        """Averages over the field alone, so that the rim is not taken for detail."""
        total, count = (cv2.GaussianBlur(x, (0, 0), sigma)[inner] for x in (plane * weight, weight))
        return total / count

    local_red = smooth(image[..., 0], size / 48)
    texture, edges = np.percentile(np.abs(red - local_red) / (local_red + 20), [50, 90]).tolist()
    tone = (0.3 * image[..., 0] + 0.7 * image[..., 1]).astype(np.float32)
    finest = np.percentile(np.abs(tone[inner] - smooth(tone, 0.7)), 95)
    coarse = np.percentile(np.abs(smooth(tone, 1.4) - smooth(tone, 2.8)), 95)
    moments = cv2.moments(mask.view(np.uint8))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return _Measures(
        brightness=float(np.percentile(top, 90)),
        blown=float(np.mean(green > 235)),
        colour=float(np.percentile(top - bottom, 90)),
        redness=float(np.median((red - np.maximum(green, blue)) / (top + 1))),
        texture=texture,
        edges=edges,
        sharpness=float((finest - _ROUNDING_NOISE) / (coarse + 1e-3)),
        coverage=float(mask.mean() * 4 / np.pi),
        lopsidedness=float(np.hypot(*(centre - (size - 1) / 2)) / size),
        blank=max(_blank_rows(tone, inner), _blank_rows(tone.T, inner.T)),
    )


def _eroded(mask: Bool[np.ndarray, "size size"], pixels: int) -> Bool[np.ndarray, "size size"]:
    kernel = np.ones((2 * pixels + 1, 2 * pixels + 1), np.uint8)
    eroded = cv2.erode(mask.view(np.uint8), kernel, borderValue=0).view(bool)
    return eroded if eroded.any() else mask


def _blank_rows(tone: Float[np.ndarray, "size size"], mask: Bool[np.ndarray, "size size"]) -> float:
    spread = tone.max(axis=1, where=mask, initial=0) - tone.min(axis=1, where=mask, initial=255)
    return float(np.mean(spread[mask.any(axis=1)] <= 1))
