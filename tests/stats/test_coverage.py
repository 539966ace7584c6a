"""How often the 95% intervals hold a known truth, with two correlated eyes a patient."""

import collections

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score

from drjax.stats.estimates import estimate_auc, estimate_grading
from drjax.stats.reliability import estimate_reliability

CUTS = [0.0, 0.55, 1.3, 1.8]  # 29% of eyes are referable


def both_eyes(rng, patients):
    """Standard normal values, with a correlation of 0.8 within a patient."""
    return 0.8**0.5 * rng.normal(size=patients).repeat(2) + 0.2**0.5 * rng.normal(size=2 * patients)


def screened(rng, patients):
    """Both the disease and the model's error are shared between the eyes."""
    severity = both_eyes(rng, patients)
    scores = severity + 0.5 * both_eyes(rng, patients)
    return np.digitize(severity, CUTS), np.digitize(scores, CUTS), scores


def grading_coverage(patients, studies, replicates):
    rng = np.random.default_rng(0)
    labels, grades, scores = screened(rng, 250_000)
    truth = {
        "sensitivity": recall_score(labels >= 2, grades >= 2),
        "specificity": recall_score(labels < 2, grades < 2),
        "qwk": cohen_kappa_score(labels, grades, weights="quadratic"),
        "auc": roc_auc_score(labels >= 2, scores),
    }
    units, held = np.arange(patients).repeat(2), collections.Counter()
    for study in range(studies):
        labels, grades, scores = screened(rng, patients)
        found = estimate_grading(labels, grades, grades >= 2, units, replicates, study)
        found["auc"] = estimate_auc(labels >= 2, scores, units, replicates, study)
        for name, value in truth.items():
            held[name] += found[name].interval.low <= value <= found[name].interval.high
    return {name: held[name] / studies for name in truth}


def reliability_coverage(patients, studies):
    rng = np.random.default_rng(0)

    def draw(count):
        logits = 2 * both_eyes(rng, count) - 1
        chance = rng.random(count).repeat(2)  # shared, so the outcomes are correlated too
        return chance < expit(logits), expit(logits)

    diseased, chances = draw(250_000)
    truth = {"slope": 1, "intercept": 0, "brier": np.mean((chances - diseased) ** 2)}
    units, held = np.arange(patients).repeat(2), collections.Counter()
    for _ in range(studies):
        found = estimate_reliability(*draw(patients), units)._asdict()
        for name, value in truth.items():
            held[name] += found[name].low <= value <= found[name].high
    return {name: held[name] / studies for name in truth}


def test_intervals_of_the_grades_hold_the_truth():
    coverage = grading_coverage(patients=300, studies=1000, replicates=1000)
    assert coverage == pytest.approx(dict.fromkeys(coverage, 0.95), abs=0.02)


def test_intervals_of_the_calibration_hold_the_truth():
    coverage = reliability_coverage(patients=300, studies=1000)
    assert coverage == pytest.approx(dict.fromkeys(coverage, 0.95), abs=0.02)
