"""Pictures that are no fundus, dressed up to look as much like one as they can."""

import cv2
import numpy as np
from jaxtyping import UInt8

from drjax.fundus import transforms
from drjax.fundus.field import circle, masked, resize

Image = UInt8[np.ndarray, "h w 3"]


def disguised(picture: Image, size: int, rng: np.random.Generator) -> Image:
    """A part of the picture: often orange, soft and darker at the edge, and mostly in a circle."""
    side = round(min(picture.shape[:2]) * rng.uniform(0.4, 1))
    top, left = (rng.integers(length - side + 1) for length in picture.shape[:2])
    square = resize(picture[top : top + side, left : left + side], size, size)
    crop = masked(square, circle(size) | (rng.random() < 0.25))
    if rng.random() < 0.6:
        gains = (rng.uniform(0.9, 1.4), rng.uniform(0.45, 0.9), rng.uniform(0.15, 0.8))
        crop = transforms.recolour(crop, gains, saturation=rng.random())
    if rng.random() < 0.3:
        crop = transforms.shade(crop, 0, 0, -rng.uniform(0.2, 0.8))
    if rng.random() < 0.25:
        crop = transforms.sharpen(crop, -1, rng.uniform(0.002, 0.006))
    return (transforms.cut(crop, rng.uniform(0, 0.12)) if rng.random() < 0.3 else crop).image


def outer_eye(size: int, rng: np.random.Generator) -> Image:
    """A drawn eye from outside, open or closed, as a fundus camera's first shot often shows it."""
    skin = rng.uniform(90, 235) * np.array([1, rng.uniform(0.6, 0.8), rng.uniform(0.45, 0.7)])
    image = np.full((size, size, 3), skin, np.uint8)
    centre = (size * rng.uniform(0.4, 0.6, 2)).astype(int).tolist()
    width, height = (size * rng.uniform((0.3, 0.12), (0.55, 0.3))).astype(int).tolist()
    dark, is_open = rng.uniform(0, 60, 3).tolist(), rng.random() < 0.6
    if is_open:
        cv2.ellipse(
            image, centre, (width, height), 0, 0, 360, rng.uniform(190, 250, 3).tolist(), -1
        )
        iris = round(height * rng.uniform(0.7, 1.1))
        cv2.circle(image, centre, iris, rng.uniform(30, 140, 3).tolist(), -1)
        pupil = dark if rng.random() < 0.6 else (210, 80, 40)  # the red reflex
        cv2.circle(image, centre, round(iris * rng.uniform(0.3, 0.7)), pupil, -1)
    lid = cv2.ellipse2Poly(centre, (width, height), 0, 180, 360, int(rng.integers(4, 15)))
    lid = lid if is_open else 2 * np.array(centre, np.int32) - lid
    cv2.polylines(image, [lid], False, dark, int(rng.integers(2, 10)))
    for root in lid if rng.random() < 0.7 else ():
        tip = root + (root - centre) * rng.uniform(0.1, 0.35) + rng.normal(0, 4, 2)
        cv2.line(image, root.tolist(), tip.astype(int).tolist(), dark, 2)
    crop = masked(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 5)), circle(size))
    crop = transforms.shade(crop, *rng.uniform(-0.3, 0.1, 3))
    return transforms.add_noise(crop, rng.uniform(0, 0.02), rng).image
