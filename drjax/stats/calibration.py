"""Applies a calibration: a few numbers that make a model's probabilities true at a site.

The functions compute with the library of the array that they are given. So the same lines serve
NumPy without importing JAX, and JAX under `jit`, `vmap` and `grad`. They use only elementwise
operations, slices and stacking, which every export format has.
"""

from typing import Any, NamedTuple

from drjax.grades import NUM_RANKS, REFERABLE_GRADE

# A NumPy or JAX array of P(grade > k), shaped [..., 4]. A yes-or-no model's is shaped [..., 1].
CumulativeProbs = Any
Array = Any

DEFAULT_THRESHOLD = 0.5
_SUREST = 1e-7  # float32 cannot tell a probability nearer to 1 than this from 1
_LARGEST_LOG_ODDS = 40  # so that neither the odds nor their gradient overflow float32


class Calibration(NamedTuple):
    """What stands between a head's probabilities and a model's answers.

    Attributes:
        slope: With `offsets`, turns the log-odds of each P(grade > k) into
            `slope * log_odds + offsets[k]`.
        offsets: One for each boundary between two grades.
        threshold: An image is referred from this probability of referable disease up.
        referral: A slope and an offset that then do the same to the odds of referable disease
            alone. The grades on each side of referral keep their proportions.
        cutpoints: If there are any, the grade is how many of them the expected grade reaches.
    """

    slope: float = 1.0
    offsets: tuple[float, ...] = (0.0,) * NUM_RANKS
    threshold: float = DEFAULT_THRESHOLD
    referral: tuple[float, ...] = (1.0, 0.0)
    cutpoints: tuple[float, ...] = ()

    @property
    def moves_probabilities(self) -> bool:
        return self._replace(threshold=DEFAULT_THRESHOLD, cutpoints=()) != Calibration()


def referral_column(cumulative_probs: CumulativeProbs) -> int:
    """Which of the falling cumulative probabilities is that of referable disease."""
    return 0 if cumulative_probs.shape[-1] == 1 else REFERABLE_GRADE - 1


def falling(cumulative_probs: CumulativeProbs) -> CumulativeProbs:
    """Sorted from the highest down. Independent logits can leave them out of order."""
    xp, columns = cumulative_probs.__array_namespace__(), _columns(cumulative_probs)
    for last in range(1, len(columns)):
        for k in range(last, 0, -1):
            pair = columns[k - 1 : k + 1]
            columns[k - 1 : k + 1] = xp.maximum(*pair), xp.minimum(*pair)
    return xp.stack(columns, axis=-1)


def log_odds(cumulative_probs: CumulativeProbs, calibration: Calibration | None = None) -> Array:
    """The falling log-odds, moved by a calibration's `slope` and `offsets`. NumPy's are float64."""
    xp, by = cumulative_probs.__array_namespace__(), calibration or Calibration()
    probs = falling(cumulative_probs.astype(float))
    # Each side is clipped apart, since float32 has no 1 - _SUREST and would part from float64.
    odds = xp.clip(probs, _SUREST, 1) / xp.clip(1 - probs, _SUREST, 1)
    columns = _columns(by.slope * xp.log(odds))
    return xp.stack([column + by.offsets[k] for k, column in enumerate(columns)], axis=-1)


def apply_calibration(
    calibration: Calibration, cumulative_probs: CumulativeProbs
) -> CumulativeProbs:
    """The calibrated P(grade > k), falling. Photographs keep their order of risk.

    Where two would cross, the one further from referral gives way.
    """
    xp, middle = cumulative_probs.__array_namespace__(), referral_column(cumulative_probs)
    moved = _columns(log_odds(cumulative_probs, calibration))
    for k in reversed(range(middle)):
        moved[k] = xp.maximum(moved[k], moved[k + 1])
    for k in range(middle + 1, len(moved)):
        moved[k] = xp.minimum(moved[k], moved[k - 1])
    if calibration.referral == Calibration().referral:
        return _sigmoid(xp.stack(moved, axis=-1))

    slope, offset = calibration.referral
    old, risk = moved[middle], _sigmoid(slope * moved[middle] + offset)
    below = [risk + (1 - risk) * (1 - _sigmoid(-x) / _sigmoid(-old)) for x in moved[:middle]]
    above = [risk * (_sigmoid(x) / _sigmoid(old)) for x in moved[middle + 1 :]]
    return xp.stack([*below, risk, *above], axis=-1)


def _columns(array: Array) -> list[Array]:
    return [array[..., k] for k in range(array.shape[-1])]


def _sigmoid(x: Array) -> Array:
    xp = x.__array_namespace__()
    return 1 / (1 + xp.exp(-xp.clip(x, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)))
