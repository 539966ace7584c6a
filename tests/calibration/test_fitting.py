"""A simulated site, whose one useful feature is the true log-odds of disease."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from drjax.calibration import fitting
from drjax.calibration.fitting import CalibratedHead, Cases, Plan, cross_validate, recalibrate
from drjax.calibration.logistic import truths_of
from drjax.errors import UserError
from drjax.model.heads import HEADS
from drjax.stats.calibration import Calibration
from drjax.stats.thresholds import Target

BOUNDARIES = np.array([-1.0, 0.5, 2.5, 4.0], np.float32)
SCALE = 30  # of the features, so that the refit's small steps can move the logits
LINEAR = HEADS["ordinal"]._replace(apply=lambda p, x, key: jnp.dot(x, p["weights"]) + p["bias"])
TARGET = Target("sensitivity", 0.8, 0.9)


def site(patients, seed=0):
    rng = np.random.default_rng(seed)
    severity = np.repeat(rng.normal(0, 2.7, patients), 2) + rng.normal(0, 1.3, 2 * patients)
    chance = np.repeat(rng.random(patients), 2)  # both eyes' labels err together
    labels = (chance[:, None] < expit(severity[:, None] - BOUNDARIES)).sum(axis=1)
    features = SCALE * np.column_stack([severity, rng.normal(0, 3, len(labels))])
    rows = np.arange(len(labels))
    return Cases(
        features.astype(np.float32),
        truths_of(labels, labels >= 2),
        rows // 2,
        rows,
        rows >= 0,
        rows < 0,
    )


def model(shift=0.0, distraction=0.0):
    weights = np.array([1, distraction], np.float32) / SCALE
    return CalibratedHead(LINEAR, {"weights": weights, "bias": shift - BOUNDARIES}, Calibration())


def error(top, cases):
    return abs(top.ranks(cases.features) - model().ranks(cases.features)).mean()


@pytest.fixture(scope="module")
def others():
    return site(20_000, seed=10**6)


@pytest.mark.parametrize("shift", [-2.0, 3.0])
def test_shifted_logits_are_put_back_by_the_boundaries_alone(shift, others):
    top, change = recalibrate(model(shift), site(1000), Plan(None))
    assert change == "boundaries"
    np.testing.assert_allclose(top.calibration.offsets, -shift, atol=0.35)
    assert error(top, others) < 0.015 < 0.1 < error(model(shift), others)


def test_a_calibrated_model_is_left_alone():
    fits = [recalibrate(model(), site(100, seed), Plan(None)) for seed in range(20)]
    assert sum(change == "unchanged" for _, change in fits) >= 18
    assert all(top.calibration == Calibration() for top, change in fits if change == "unchanged")


def test_the_head_is_refitted_where_no_boundary_can_mend_the_order(others):
    distracted, sample = model(distraction=0.8), site(400)
    top, change = recalibrate(distracted, sample, Plan(None))
    moved, _ = recalibrate(distracted, sample, Plan(None, changes=("unchanged", "boundaries")))
    assert change == "head"
    assert error(top, others) < 0.5 * error(moved, others)


@pytest.mark.parametrize("distraction", [0.0, 0.8])
def test_the_whole_procedure_meets_its_target_as_often_as_it_says(distraction, others):
    diseased = others.features[others.truths[:, 1] == 1][:4000]
    met = []
    for seed in range(60):
        top, _ = recalibrate(model(-2, distraction), site(100, seed), Plan(TARGET))
        met.append(np.mean(top.ranks(diseased)[:, 1] >= top.calibration.threshold) >= TARGET.value)
    assert np.mean(met) >= TARGET.confidence


def test_no_patient_has_a_say_in_their_own_cross_validated_answer():
    cases = site(60)
    ranks, referred, _ = cross_validate(model(2), cases, Plan(TARGET))
    fold = next(fitting._folds(cases, TARGET))
    assert not set(cases.patients[fold]) & set(cases.patients[~fold])
    top, _ = recalibrate(model(2), cases.select(~fold), Plan(TARGET))
    np.testing.assert_array_equal(ranks[fold], top.ranks(cases.features[fold]))
    np.testing.assert_array_equal(referred[fold], ranks[fold, 1] >= top.calibration.threshold)


def test_a_patients_worst_eye_sets_the_threshold_for_patients():
    cases, plan = site(400), Plan(Target("specificity", 0.9, 0.9), changes=("unchanged",))
    top, _ = recalibrate(model(), cases._replace(units=cases.patients), plan)
    referred = (top.ranks(cases.features)[:, 1] >= top.calibration.threshold).reshape(-1, 2)
    healthy = ~cases.truths[:, 1].reshape(-1, 2).any(axis=1)
    assert 0.9 < np.mean(~referred.any(axis=1)[healthy]) < 0.94


def test_refusals_count_against_specificity_and_never_for_sensitivity():
    cases = site(200)
    refusing = cases._replace(graded=cases.patients % 5 > 0, blind=cases.patients % 5 == 0)
    with pytest.raises(UserError, match="No threshold gives a specificity of 90"):
        recalibrate(model(), refusing, Plan(Target("specificity", 0.9, 0.9), changes=()))
    kept = refusing.select(refusing.graded)
    tops = [recalibrate(model(), c, Plan(TARGET, changes=()))[0] for c in (refusing, kept)]
    assert tops[0].calibration == tops[1].calibration


def test_a_refused_image_beside_a_graded_one_of_its_eye_costs_no_specificity():
    cases, plan = site(200), Plan(Target("specificity", 0.9, 0.9), changes=())
    retaken = cases._replace(units=cases.patients, graded=cases.units % 2 == 0)
    tops = [recalibrate(model(), c, plan)[0] for c in (retaken, retaken.select(retaken.graded))]
    assert tops[0].calibration == tops[1].calibration


def test_a_threshold_that_nothing_reaches_is_refused():
    with pytest.raises(UserError, match="No threshold"):
        recalibrate(model(100), site(200), Plan(Target("specificity", 0.9, 0.9), changes=()))


def test_by_default_a_threshold_is_never_raised():
    tuned = model()._replace(calibration=Calibration(threshold=0.05))
    top, _ = recalibrate(tuned, site(200), fitting.default_plan(tuned.calibration))
    assert top.calibration.threshold == 0.05


def test_the_number_of_patients_that_a_refusal_names_is_enough():
    cases, target = site(200), Target("sensitivity", 0.9, 0.95)
    diseased = np.unique(cases.patients[cases.truths[:, 1] == 1])

    def with_referable(count):
        return cases.select(~np.isin(cases.patients, diseased[count:]))

    with pytest.raises(UserError, match=r"needs 37 referable patients, and the sample has 36"):
        fitting.check_enough_patients(with_referable(36), target, cross_validated=True)
    fitting.check_enough_patients(with_referable(37), target, cross_validated=True)
    assert cross_validate(model(), with_referable(37), Plan(target, changes=()))[1].any()
