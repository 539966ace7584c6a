import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from drjax.stats import resampling
from drjax.stats.bootstrap import bootstrap, map_samples
from drjax.stats.intervals import Interval, wilson_bounds
from drjax.stats.metrics import quadratic_kappa
from drjax.stats.percentile import percentile_metrics
from drjax.stats.screening import benchmark_verdict
from drjax.stats.tallies import Outcomes

N = 200
RNG = np.random.default_rng(0)
LABELS = RNG.integers(5, size=N)
SCORES = LABELS + RNG.normal(0, 1, N)
GRADES = np.clip(SCORES.round(), 0, 4).astype(int)
IMAGES = np.arange(N)
OUTCOMES = Outcomes(LABELS >= 2, GRADES >= 2, LABELS, GRADES, SCORES)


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
    scored = percentile_metrics(OUTCOMES)["qwk"].interval
    assert scored == pytest.approx(found, abs=1e-12)


def test_auc_interval_matches_scipy():
    found = percentile_metrics(OUTCOMES)["auc"].interval
    assert_matches_scipy(found, rank_auc, 1 * (LABELS >= 2), SCORES)


def test_any_statistic_matches_scipy():
    assert_matches_scipy(bootstrap(jnp.mean, SCORES), np.mean, SCORES)


def test_a_second_identical_eye_adds_no_certainty():
    labels, grades, patients = np.tile(LABELS, 2), np.tile(GRADES, 2), np.tile(IMAGES, 2)
    grouped = bootstrap(quadratic_kappa, labels, grades, groups=[f"p{i}" for i in patients])
    assert grouped == pytest.approx(percentile_metrics(OUTCOMES)["qwk"].interval, abs=1e-12)


def test_rows_without_a_patient_stand_alone():
    groups = ["b", "", "a", "b", "", None, np.nan, np.nan]
    assert resampling.number_units(groups).tolist() == [0, 1, 2, 0, 3, 4, 5, 6]


def test_only_the_seed_changes_the_replicates(monkeypatch):
    def replicates(seed):
        return percentile_metrics(OUTCOMES, 300, seed)["auc"].replicates.tobytes()

    first = replicates(0)
    monkeypatch.setattr(resampling, "DRAWN_AT_ONCE", 1000)
    assert first == replicates(0) != replicates(1)


def test_batches_stay_bounded():
    shapes = []

    def total(batch):
        shapes.append(batch.shape)
        return batch.sum(1)

    samples = (np.full(100_000, i) for i in range(7))
    assert map_samples(total, samples).tolist() == [100_000 * i for i in range(7)]
    assert set(shapes) == {(2, 100_000)}


def test_undefined_replicates_are_dropped_and_counted():
    labels = np.array([3] + [0] * 19)
    found = percentile_metrics(Outcomes(labels >= 2, labels >= 2))["sensitivity"].interval
    low, high = stats.binom.interval(0.9999, 5000, (19 / 20) ** 20)
    assert low <= found.dropped <= high and found.value == 1


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (0, 30), (7, 30), (30, 30)])
def test_wilson_matches_scipy(hits, trials):
    assert wilson_bounds(hits / trials, trials) == scipy_wilson(hits, trials)


def test_all_or_nothing_gets_wilson_in_the_papers_intervals():
    labels, grades = np.repeat([0, 3], [20, 12]), np.zeros(32, int)
    found = percentile_metrics(Outcomes(labels >= 2, grades >= 2, labels, grades, labels / 4))
    assert found["sensitivity"].interval[1:3] == scipy_wilson(0, 12)
    assert found["specificity"].interval[1:3] == scipy_wilson(20, 20)
    assert found["f1_3"].interval.high > found["f1_3"].interval.value == 0
    assert found["auc"].interval[1:3] == scipy_wilson(12, 12)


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


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((quadratic_kappa, LABELS, GRADES, IMAGES), {}, r"arrays\[2\] would be taken as .*weights"),
        ((quadratic_kappa, LABELS, GRADES, IMAGES), {"groups": IMAGES}, "groups=IDs"),
        ((moment_kappa, LABELS, GRADES, IMAGES, IMAGES), {}, "fewer than the 4 arrays"),
        ((quadratic_kappa, LABELS, GRADES[:5]), {}, r"200 in arrays\[0\], 5 in arrays\[1\]"),
        ((quadratic_kappa, LABELS, GRADES), {"groups": IMAGES[:5]}, "5 in groups"),
        ((quadratic_kappa, LABELS, GRADES), {"groups": "patient"}, "groups must hold one ID"),
        ((quadratic_kappa, LABELS + 1, GRADES), {}, "labels must hold grades from 0 to 4; got 5"),
        ((jnp.mean, ["a", "b"]), {}, r"arrays\[0\] must hold numbers"),
        ((jnp.mean, 3.0), {}, "a row for each case"),
        ((jnp.mean,), {}, "got none"),
        ((LABELS, GRADES), {}, "statistic must be a function"),
        ((jnp.mean, SCORES), {"groups": IMAGES}, "must take `weights`"),
        ((jnp.mean, SCORES), {"replicates": 0.5}, "replicates must be a whole number"),
        ((jnp.mean, SCORES), {"seed": -1}, "seed must be a whole number"),
        ((jnp.negative, SCORES[:2]), {}, "one number"),
    ],
)
def test_misuse_is_named(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bootstrap(*arguments, **options)
