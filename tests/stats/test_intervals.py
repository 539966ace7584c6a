"""The default intervals: their known cases, their order, and how often they hold the truth."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drjax.stats.differences import gap, paired_difference
from drjax.stats.estimates import estimate_metrics, estimate_share
from drjax.stats.intervals import mid_p_bounds, pooled_interval
from drjax.stats.prevalence import predictive_values
from drjax.stats.resampling import DESIGN_EFFECT, Patients
from drjax.stats.tallies import Outcomes, kappa, lowest_kappa

SIMULATION = Path(__file__).parents[2] / "experiments" / "interval_coverage.py"
DESIGNS = {
    "one eye": lambda n: range(n),
    "two eyes": lambda n: np.arange(n) // 2,
    "unknown": lambda n: [None] * n,
    "mixed": lambda n: [row // 3 if row % 3 else None for row in range(n)],
}


def share(hits, trials, design="one eye", replicates=5000):
    return estimate_share(
        np.arange(trials) < hits, Patients.of(DESIGNS[design](trials)), replicates
    )


def estimated(labels, grades, scores, design):
    outcomes = Outcomes(labels >= 2, grades >= 2, labels, grades, scores)
    return estimate_metrics(outcomes, Patients.of(DESIGNS[design](len(labels))), 200)


@pytest.mark.parametrize(("hits", "trials"), [(1, 2), (7, 30), (69, 70), (400, 500)])
def test_a_proportion_of_independent_rows_has_the_mid_p_interval(hits, trials):
    _, low, high, _ = share(hits, trials).interval
    below, above = stats.binom(trials, low), stats.binom(trials, high)
    assert below.sf(hits) + below.pmf(hits) / 2 == pytest.approx(0.025)
    assert above.cdf(hits) - above.pmf(hits) / 2 == pytest.approx(0.025)


def test_all_or_nothing_has_a_width():
    assert share(30, 30).interval[:3] == pytest.approx((1, 0.05 ** (1 / 30), 1))
    assert share(0, 30).interval[:3] == pytest.approx((0, 0, 1 - 0.05 ** (1 / 30)))
    labels = np.arange(30) % 5
    perfect = estimated(labels, labels, labels / 4, "one eye")
    for name in ("qwk", "linear_kappa", "auc", "f1_2"):
        assert perfect[name].interval.low < 0.99 and perfect[name].interval.high == 1


@pytest.mark.parametrize("design", ["one eye", "unknown"])
def test_the_replicates_come_to_the_exact_interval(design):
    exact, replicates, *_ = share(24, 30, design, replicates=40_000)
    assert pooled_interval(exact.value, replicates) == pytest.approx(exact, abs=0.004)


def test_an_unknown_patient_counts_for_less_than_an_independent_one():
    expected = mid_p_bounds(24 / DESIGN_EFFECT, 6 / DESIGN_EFFECT)
    found, alone = share(24, 30, "unknown").interval, share(24, 30).interval
    assert found[1:3] == pytest.approx(expected) and found.low < alone.low - 0.03


def test_a_second_identical_eye_adds_no_certainty():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(5, size=60), rng.random(60)
    columns = labels, np.clip(labels + rng.integers(-1, 2, 60), 0, 4), scores
    two_eyes = estimated(*(column.repeat(2) for column in columns), "two eyes")
    for name, one_eye in estimated(*columns, "one eye").items():
        np.testing.assert_allclose(two_eyes[name].replicates, one_eye.replicates, atol=1e-12)


def test_graders_who_never_differed_still_may():
    same, most = share(30, 40, "two eyes"), 1 - 0.05 ** (1 / 20)
    assert paired_difference([same], [same])[:3] == pytest.approx((0, -most, most), abs=0.01)


def test_two_found_against_none_proves_no_difference():
    found, missed = share(2, 2), share(0, 2)
    for difference in (paired_difference([found], [missed]), gap(found, missed)):
        assert difference.low < 0 and difference.value == difference.high == 1


ROWS = st.lists(st.tuples(*[st.integers(0, 4)] * 2, st.floats(0, 1)), min_size=3, max_size=40)


def derived(found, rival):
    """Every interval in which more is better, but for the kappas."""
    own = {name: found[name] for name in found.keys() - {"qwk", "linear_kappa", "brier"}}
    values = predictive_values(found["sensitivity"], found["specificity"], 0.1)
    intervals = {"ppv": values["ppv"], "npv": values["npv"]}
    for name, estimate in own.items():
        intervals[name], intervals[f"gap in {name}"] = estimate.interval, gap(estimate, rival[name])
        intervals[f"difference in {name}"] = paired_difference([estimate], [rival[name]])
    return intervals


def assert_no_bound_rose(before, after):
    for name in before:
        assert not (np.subtract(after[name][1:3], before[name][1:3]) > 1e-9).any(), name


@pytest.mark.parametrize("design", DESIGNS)
@given(rows=ROWS, row=st.integers(0, 39), miss=st.integers(1, 4))
def test_one_more_error_never_raises_a_bound(design, rows, row, miss):
    labels, grades, scores = map(np.array, zip(*rows, strict=True))
    row %= len(rows)
    grades[row] = labels[row]
    before = estimated(labels, grades, scores, design)
    grades[row] = (labels[row] + miss) % 5
    scores[row] = scores[row] / 2 if labels[row] >= 2 else (scores[row] + 1) / 2
    after = estimated(labels, grades, scores, design)
    assert_no_bound_rose(derived(before, before), derived(after, before))
    for name in ("qwk", "linear_kappa"):
        assert not after[name].interval.low > before[name].interval.low + 1e-9
    assert_no_bound_rose({"brier": after["brier"].interval}, {"brier": before["brier"].interval})


def test_an_error_that_raises_kappa_does_not_raise_its_lower_bound():
    labels, grades = np.repeat([[0, 0, 2, 2, 3], [0, 2, 0, 2, 3]], [40, 10, 5, 5, 2], axis=1)
    before = estimated(labels, grades, None, "one eye")["qwk"].interval
    grades[-1] = 4
    after = estimated(labels, grades, None, "one eye")["qwk"].interval
    assert after.value > before.value and after.low <= before.low + 1e-9


@pytest.mark.parametrize("power", [1, 2])
def test_the_lowest_kappa_matches_a_search_of_every_correction(power):
    rng = np.random.default_rng(0)
    for labels, grades in rng.integers(5, size=(20, 2, 7)):
        corrected = np.where(np.indices([2] * 7).reshape(7, -1).T, labels, grades)
        confusions = np.einsum("rl,srg->lgs", np.eye(5)[labels], np.eye(5)[corrected])
        lowest = lowest_kappa(confusions[..., :1], power)
        assert lowest == pytest.approx([kappa(confusions, power).min()])


@pytest.mark.parametrize("design", DESIGNS)
def test_kappas_bounds_fall_with_each_missed_case(design):
    labels = np.tile([0, 0, 1, 2, 0, 3, 0, 4], 5)
    grades, steps = labels.copy(), []
    for row in np.flatnonzero(labels >= 2):
        found = estimated(labels, grades, None, design)
        steps.append([found[name].interval[1:3] for name in ("qwk", "linear_kappa")])
        grades[row] = 1
    assert (np.diff(steps, axis=0) <= 0).all()


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("hits", [1, 5, 30, 70])
def test_one_more_row_that_is_wrong_never_raises_a_bound(design, hits):
    bounds = [share(hits, hits + misses, design, 500).interval[1:3] for misses in range(1, 9)]
    assert (np.diff(bounds, axis=0) <= 0).all()


def test_intervals_hold_the_truth():
    """A small copy of the simulation. With 150 studies, one metric's share has an error of 2%."""
    script = runpy.run_path(str(SIMULATION))
    population = script["synthetic"](error=0.5, patients=1000)
    found = script["coverage"](population, script["UNKNOWN"], 100, studies=150, replicates=256)
    held = {kind: [row[0] for row in metrics.values()] for kind, metrics in found.items()}
    assert np.mean(held.pop("percentile")) < 0.92
    for kind, shares in held.items():
        assert np.mean(shares) >= 0.94 and min(shares) >= 0.9, kind
    assert np.mean(held["metric"]) < 0.985
