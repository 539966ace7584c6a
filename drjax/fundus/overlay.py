"""Carry a backbone's coarse map back from a view to the photograph."""

import cv2
import numpy as np
from jaxtyping import Float

from drjax.fundus.field import PlacedCrop


def onto_original(
    cells: Float[np.ndarray, "n n"], view_size: int, placed: PlacedCrop
) -> Float[np.ndarray, "h w"]:
    """The map at each pixel of the photograph, and 0 outside the field."""
    size = len(placed.crop.mask)
    # Strided convolutions with symmetric padding centre cell i on the view's pixel i × stride.
    # Plain resizing would put every lesion half a cell too far down and to the right.
    stride, scale = 2 ** round(np.log2(view_size / len(cells))), size / view_size
    cells_to_crop = np.column_stack([np.eye(2) * stride * scale, [(scale - 1) / 2] * 2])
    on_crop = cv2.warpAffine(cells, cells_to_crop, (size, size), borderMode=cv2.BORDER_REPLICATE)
    height, width = placed.original.shape[:2]
    return cv2.warpAffine(on_crop * placed.crop.mask, placed.crop_to_original, (width, height))
