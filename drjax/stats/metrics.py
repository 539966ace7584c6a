"""Agreement between labels and grades, as pure functions for `jit` and `vmap`.

Each metric depends only on a small table of counts, so a bootstrap replicate is just another table.
An undefined figure is NaN.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Real

from drjax.grades import NUM_GRADES, REFERABLE_GRADE

TALLY_SHAPE = (NUM_GRADES, NUM_GRADES, 2)  # label, grade, whether referred


def _proportions() -> dict[str, tuple[Bool[np.ndarray, " cells"], Bool[np.ndarray, " cells"]]]:
    label, grade, referred = np.indices(TALLY_SHAPE).reshape(3, -1)
    everyone, diseased, agree = label >= 0, label >= REFERABLE_GRADE, label == grade
    shares = {
        "accuracy": (agree, everyone),
        "within_one": (abs(label - grade) <= 1, everyone),
        "sensitivity": (referred == 1, diseased),
        "specificity": (referred == 0, ~diseased),
    }
    for k in range(NUM_GRADES):
        shares[f"precision_{k}"] = (agree, grade == k)
        shares[f"recall_{k}"] = (agree, label == k)
        shares[f"jaccard_{k}"] = (agree, (label == k) | (grade == k))
    return {name: (hits & trials, trials) for name, (hits, trials) in shares.items()}


# For each metric that is a proportion, the tally's cells that count as hits and as trials.
PROPORTIONS = _proportions()
TALLY_METRICS = ("qwk", "linear_kappa", *PROPORTIONS)


def quadratic_kappa(
    labels: Real[ArrayLike, " n"],
    grades: Real[ArrayLike, " n"],
    weights: Real[ArrayLike, " n"] | None = None,
) -> Float[Array, ""]:
    """Cohen's kappa with quadratic weights, over all five grades whether present or not.

    Args:
        labels: The true grades, 0 to 4.
        grades: The predicted grades, 0 to 4.
        weights: How many times each row counts. A weight of 0 masks a row.

    Returns:
        Kappa. NaN if both sides hold one and the same grade throughout, or a value off the scale.

    References:
        Cohen, "Weighted kappa", Psychological Bulletin 70(4), 1968.
    """
    weights = None if weights is None else jnp.asarray(weights)
    # Converted first, or `jit` would take each item of a list for an argument.
    return _quadratic_kappa(jnp.asarray(labels), jnp.asarray(grades), weights)


@jax.jit
def _quadratic_kappa(labels: Array, grades: Array, weights: Array | None) -> Float[Array, ""]:
    return kappa(confusion_matrix(labels, grades, weights), power=2)


def confusion_matrix(
    labels: Real[ArrayLike, " n"],
    grades: Real[ArrayLike, " n"],
    weights: Real[ArrayLike, " n"] | None = None,
) -> Float[Array, "5 5"]:
    """Counts by label (rows) and grade (columns). A value off the scale makes them all NaN."""
    labels, grades = jnp.asarray(labels), jnp.asarray(grades)
    if labels.ndim != 1 or labels.shape != grades.shape:
        raise ValueError(
            f"labels {labels.shape} and grades {grades.shape} must be vectors of one length"
        )
    weights = jnp.ones(len(labels)) if weights is None else jnp.asarray(weights, float)
    scale = jnp.arange(NUM_GRADES)[None]
    by_label, by_grade = labels[:, None] == scale, grades[:, None] == scale
    valid = jnp.all((by_label.any(1) & by_grade.any(1)) | (weights == 0))
    counts = jnp.matmul(by_label.T * weights[None], by_grade, precision="highest")
    return jnp.where(valid, counts, jnp.nan)


def kappa(confusion: Float[Array, "5 5"], power: int) -> Float[Array, ""]:
    """Weighted kappa, where a miss costs its distance in grades to the given power."""
    label, grade = np.indices((NUM_GRADES, NUM_GRADES))
    cost = abs(label - grade).astype(confusion.dtype) ** power
    by_chance = jnp.outer(confusion.sum(1), confusion.sum(0))
    return 1 - confusion.sum() * (cost * confusion).sum() / (cost * by_chance).sum()


def tally_metrics(tally: Float[Array, "5 5 2"]) -> Float[Array, " metrics"]:
    """Every metric in `TALLY_METRICS`, in that order, from counts by label, grade and referral."""
    masks = np.array(list(PROPORTIONS.values()), tally.dtype)
    hits, trials = jnp.matmul(masks, tally.ravel(), precision="highest").T
    confusion = tally.sum(2)
    return jnp.concatenate([jnp.stack([kappa(confusion, 2), kappa(confusion, 1)]), hits / trials])


def f1_from_jaccard(jaccard: Float[np.ndarray, "*any"]) -> Float[np.ndarray, "*any"]:
    """F1 rises with the Jaccard index, a plain proportion, so it can inherit its interval."""
    return 2 * jaccard / (1 + jaccard)


def ranking_auc(ranking: Float[Array, "levels 2"]) -> Float[Array, ""]:
    """The area under the ROC curve, from healthy and diseased counts at each rising score.

    It is the chance that a diseased case outscores a healthy one, with a tie counting half.
    """
    healthy, diseased = ranking.T
    outscored = jnp.cumsum(healthy) - healthy / 2
    return (diseased * outscored).sum() / (healthy.sum() * diseased.sum())
