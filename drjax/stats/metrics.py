"""Agreement between labels and grades, as pure functions for `jit`, `vmap` and `grad`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from drjax.grades import NUM_GRADES
from drjax.stats import checks
from drjax.stats.tallies import kappa


def quadratic_kappa(
    labels: Real[ArrayLike, " n"],
    grades: Real[ArrayLike, " n"],
    weights: Real[ArrayLike, " n"] | None = None,
) -> Float[Array, ""]:
    """Cohen's kappa with quadratic weights, on all five grades even if some do not occur.

    Args:
        labels: The true grades, 0 to 4.
        grades: The predicted grades, 0 to 4.
        weights: How many times each row counts. A weight of 0 masks a row.

    Returns:
        Kappa. It is NaN if every label and every grade has the same value.

    Raises:
        ValueError: A shape is wrong, a grade is off the scale, or a weight is negative. Under `jit`
            or `vmap` the values are not known, so a wrong one makes kappa NaN.

    Example:
        >>> round(float(quadratic_kappa([0, 1, 2, 3, 4], [0, 1, 2, 4, 4])), 3)
        0.957

    References:
        Cohen, "Weighted kappa", Psychological Bulletin 70(4), 1968.
    """
    return _quadratic_kappa(*_checked(labels, grades, weights))


def _checked(labels: ArrayLike, grades: ArrayLike, weights: ArrayLike | None) -> list[Array]:
    arrays = checks.vectors("weights", labels=labels, grades=grades, weights=weights)
    if weights is not None:
        checks.check_values("weights", arrays[2], checks.WEIGHTS)
    for name, values in (("labels", arrays[0]), ("grades", arrays[1])):
        if values.dtype == bool:
            raise TypeError(f"{name} must hold grades from 0 to 4; got booleans")
        checks.check_values(name, values, checks.GRADES, arrays[2])
    return arrays


@jax.jit
def _quadratic_kappa(labels: Array, grades: Array, weights: Array | None) -> Float[Array, ""]:
    return kappa(_confusion_matrix(labels, grades, weights)[..., None], power=2)[0]


def _confusion_matrix(labels: Array, grades: Array, weights: Array | None) -> Float[Array, "5 5"]:
    weights = jnp.ones(len(labels)) if weights is None else jnp.asarray(weights, float)
    scale = jnp.arange(NUM_GRADES)[None]
    by_label, by_grade = labels[:, None] == scale, grades[:, None] == scale
    valid = jnp.all((by_label.any(1) & by_grade.any(1) & (weights > 0)) | (weights == 0))
    counts = jnp.matmul(by_label.T * weights[None], by_grade, precision="highest")
    return jnp.where(valid, counts, jnp.nan)
