"""What a backbone sees of a crop. Views stay 8-bit; the model scales them."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import UInt8

from drjax.fundus.field import Crop, masked, resize_crop

View = UInt8[np.ndarray, "size size 3"]


def graham_view(crop: Crop, size: int) -> View:
    """Ben Graham's view: `4·I − 4·blur(I) + 128`, grey outside the field. σ is 10 at 224 px."""
    image, mask = resize_crop(crop, size)
    sigma = 10 * size / 224
    kernel = cv2.getGaussianKernel(2 * round(3 * sigma) + 1, sigma, cv2.CV_32F)
    # In floats this is four times quicker than an 8-bit GaussianBlur, and rounds only once.
    blurred = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel)
    detail = cv2.addWeighted(image, 4, blurred, -4, 128, dtype=cv2.CV_8U)
    return cv2.copyTo(detail, mask.view(np.uint8), np.full_like(image, 128))


def clahe_view(crop: Crop, size: int) -> View:
    """Lightness equalised in 8×8 tiles with clip limit 2, black outside the field."""
    image, mask = resize_crop(crop, size)
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    # A CLAHE object keeps scratch buffers, so threads cannot share one.
    clahe = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8))
    cv2.insertChannel(clahe.apply(cv2.extractChannel(lab, 0)), lab, 0)
    return masked(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), mask).image


def plain_view(crop: Crop, size: int) -> View:
    """The colour crop as it is."""
    return resize_crop(crop, size).image


VIEWS: dict[str, Callable[[Crop, int], View]] = {
    "graham": graham_view,
    "clahe": clahe_view,
    "plain": plain_view,
}
