"""Fit an upright ellipse to points of which many lie elsewhere."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

_TRIALS = 96  # of circles, and as many of ellipses
_TOLERANCE = 1.0  # pixels between a point and a curve that explains it
_MAX_SQUASH = 2.0  # a 16:9 frame squashed to a square gives 1.78
_CIRCLE_FAVOUR = 1.02  # short arcs fit many ellipses, and unsquashed photographs are the rule
_REFINEMENTS = 4

# A curve is (a, b, c, d) in a·x² + b·y² + c·x + d·y = 1. A circle ties a to b.
_ELLIPSE = np.eye(4)
_CIRCLE = np.array([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])


class Box(NamedTuple):
    """Edges in pixels, where the first pixel spans 0 to 1."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


def fit_ellipse(points: Float[np.ndarray, "n 2"], around: Box) -> tuple[Box, float] | None:
    """The box of the ellipse through the most points, and their share, by RANSAC.

    Only ellipses of about the size and place of `around` count. The same points give the same fit.
    """
    origin = np.array([around.left + around.right, around.top + around.bottom]) / 2
    unit = max(around.width, around.height) / 2
    half_size = np.array([around.width, around.height]) / (2 * unit)
    xy = (points - origin) / unit
    terms = np.hstack([xy**2, xy])
    tolerance = _TOLERANCE / unit

    samples = terms[np.random.default_rng(0).integers(len(terms), size=(_TRIALS, 4))]
    fits = []
    for family, favour in ((_CIRCLE, _CIRCLE_FAVOUR), (_ELLIPSE, 1.0)):
        curves = _solve(samples[:, : family.shape[1]], family)
        curves = curves[_plausible(curves, half_size)]
        if not len(curves):
            continue
        best = curves[[_support(curves, terms, tolerance).sum(axis=1).argmax()]]
        for _ in range(_REFINEMENTS):
            refined = _solve(terms[_support(best, terms, 1.5 * tolerance)[0] > 0][None], family)
            if _plausible(refined, half_size)[0]:
                best = refined
        support = _support(best, terms, tolerance)
        fits.append((favour * support.sum(), float((support > 0).mean()), best))
    if not fits:
        return None
    _, share, best = max(fits, key=lambda fit: fit[0])
    (centre,), (radii,) = _centres_and_radii(best)
    return Box(*origin + unit * (centre - radii), *origin + unit * (centre + radii)), share


def _solve(
    terms: Float[np.ndarray, "trials n 4"], family: Float[np.ndarray, "4 free"]
) -> Float[np.ndarray, "trials 4"]:
    """Least squares. The slight ridge keeps samples that repeat a point solvable."""
    design = terms @ family
    normal = design.mT @ design + 1e-9 * np.eye(family.shape[1])
    return np.linalg.solve(normal, design.sum(axis=1)[..., None])[..., 0] @ family.T


def _support(
    curves: Float[np.ndarray, "trials 4"], terms: Float[np.ndarray, "n 4"], tolerance: float
) -> Float[np.ndarray, "trials n"]:
    """1 for a point on the curve, falling to 0 at `tolerance` from it."""
    squares, linear = curves[:, :2], curves[:, 2:]
    gradient_squared = np.hstack([4 * squares**2, 4 * squares * linear]) @ terms.T
    gradient_squared += (linear**2).sum(axis=1, keepdims=True) + 1e-12
    return np.maximum(0, 1 - (curves @ terms.T - 1) ** 2 / (gradient_squared * tolerance**2))


def _plausible(
    curves: Float[np.ndarray, "trials 4"], half_size: Float[np.ndarray, " 2"]
) -> np.ndarray:
    centres, radii = _centres_and_radii(curves)
    return (
        (curves[:, :2] > 0).all(axis=1)
        & (radii.max(axis=1) < _MAX_SQUASH * radii.min(axis=1))
        & ((0.6 * half_size < radii) & (radii < 3 * half_size)).all(axis=1)
        & (np.abs(centres) < 0.7 * radii).all(axis=1)
    )


def _centres_and_radii(
    curves: Float[np.ndarray, "trials 4"],
) -> tuple[Float[np.ndarray, "trials 2"], Float[np.ndarray, "trials 2"]]:
    squares = np.maximum(curves[:, :2], 1e-9)
    centres = -curves[:, 2:] / (2 * squares)
    return centres, np.sqrt((1 + (squares * centres**2).sum(axis=1, keepdims=True)) / squares)
