import jax
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve

from drjax.stats.curves import reliability_bins, roc_curve
from drjax.stats.estimates import estimate_metrics
from drjax.stats.metrics import quadratic_kappa
from drjax.stats.resampling import Patients
from drjax.stats.tallies import Outcomes

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
SCALE = list(range(5))
GRADE = st.integers(0, 4)


def sklearn_kappa(labels, grades, weights="quadratic", **options):
    return sklearn.cohen_kappa_score(labels, grades, labels=SCALE, weights=weights, **options)


def auc_of(diseased, scores):
    outcomes = Outcomes(diseased, diseased, p_referable=scores)
    return estimate_metrics(outcomes, Patients.of(range(len(scores))), 2)["auc"].interval


@given(st.lists(st.tuples(GRADE, GRADE, st.booleans()), min_size=1, max_size=40))
@example([(2, 2, True)])
@example([(0, 3, False)])
@example([(1, 1, False)] * 4)
@example([(0, 0, False), (1, 4, True), (4, 4, True), (4, 1, False)])
def test_every_metric_matches_scikit_learn(rows):
    labels, grades, referred = map(np.array, zip(*rows, strict=True))
    expected = {
        "qwk": sklearn_kappa(labels, grades),
        "linear_kappa": sklearn_kappa(labels, grades, "linear"),
        "accuracy": sklearn.accuracy_score(labels, grades),
        "within_one": np.mean(abs(labels - grades) <= 1),
        "sensitivity": sklearn.recall_score(labels >= 2, referred, zero_division=np.nan),
        "specificity": sklearn.recall_score(labels < 2, ~referred, zero_division=np.nan),
    }
    per_grade = sklearn.precision_recall_fscore_support(
        labels, grades, labels=SCALE, zero_division=np.nan
    )
    for name, values in zip(("precision", "recall", "f1"), per_grade, strict=False):
        expected |= {f"{name}_{grade}": value for grade, value in enumerate(values)}

    outcomes = Outcomes(labels >= 2, referred, labels, grades)
    found = estimate_metrics(outcomes, Patients.of(np.arange(len(rows)) // 2), replicates=2)
    values = {name: estimate.interval.value for name, estimate in found.items()}
    assert values == pytest.approx(expected, abs=1e-12, nan_ok=True)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=1, max_size=40))
def test_auc_matches_scikit_learn_with_ties(rows):
    diseased, scores = map(np.array, zip(*rows, strict=True))
    found = auc_of(diseased, scores / 12)
    expected = sklearn.roc_auc_score(diseased, scores)
    assert found.value == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_auc_of_many_close_scores():
    rng = np.random.default_rng(0)
    diseased = rng.random(900) < 0.4
    scores = 1 - 1e-10 * (rng.random(900) + 0.3 * ~diseased)  # all equal in single precision
    found = auc_of(diseased, scores).value
    assert found == pytest.approx(sklearn.roc_auc_score(diseased, scores), abs=1e-12)


def test_a_nan_score_leaves_auc_undefined():
    found = auc_of(np.array([False, True]), np.array([0.1, np.nan]))
    assert np.isnan(found[:3]).all()


def test_weighted_kappa_under_jit_and_vmap():
    labels, grades, weights = np.random.default_rng(0).integers(5, size=(3, 4, 30))
    found = jax.jit(jax.vmap(quadratic_kappa))(labels, grades, weights)
    rows = zip(labels, grades, weights, strict=True)
    expected = [sklearn_kappa(a, b, sample_weight=w) for a, b, w in rows]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("stray", [-1.0, 5.0, 1.5])
def test_a_value_off_the_scale_is_never_skipped_unless_masked(stray):
    labels, grades = np.array([0, 4, 2]), np.array([0, 4, stray])
    with pytest.raises(ValueError, match=f"grades must hold grades from 0 to 4; got {stray} at"):
        quadratic_kappa(labels, grades)
    assert np.isnan(jax.jit(quadratic_kappa)(labels, grades))
    assert quadratic_kappa(labels, grades, np.array([1, 1, 0])) == 1


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (quadratic_kappa, ([0, 1, 2], [0]), "one length.* 3 in labels, 1 in grades"),
        (quadratic_kappa, ([], []), "at least 1"),
        (quadratic_kappa, ([[0], [1]], [0, 1]), r"labels must be a vector.*\(2, 1\)"),
        (quadratic_kappa, ([0, 1], np.eye(2, 5)), r"grades must be a vector.*\(2, 5\)"),
        (quadratic_kappa, ([0, 1], [0, 1], [1]), "1 in weights"),
        (quadratic_kappa, ([0, 1], [0, 1], [1, -1]), "weights must hold .*got -1 at index 1"),
        (quadratic_kappa, (["0", "1"], [0, 1]), "labels must hold numbers"),
        (quadratic_kappa, ([0, None], [0, 1]), "labels must hold numbers"),
        (quadratic_kappa, (None, [0, 1]), "labels must hold numbers"),
        (quadratic_kappa, ([0, 4], [False, True]), "grades must hold .*got booleans"),
        (roc_curve, ([0, 3], [0.1, 0.2]), "diseased must hold booleans.*got 3 at index 1"),
        (roc_curve, ([0, 1], [0.1, np.nan]), "scores must hold .*got nan"),
        (roc_curve, ([0, 1], [0.1, 0.2, 0.3]), "2 in diseased, 3 in scores"),
        (reliability_bins, ([0, 1], [-2.0, 3.0]), "probabilities must hold .*got -2.0"),
        (reliability_bins, ([0, 2], [0.1, 0.9]), "outcomes must hold booleans"),
        (reliability_bins, ([0, 1], [0.1, 0.9], 0), "bins must be a whole number.*got 0"),
    ],
)
def test_a_wrong_argument_is_named(function, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(*arguments)


def test_traced_values_that_are_wrong_give_nan():
    grades, scores = np.array([0, 3]), np.array([0.1, 0.9])
    assert np.isnan(jax.jit(roc_curve)(grades, scores).sensitivity).all()
    assert np.isnan(jax.jit(reliability_bins)(grades > 1, 2 * scores).observed).all()
    assert np.isnan(jax.jit(quadratic_kappa)(grades, grades, -scores))


def test_kappa_has_a_gradient_in_its_weights():
    labels, grades, step = [0, 1, 2, 4], [0, 2, 2, 3], np.array([0, 1e-5, 0, 0])
    ends = [sklearn_kappa(labels, grades, sample_weight=1 + sign * step) for sign in (1, -1)]
    slopes = jax.jit(jax.grad(lambda weights: quadratic_kappa(labels, grades, weights)))(np.ones(4))
    assert slopes[1] == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-4)


def test_roc_curve_matches_scikit_learn():
    rng = np.random.default_rng(1)
    diseased, scores = rng.random((2, 60)) < 0.4, rng.integers(16, size=(2, 60)) / 16
    curves = np.array(jax.vmap(roc_curve)(diseased, scores))
    for i in range(2):
        expected = sklearn.roc_curve(diseased[i], scores[i], drop_intermediate=False)
        _, distinct = np.unique(-curves[2, i], return_index=True)
        np.testing.assert_allclose(curves[:, i, distinct], expected, atol=1e-6)
        area = np.trapezoid(curves[1, i], curves[0, i])
        assert area == pytest.approx(sklearn.roc_auc_score(diseased[i], scores[i]), abs=1e-6)


def test_reliability_matches_scikit_learn():
    rng = np.random.default_rng(2)
    probabilities = np.concatenate([[0, 0.5, 1], rng.random(80) * 0.7])
    outcomes = rng.random(83) < probabilities
    predicted, observed, counts = map(np.array, reliability_bins(outcomes, probabilities))
    expected = calibration_curve(outcomes, probabilities, n_bins=10)
    np.testing.assert_allclose([observed[counts > 0], predicted[counts > 0]], expected, atol=1e-6)
    assert counts.sum() == 83 and np.isnan(observed[7:9]).all()
