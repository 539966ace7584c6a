"""Three kinds of synthetic dirt, which share neither code nor shapes with the training's."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

SIDE = 512  # of a drawing, which is then stretched over the photograph

Cover = Float[np.ndarray, "512 512"]  # from 0 to 1


def flakes(rng: np.random.Generator) -> Cover:
    """Some dozens of specks with ragged, sharp edges."""
    noise = sum(cv2.GaussianBlur(rng.normal(size=(SIDE, SIDE)), (0, 0), s) * s for s in (1.5, 4))
    return cv2.GaussianBlur((noise > np.quantile(noise, 0.995)).astype(float), (0, 0), 0.7)


def fibres(rng: np.random.Generator) -> Cover:
    """Short, curled hairs."""
    cover = np.zeros((SIDE, SIDE))
    for start in rng.uniform(0.15, 0.85, (12, 2)) * SIDE:
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.35, 12))
        path = start + np.cumsum(3 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        cv2.polylines(cover, [path.astype(np.int32)], False, 1, 2)
    return cv2.GaussianBlur(cover, (0, 0), 1)


def rings(rng: np.random.Generator) -> Cover:
    """Dust that is out of focus, which shows as faint rings."""
    cover = np.zeros((SIDE, SIDE))
    for centre in rng.integers(SIDE, size=(40, 2)).tolist():
        cv2.circle(cover, centre, int(rng.integers(4, 10)), 0.6, 3)
    return cv2.GaussianBlur(cover, (0, 0), 1.5)


def dirtied(photograph: UInt8[np.ndarray, "h w 3"], cover: Cover) -> UInt8[np.ndarray, "h w 3"]:
    """Full cover passes 70%, 60% and 55% of red, green and blue."""
    stretched = cv2.resize(cover, photograph.shape[1::-1])[..., None]
    return np.rint(photograph * (1 - stretched * [0.3, 0.4, 0.45])).astype(np.uint8)


KINDS = (flakes, fibres, rings)
