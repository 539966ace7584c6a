import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom, norm
from sklearn.metrics import log_loss

from drjax.calibration.logistic import fit_calibration, log_losses, truths_of
from drjax.stats.calibration import Calibration, apply_calibration
from drjax.stats.thresholds import Target, threshold_for

BOUNDARIES = np.array([-1.0, 0.5, 2.5, 4.0])


def site(count, seed=0):
    """The true log-odds of each rank, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(0, 3, (count, 1)) - BOUNDARIES
    return log_odds, (rng.random((count, 1)) < expit(log_odds)).sum(axis=1)


def test_known_shifts_and_overconfidence_are_put_back():
    log_odds, labels = site(20_000)
    shifts = np.array([1.0, 2.0, 1.5, 0.5])
    wrong = expit(1.5 * log_odds + shifts)
    fitted = fit_calibration(wrong, truths_of(labels, labels >= 2), Calibration())
    assert fitted.slope == pytest.approx(1 / 1.5, abs=0.02)
    np.testing.assert_allclose(fitted.offsets, -shifts / 1.5, atol=0.1)
    np.testing.assert_allclose(apply_calibration(fitted, wrong), expit(log_odds), atol=0.03)


def test_a_second_fit_goes_on_from_the_first():
    log_odds, labels = site(5000)
    wrong, truths = expit(1.5 * log_odds + 2), truths_of(labels, labels >= 2)
    once = fit_calibration(wrong, truths, Calibration())
    twice = fit_calibration(wrong, truths, Calibration(0.3, (1.0, 0.0, -1.0, 2.0)))
    np.testing.assert_allclose(
        apply_calibration(twice, wrong), apply_calibration(once, wrong), atol=0.01
    )


def test_yes_or_no_labels_mend_the_risk_and_keep_each_sides_proportions():
    log_odds, labels = site(20_000)
    wrong = expit(1.5 * log_odds - 3)
    fitted = fit_calibration(wrong, truths_of(np.full(len(labels), -1), labels >= 2), Calibration())
    moved = apply_calibration(fitted, wrong)
    np.testing.assert_allclose(moved[:, 1], expit(log_odds[:, 1]), atol=0.02)
    unsaturated = abs(log_odds[:, 1]) < 4
    before, after = (-np.diff(r[unsaturated], prepend=1, append=0) for r in (wrong, moved))
    for side in (np.s_[:, :2], np.s_[:, 2:]):
        shares = (p[side] / p[side].sum(axis=1, keepdims=True) for p in (before, after))
        np.testing.assert_allclose(*shares, rtol=1e-6)


@given(st.integers(0, 10**6), st.booleans())
def test_ranks_fall_and_photographs_keep_their_order_of_risk(seed, graded):
    rng = np.random.default_rng(seed)
    ranks = expit(rng.normal(0, 20, (30, 4))).astype(np.float32)
    labels = rng.integers(5, size=30)  # unrelated, so the best slope may well be negative
    truths = truths_of(labels if graded else np.full(30, -1), labels >= 2)
    start = Calibration(offsets=tuple(rng.normal(0, 5, 4)))
    moved = apply_calibration(fit_calibration(ranks, truths, start), ranks)
    assert (np.diff(moved, axis=1) <= 0).all() and (moved >= 0).all() and (moved <= 1).all()
    assert (np.diff(moved[np.argsort(np.sort(ranks)[:, -2]), 1]) >= 0).all()


def test_the_loss_is_scikit_learns():
    log_odds, labels = site(50)
    expected = sum(log_loss(labels > k, expit(log_odds[:, k])) for k in range(4))
    losses = log_losses(expit(log_odds), truths_of(labels, labels >= 2))
    assert losses.mean() == pytest.approx(expected)


@pytest.mark.parametrize(("value", "needed"), [(0.8, 14), (0.9, 29), (0.95, 59)])
def test_the_fewest_patients_are_those_of_wilks_tolerance_limit(value, needed):
    assert Target("sensitivity", value, 0.95).patients_needed == needed


@given(st.integers(14, 400))
def test_with_one_image_a_patient_the_threshold_is_the_binomial_order_statistic(count):
    misses = max(k for k in range(count) if binom.cdf(k, count, 0.2) <= 0.05)
    scores, patients = np.random.default_rng(count).permutation(count) / count, np.arange(count)
    low = threshold_for(Target("sensitivity", 0.8, 0.95), scores, patients)
    high = threshold_for(Target("specificity", 0.8, 0.95), scores, patients)
    assert np.sum(scores < low) == misses == np.sum(scores >= high)


@pytest.mark.parametrize("figure", ["sensitivity", "specificity"])
@pytest.mark.parametrize("correlation", [0.0, 0.7, 1.0])
@pytest.mark.parametrize("count", [30, 120])
def test_the_threshold_meets_its_target_as_often_as_it_says(figure, correlation, count):
    rng, target = np.random.default_rng(0), Target(figure, 0.85, 0.9)
    patients = np.repeat(np.arange(count), 1 + (np.arange(count) % 3 > 0))  # most have two eyes
    shared, own = rng.normal(size=(1000, count)), rng.normal(size=(1000, len(patients)))
    samples = correlation**0.5 * shared[:, patients] + (1 - correlation) ** 0.5 * own
    truth = norm.sf if figure == "sensitivity" else norm.cdf
    reached = truth([threshold_for(target, scores, patients) for scores in samples])
    assert np.mean(reached >= target.value) >= target.confidence
    assert np.median(reached) < 0.97  # and not by referring everyone, or no one


def test_a_few_patients_with_many_hard_images_are_not_given_up():
    patients = np.repeat(np.arange(100), [4] * 10 + [1] * 90)
    scores = np.arange(130) / 130
    assert (
        np.mean(scores >= threshold_for(Target("sensitivity", 0.8, 0.95), scores, patients)) > 0.85
    )
