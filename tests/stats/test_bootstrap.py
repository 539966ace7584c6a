import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from drjax.stats import resampling
from drjax.stats.bootstrap import bootstrap
from drjax.stats.estimates import estimate_auc, estimate_grading
from drjax.stats.intervals import Interval, wilson_bounds
from drjax.stats.metrics import quadratic_kappa
from drjax.stats.screening import benchmark_verdict

N = 200
RNG = np.random.default_rng(0)
LABELS = RNG.integers(5, size=N)
SCORES = LABELS + RNG.normal(0, 1, N)
GRADES = np.clip(SCORES.round(), 0, 4).astype(int)
IMAGES = np.arange(N)


def moment_kappa(labels, grades, axis):
    """Quadratic kappa is the concordance correlation."""
    chance = labels.var(axis) + grades.var(axis) + (labels.mean(axis) - grades.mean(axis)) ** 2
    return 1 - ((labels - grades) ** 2).mean(axis) / chance


def rank_auc(diseased, scores, axis):
    sick, healthy = diseased.sum(axis), (1 - diseased).sum(axis)
    ranks = (stats.rankdata(scores, axis=axis) * diseased).sum(axis)
    return (ranks - sick * (sick + 1) / 2) / (sick * healthy)


def assert_matches_scipy(found, statistic, *data):
    expected = stats.bootstrap(
        data, statistic, paired=True, method="percentile", n_resamples=5000, rng=7
    )
    # Two such percentiles differ by 0.053 standard errors, typically: allow four times that.
    tolerance = 0.21 * expected.standard_error
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval, abs=tolerance)
    assert found.value == pytest.approx(statistic(*data, axis=-1), abs=1e-12)


def scipy_wilson(hits, trials):
    return pytest.approx(stats.binomtest(hits, trials).proportion_ci(method="wilson"), abs=1e-12)


def test_kappa_interval_matches_scipy_by_both_routes():
    found = bootstrap(quadratic_kappa, LABELS, GRADES)
    assert_matches_scipy(found, moment_kappa, LABELS, GRADES)
    scored = estimate_grading(LABELS, GRADES, GRADES >= 2, IMAGES)["qwk"].interval
    assert scored == pytest.approx(found, abs=1e-12)


def test_auc_interval_matches_scipy():
    found = estimate_auc(LABELS >= 2, SCORES, IMAGES).interval
    assert_matches_scipy(found, rank_auc, 1 * (LABELS >= 2), SCORES)


def test_any_statistic_matches_scipy():
    assert_matches_scipy(bootstrap(jnp.mean, SCORES), np.mean, SCORES)


def test_a_second_identical_eye_adds_no_certainty():
    labels, grades, patients = np.tile(LABELS, 2), np.tile(GRADES, 2), np.tile(IMAGES, 2)
    one_eye = estimate_grading(LABELS, GRADES, GRADES >= 2, IMAGES)
    two_eyes = estimate_grading(labels, grades, grades >= 2, patients)
    for name, estimate in one_eye.items():
        assert two_eyes[name].interval == pytest.approx(estimate.interval, abs=1e-12)
    grouped = bootstrap(quadratic_kappa, labels, grades, groups=[f"p{i}" for i in patients])
    assert grouped == pytest.approx(one_eye["qwk"].interval, abs=1e-12)


def test_rows_without_a_patient_stand_alone():
    groups = ["b", "", "a", "b", "", None, np.nan, np.nan]
    assert resampling.number_units(groups).tolist() == [0, 1, 2, 0, 3, 4, 5, 6]


def test_only_the_seed_changes_the_replicates(monkeypatch):
    def replicates(seed):
        return estimate_auc(LABELS >= 2, SCORES, IMAGES, 300, seed).replicates.tobytes()

    first = replicates(0)
    monkeypatch.setattr(resampling, "DRAWN_AT_ONCE", 1000)
    assert first == replicates(0) != replicates(1)


def test_batches_stay_bounded():
    shapes = []

    def total(batch):
        shapes.append(batch.shape)
        return batch.sum(1)

    samples = (np.full(100_000, i) for i in range(7))
    assert resampling.map_samples(total, samples).tolist() == [100_000 * i for i in range(7)]
    assert set(shapes) == {(2, 100_000)}


def test_undefined_replicates_are_dropped_and_counted():
    labels = np.array([3] + [0] * 19)
    found = estimate_grading(labels, labels, labels >= 2, np.arange(20))["sensitivity"].interval
    low, high = stats.binom.interval(0.9999, 5000, (19 / 20) ** 20)
    assert low <= found.dropped <= high and found.value == 1


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (0, 30), (7, 30), (30, 30)])
def test_wilson_matches_scipy(hits, trials):
    assert wilson_bounds(hits / trials, trials) == scipy_wilson(hits, trials)


def test_all_or_nothing_gets_wilson_over_patients():
    labels, patients = np.repeat([0, 3], [20, 12]), np.arange(32) // 2
    found = estimate_grading(labels, np.zeros(32, int), np.zeros(32, bool), patients)
    assert found["sensitivity"].interval[1:3] == scipy_wilson(0, 6)
    assert found["specificity"].interval[1:3] == scipy_wilson(10, 10)
    assert found["f1_3"].interval.high > found["f1_3"].interval.value == 0
    assert estimate_auc(labels >= 2, labels / 4, patients).interval[1:3] == scipy_wilson(6, 6)


@pytest.mark.parametrize(
    ("sensitivity", "specificity", "verdict"),
    [
        ((0.85, 0.80, 0.90), (0.97, 0.95, 0.99), "met"),
        ((0.85, 0.79, 0.90), (0.97, 0.96, 0.99), "inconclusive"),
        ((0.85, 0.81, 0.90), (0.93, 0.90, 0.95), "inconclusive"),
        ((0.62, 0.54, 0.70), (0.97, 0.94, 0.99), "not met"),
        ((0.95, 0.90, 0.99), (0.90, 0.85, 0.94), "not met"),
        ((np.nan,) * 3, (0.97, 0.96, 0.99), "inconclusive"),
    ],
)
def test_the_verdict_comes_from_the_intervals(sensitivity, specificity, verdict):
    assert benchmark_verdict(Interval(*sensitivity), Interval(*specificity)) == verdict


def test_misuse_is_named():
    with pytest.raises(ValueError, match="one length"):
        bootstrap(quadratic_kappa, LABELS, GRADES[:5])
    with pytest.raises(ValueError, match="must take `weights`"):
        bootstrap(jnp.mean, SCORES, groups=IMAGES)
    with pytest.raises(ValueError, match="one number"):
        bootstrap(jnp.negative, SCORES[:2], replicates=2)
