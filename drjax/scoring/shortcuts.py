"""Whether a set's labels can be told from what is not retina, as when cameras differ in cases."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from threadpoolctl import threadpool_limits

from drjax.fundus.field import Crop
from drjax.grades import NUM_GRADES, REFERABLE_GRADE
from drjax.scoring.findings import Shortcut
from drjax.stats.estimates import estimate_metrics
from drjax.stats.intervals import Interval
from drjax.stats.resampling import Patients
from drjax.stats.tallies import Outcomes

FEWEST_GROUPS = 30
# A set is flagged if a lower bound is above one of these.
FLAGGED_AUC, FLAGGED_KAPPA = 0.7, 0.3
_FOLDS = 5
_GRID = 6

Cues = Mapping[str, Float[np.ndarray, "n _values"]]


def outline_and_colour(crop: Crop) -> Float[np.ndarray, " 39"]:
    """The share of each cell of a 6×6 grid that the field covers, then the field's mean colour."""
    outline = cv2.resize(crop.mask.astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
    return np.append(outline, cv2.mean(crop.image, crop.mask.view(np.uint8))[:3])


def frame_cues(measured: Sequence[np.ndarray], sizes: Sequence[tuple[int, int]]) -> Cues:
    """By name, from each photograph's `outline_and_colour` and its file's height and width."""
    outline, colour = np.split(np.array(measured), [_GRID**2], axis=1)
    # Trees split on one value at a time, so they are given the ratios too.
    shape, tint = np.divide(*np.transpose(sizes)), colour / (colour.sum(axis=1, keepdims=True) + 1)
    return {
        "outline": outline,
        "size": np.column_stack([sizes, shape]),
        "colour": np.hstack([colour, tint]),
    }


def check_shortcut(
    cues: Cues,
    labels: Int[np.ndarray, " n"] | None,
    diseased: Bool[np.ndarray, " n"],
    groups: Int[np.ndarray, " n"],
) -> Shortcut | None:
    """Predicts the labels from the cues alone, by gradient boosting in five-fold cross-validation.

    Args:
        cues: Numbers that describe each photograph without showing its retina, by kind.
        labels: The grades, or None if some are only yes or no.
        diseased: Whether each photograph is referable.
        groups: One number for all the photographs of a patient, and their copies. A group stays in
            one fold, since a model could recognise it by its colour.

    Returns:
        The held-out metrics and the verdict. None for too few groups, or labels that are all alike.

    References:
        Geirhos et al., "Shortcut learning in deep neural networks", arXiv 2004.07780.
    """
    target = REFERABLE_GRADE * diseased if labels is None else labels
    if len(np.unique(groups)) < FEWEST_GROUPS or len(np.unique(target)) < 2:
        return None
    patients, both_kinds = Patients.of(groups.tolist()), diseased.any() and not diseased.all()
    folds = _folds(target, patients.of_row)

    def scored(features: np.ndarray) -> dict[str, Interval]:
        risk = _held_out(features, target, folds) / (NUM_GRADES - 1)
        grades = np.rint((NUM_GRADES - 1) * risk).astype(int)
        outcomes = Outcomes(diseased, grades >= REFERABLE_GRADE, target, grades, risk)
        return {key: x.interval for key, x in estimate_metrics(outcomes, patients, 1000).items()}

    together = scored(np.hstack(list(cues.values())))
    qwk, auc = None if labels is None else together["qwk"], together["auc"] if both_kinds else None
    return Shortcut(
        flagged=bool((auc and auc.low > FLAGGED_AUC) or (qwk and qwk.low > FLAGGED_KAPPA)),
        images=len(target),
        qwk=qwk,
        auc=auc,
        auc_from={name: scored(values)["auc"] for name, values in cues.items() if both_kinds},
    )


def _folds(target: Int[np.ndarray, " n"], groups: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Deals the groups out in the order of their labels, so that the folds' labels are alike."""
    means = np.bincount(groups, target) / np.bincount(groups)
    order = np.lexsort((np.random.default_rng(0).random(len(means)), means))
    return np.argsort(order)[groups] % _FOLDS


def _held_out(
    features: Float[np.ndarray, "n values"],
    target: Int[np.ndarray, " n"],
    folds: Int[np.ndarray, " n"],
) -> Float[np.ndarray, " n"]:
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    trees = HistGradientBoostingRegressor(
        max_iter=40, max_leaf_nodes=8, min_samples_leaf=5, early_stopping=False, random_state=0
    )
    with threadpool_limits(1):  # more gain nothing, and on a busy machine they wait on each other
        predicted = cross_val_predict(trees, features, target, cv=PredefinedSplit(folds))
    return np.clip(predicted, 0, NUM_GRADES - 1)
