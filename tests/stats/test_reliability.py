from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from drjax.stats.estimates import estimate_metrics
from drjax.stats.prevalence import predictive_values
from drjax.stats.reliability import SUREST, calibration_line
from drjax.stats.resampling import Patients
from drjax.stats.tallies import Outcomes

# scikit-learn renamed its penalty.
UNPENALISED = {"alpha": 1e-12} if "alpha" in LogisticRegression().get_params() else {"C": 1e12}


def fit(diseased, chances):
    diseased, chances = np.array(diseased, bool), np.array(chances)
    patients = Patients.of(range(len(chances)))
    brier = estimate_metrics(Outcomes(diseased, diseased, p_referable=chances), patients)["brier"]
    return SimpleNamespace(**calibration_line(diseased, chances, patients), brier=brier.interval)


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (2.5, 1), (0.3, -2), (40, 30)])
def test_the_fit_matches_scikit_learn(stretch, shift):
    rng = np.random.default_rng(0)
    true = rng.normal(-1, 2, 500)
    diseased, chances = rng.random(500) < expit(true), expit(stretch * true + shift)
    chances[:4] = 0, 1, 0, 1
    logits = logit(np.clip(chances, SUREST, 1 - SUREST))
    joint = LogisticRegression(**UNPENALISED, tol=1e-12).fit(logits[:, None], diseased)
    alone = optimize.brentq(lambda a: expit(logits + a).sum() - diseased.sum(), -50, 50)
    expected = (
        joint.coef_.item(),
        alone,
        joint.intercept_.item(),
        brier_score_loss(diseased, chances),
    )
    found = vars(fit(diseased, chances)).values()
    assert [metric.value for metric in found] == pytest.approx(expected, abs=1e-5)
    assert all(metric.low < metric.value < metric.high for metric in found)


@pytest.mark.parametrize(
    "chances", [[0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], [0.9, 0.8, 0.2, 0.1], [0.3] * 4]
)
def test_classes_that_do_not_overlap_have_no_slope(chances):
    found = fit([0, 0, 1, 1], chances)
    assert np.isnan(found.slope.value) and np.isfinite(found.intercept.value)


def test_a_few_sure_and_right_cases_say_little_of_the_intercept():
    intercept = fit([0, 0, 1, 1], [0.01, 0.01, 0.999, 0.999]).intercept
    assert intercept.low < -5 and intercept.high > 5


def test_one_class_has_only_a_brier_score():
    found = fit([0, 0], [0.1, 0.3])
    assert np.isnan(found.intercept.value) and found.brier.value == pytest.approx(0.05)
    assert np.isnan(fit([], []).brier.value)


def referral(found, missed, alarmed, cleared):
    counts = [found, missed, alarmed, cleared]
    diseased, referred = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1).astype(bool)
    return estimate_metrics(Outcomes(diseased, referred), Patients.of(range(sum(counts)))).values()


def test_predictive_values_match_bayes_and_the_delta_method():
    values = predictive_values(*referral(800, 200, 300, 2700), prevalence=0.05)
    assert values["ppv"].value == pytest.approx(0.04 / (0.04 + 0.095))
    assert values["npv"].value == pytest.approx(0.855 / (0.855 + 0.01))
    margin = 1.96 * (0.2 / 800 + 0.9 / 300) ** 0.5  # of the log likelihood ratio
    ends = expit(logit(values["ppv"].value) + np.array([-margin, margin]))
    assert values["ppv"][1:3] == pytest.approx(ends, abs=0.004)


def test_no_false_alarm_in_a_small_sample_promises_little():
    ppv = predictive_values(*referral(15, 5, 0, 20), prevalence=0.05)["ppv"]
    assert ppv.value == 1 and ppv.low < 0.25
