import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score

from drjax.scoring.arrays import score_arrays

RNG = np.random.default_rng(0)
LABELS = RNG.integers(5, size=80)
GRADES = np.clip(LABELS + RNG.integers(-1, 2, 80), 0, 4)
RISKS = (GRADES + RNG.random(80)) / 5


def test_grades_match_scikit_learn():
    score = score_arrays(LABELS.tolist(), jnp.asarray(GRADES), RISKS, replicates=200)
    expected = [
        cohen_kappa_score(LABELS, GRADES, weights="quadratic"),
        recall_score(LABELS >= 2, GRADES >= 2),
        roc_auc_score(LABELS >= 2, RISKS),
    ]
    assert [score.qwk.value, score.sensitivity.value, score.auc.value] == pytest.approx(expected)
    assert score.intervals.without_patient == 80


def test_booleans_are_referrals():
    graded = score_arrays(LABELS, GRADES, replicates=200)
    for sides in ((LABELS >= 2, GRADES), (LABELS, GRADES >= 2), (LABELS >= 2, GRADES >= 2)):
        score = score_arrays(*sides, replicates=200)
        assert score.qwk is None and score.sensitivity == graded.sensitivity


def test_patients_may_be_any_ids_and_unknown():
    score = score_arrays([0, 0, 2, 3, 4, 4], [0, 1, 1, 3, 4, 2], None, [0, 0, "b", "b", None, ""])
    assert (score.units, score.intervals.without_patient) == (4, 2)


def test_an_interval_prints_in_three_decimals():
    score = score_arrays([2] * 30, [2] * 30, patients=range(30), replicates=2)
    assert (str(score.sensitivity), str(score.specificity)) == (
        "1.000 (0.905 to 1.000)",
        "undefined",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1, 1], [0, 1, 0]), "pass labels == 1"),
        (([False, True], [0, 1]), "pass predictions == 1"),
        (([0, 4, 2], [0, 1, 1]), "pass predictions == 1"),
        (([0, -1], [0, 2]), "labels must hold grades from 0 to 4; got -1 at index 1"),
        (([0, 2], [0.1, 0.9]), "predictions must hold grades.*got 0.1"),
        (([0, 2], [0, 2], [[0.9, 0.1], [0.2, 0.8]]), r"p_referable must be a vector.*\(2, 2\)"),
        (([0, 2], [0, 2], [101, 102]), "p_referable must hold probabilities"),
        (([0, 2], [0, 2], None, [1]), "2 in labels, 1 in patients"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score_arrays(*arguments)
