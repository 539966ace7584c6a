"""Logit offsets that make recognising the camera worthless to a network in training.

Where one camera photographed mostly sick eyes, its frame alone predicts the grade. If its base
rate is already in the logits, the network has to look at the retina to gain anything more.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logit

from drjax.fundus.field import Crop

_CUT_DEPTHS = (0.02, 0.1, 0.2)  # shares of the diameter that part one frame's shape from the next
_PRIOR_IMAGES = 20  # at the overall rate, so that a camera with few draws gets a small offset


def frame_shape(crop: Crop) -> Int[np.ndarray, " 2"]:
    """How deeply the frame cuts the circle, across and down, in a few steps."""
    return np.digitize([1 - crop.mask.any(axis).mean() for axis in (0, 1)], _CUT_DEPTHS)


def camera_offsets(
    cameras: Sequence[Hashable],
    labels: Int[np.ndarray, " n"],
    weights: Float[np.ndarray, " n"],
    conditional: bool,
) -> Float[np.ndarray, "n 2"]:
    """For grade > 0 and grade > 1, the log-odds at each image's camera less those at all cameras.

    Args:
        cameras: Each image's camera.
        labels: Each image's grade, or -1.
        weights: How often each image is drawn.
        conditional: The second logit is of grade > 1 given grade > 0, as CORN's is.
    """
    numbers: dict[Hashable, int] = {}
    camera = np.array([numbers.setdefault(key, len(numbers)) for key in cameras])
    offsets = np.zeros((len(labels), 2), np.float32)
    for rank in range(2):
        counted = weights / weights.mean() * (labels >= (rank if conditional else 0))
        above, total = np.bincount(camera, counted * (labels > rank)), np.bincount(camera, counted)
        if 0 < above.sum() < total.sum():
            overall = above.sum() / total.sum()
            rates = (above + _PRIOR_IMAGES * overall) / (total + _PRIOR_IMAGES)
            offsets[:, rank] = (logit(rates) - logit(overall))[camera]
    return offsets
