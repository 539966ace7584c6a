"""Carry a backbone's coarse map back from a view to the photograph."""

import cv2
import numpy as np
from jaxtyping import Float

from drjax.fundus.field import PlacedCrop


def onto_original(cells: Float[np.ndarray, "n n"], placed: PlacedCrop) -> Float[np.ndarray, "h w"]:
    """The map at each pixel of the photograph, and 0 outside the field."""
    size = len(placed.crop.mask)
    on_crop = cv2.resize(cells, (size, size))  # the cells tile the view
    height, width = placed.original.shape[:2]
    return cv2.warpAffine(on_crop * placed.crop.mask, placed.crop_to_original, (width, height))
