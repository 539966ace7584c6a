"""A simulated site, whose one useful feature is the true log-odds of disease."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score

from drjax.calibration.cases import Cases, check_direction, check_enough_patients
from drjax.calibration.fitting import Plan, recalibrate, settle
from drjax.calibration.head_refit import CalibratedHead
from drjax.calibration.logistic import truths_of
from drjax.calibration.sites import calibrate_by_site, check_each_site, fit_cutpoints
from drjax.errors import UserError
from drjax.model.heads import HEADS
from drjax.stats.calibration import Calibration
from drjax.stats.thresholds import Target

BOUNDARIES = np.array([-1.0, 0.5, 2.5, 4.0], np.float32)
SCALE = 30  # of the features, so that the refit's small steps can move the logits
LINEAR = HEADS["ordinal"]._replace(apply=lambda p, x, key: jnp.dot(x, p["weights"]) + p["bias"])
TARGET = Target("sensitivity", 0.8, 0.9)
NO_HEAD = ("threshold", "boundaries")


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


def error(head, cases):
    ours, true = (one.decide(cases.features).cumulative_probs for one in (head, model()))
    return abs(ours - true).mean()


def rates(head, cases):
    """The sensitivity and the specificity."""
    referred = head.decide(cases.features).referable
    return np.array([referred[cases.diseased].mean(), 1 - referred[~cases.diseased].mean()])


def asking(metric, value, confidence=0.9):
    return Plan(Target(metric, value, confidence), required=True, changes=())


def with_referable(cases, referable, others=10**6):
    diseased = np.unique(cases.patients[cases.diseased])
    healthy = np.setdiff1d(cases.patients, diseased)
    return cases.select(np.isin(cases.patients, [*diseased[:referable], *healthy[:others]]))


@pytest.fixture(scope="module")
def others():
    return site(4000, seed=10**6)


@pytest.mark.parametrize("shift", [-2.0, 3.0])
def test_shifted_logits_are_put_back_by_the_boundaries_alone(shift, others):
    (head, change, *_), _ = recalibrate(model(shift), site(1000), Plan(None))
    assert change == "boundaries"
    np.testing.assert_allclose(head.calibration.offsets, -shift, atol=0.35)
    assert error(head, others) < 0.015 < 0.1 < error(model(shift), others)


def test_a_calibrated_model_is_left_alone():
    fits = [settle(model(), site(100, seed), Plan(None)) for seed in range(20)]
    assert sum(fit.change == "unchanged" for fit in fits) >= 18
    assert all(fit.head.calibration == Calibration() for fit in fits if fit.change == "unchanged")


def test_by_default_the_smallest_sample_leaves_a_good_model_no_worse(others):
    samples = (with_referable(site(100, seed), 18, 22) for seed in range(30))
    heads = [recalibrate(model(), sample, Plan(changes=NO_HEAD))[0].head for sample in samples]
    gains = np.array([rates(head, others) - rates(model(), others) for head in heads])
    assert sum(head.calibration == Calibration() for head in heads) >= 24
    assert gains.sum(axis=1).min() > -0.05 and gains[:, 1].mean() > -0.02


@pytest.mark.parametrize("shift", [-4.0, 4.0])
def test_by_default_a_model_that_refers_too_few_or_too_many_is_mended(shift, others):
    for seed in range(5):
        head = recalibrate(model(shift), site(150, seed), Plan(changes=NO_HEAD))[0].head
        assert rates(head, others).sum() > rates(model(shift), others).sum() + 0.15
        assert rates(head, others).min() > 0.7 and head.calibration.threshold <= 0.5


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize("distraction", [0.5, 2.0])
def test_no_sample_gets_a_threshold_that_refers_half_of_the_healthy(required, distraction, others):
    poor, plan = (
        model(-2, distraction),
        Plan(Target("sensitivity", 0.9, 0.95), required, 1, NO_HEAD),
    )
    for seed in range(15):
        outcome = settle(poor, with_referable(site(150, seed), 37, 40), plan)
        assert rates(outcome.head, others)[1] > 0.5
        assert outcome.target_proved or outcome.shortfall or not required


def test_a_sample_that_cannot_bear_its_target_is_told_a_number_that_can():
    fair, plan, enough = model(distraction=0.4), asking("sensitivity", 0.9, 0.95), []
    for seed in range(20):
        said = settle(fair, with_referable(site(150, seed), 37, 40), plan).shortfall
        if needed := re.search(r"about (\d+) referable patients and (\d+) others", said):
            sizes = list(map(int, needed.groups()))
            larger = with_referable(site(3 * sum(sizes), 100 + seed), *sizes)
            assert sizes[0] > 37
            enough.append(settle(fair, larger, plan).target_proved)
    assert len(enough) >= 5 and np.mean(enough) >= 0.5
    hopeless = settle(model(distraction=5), site(300), plan)
    assert "no number of them will prove it" in hopeless.shortfall and not hopeless.target_proved


def test_labels_that_run_against_the_model_are_refused():
    cases = site(50)
    risks = model().decide(cases.features).p_referable
    check_direction(cases, risks)
    with pytest.raises(UserError, match="yes and no swapped"):
        check_direction(cases._replace(truths=1 - cases.truths), risks)


def test_the_head_is_refitted_where_no_boundary_can_mend_the_order(others):
    distracted, sample = model(distraction=0.8), site(400)
    refitted, _ = recalibrate(distracted, sample, Plan(None))
    moved = settle(distracted, sample, Plan(None, changes=NO_HEAD))
    assert refitted.change == "head"
    assert error(refitted.head, others) < 0.5 * error(moved.head, others)


@pytest.mark.parametrize("distraction", [0.0, 0.8])
def test_the_whole_procedure_meets_its_target_as_often_as_it_says(distraction, others):
    plan = Plan(TARGET, required=True)
    outcomes = [settle(model(-2, distraction), site(100, seed), plan) for seed in range(60)]
    met = [rates(fit.head, others)[0] >= TARGET.value for fit in outcomes if not fit.shortfall]
    assert len(met) > 40 and np.mean(met) >= TARGET.confidence


def test_no_patient_has_a_say_in_their_own_cross_validated_answer():
    cases, plan = site(60), Plan(TARGET, required=True)
    _, unseen = recalibrate(model(2), cases, plan)
    fold = cases.folds(TARGET)[0]
    assert not set(cases.patients[fold]) & set(cases.patients[~fold])
    apart = settle(model(2), cases.select(~fold), plan).head.decide(cases.features[fold])
    np.testing.assert_array_equal(unseen.cumulative_probs[fold], apart.cumulative_probs)
    np.testing.assert_array_equal(unseen.referable[fold], apart.referable)


def test_a_patients_worst_eye_sets_the_threshold_for_patients():
    cases = site(400)
    head = settle(model(), cases._replace(units=cases.patients), asking("specificity", 0.9)).head
    referred = head.decide(cases.features).referable.reshape(-1, 2)
    healthy = ~cases.diseased.reshape(-1, 2).any(axis=1)
    assert 0.9 < np.mean(~referred.any(axis=1)[healthy]) < 0.94


def test_refusals_count_against_specificity_and_never_for_sensitivity():
    cases = site(200)
    refusing = cases._replace(graded=cases.patients % 5 > 0, blind=cases.patients % 5 == 0)
    said = settle(model(), refusing, asking("specificity", 0.9)).shortfall
    assert "No threshold gives a specificity of 90" in said
    kept = refusing.select(refusing.graded)
    heads = [settle(model(), c, asking("sensitivity", 0.6)).head for c in (refusing, kept)]
    assert heads[0].calibration == heads[1].calibration != Calibration()


def test_a_refused_image_beside_a_graded_one_of_its_eye_costs_no_specificity():
    cases, plan = site(200), asking("specificity", 0.9)
    retaken = cases._replace(units=cases.patients, graded=cases.units % 2 == 0)
    heads = [settle(model(), c, plan).head for c in (retaken, retaken.select(retaken.graded))]
    assert heads[0].calibration == heads[1].calibration != Calibration()


def test_a_threshold_that_nothing_reaches_is_refused():
    assert "No threshold" in settle(model(100), site(200), asking("specificity", 0.9)).shortfall


def test_by_default_a_threshold_on_true_probabilities_is_never_raised():
    cautious = model()._replace(calibration=Calibration(threshold=0.05))
    assert recalibrate(cautious, site(200), Plan())[0].head.calibration.threshold == 0.05


def test_the_number_of_patients_that_a_refusal_names_is_enough():
    cases, plan = site(200), asking("sensitivity", 0.9, 0.95)
    with pytest.raises(UserError, match=r"needs 37 referable patients, and the sample has 36"):
        check_enough_patients(with_referable(cases, 36), plan.target, cross_validated=True)
    enough = with_referable(cases, 37)
    check_enough_patients(enough, plan.target, cross_validated=True)
    for fold in enough.folds(plan.target):
        assert enough.select(~fold).by_unit().count_patients("sensitivity") >= 29


def test_a_yes_or_no_model_is_calibrated_on_its_one_probability(others):
    def one_column(head):
        params = head.params | {"bias": head.params["bias"][1:2]}
        return CalibratedHead(HEADS["binary"]._replace(apply=LINEAR.apply), params, Calibration())

    cases = site(500)
    outcome, unseen = recalibrate(
        one_column(model(-3)), cases._replace(truths=cases.truths[:, 1:2]), Plan()
    )
    risks = (head.decide(others.features).p_referable for head in (outcome.head, model()))
    assert unseen.grade is None and abs(np.subtract(*risks)).mean() < 0.03


def test_cutpoints_weigh_a_small_site_like_a_large_one():
    rng = np.random.default_rng(0)
    labels, small = rng.integers(5, size=1100), np.arange(1100) >= 1000
    expected = (labels + rng.normal(0, 0.3, 1100) + 0.6 * small).clip(0, 4)

    def mean_kappa(cutpoints):
        grades = np.digitize(expected, cutpoints)
        return np.mean(
            [cohen_kappa_score(labels[s], grades[s], weights="quadratic") for s in (small, ~small)]
        )

    alike = fit_cutpoints(expected, labels, np.array([small, ~small], np.float32))
    pooled = fit_cutpoints(expected, labels, np.ones((1, 1100), np.float32))
    assert mean_kappa(alike) > max(mean_kappa(pooled), mean_kappa([0.5, 1.5, 2.5, 3.5]))
    assert np.mean(alike) > np.mean(pooled) + 0.1 and (np.diff(alike) > 0).all()


def test_the_hardest_site_sets_the_threshold():
    cases, target = site(550), Target("sensitivity", 0.8, 0.9)
    hard = cases.patients >= 400
    cases = cases._replace(features=cases.features - SCALE * hard[:, None].astype(np.float32))
    sites = np.where(hard, "hard", "easy")
    outcome = calibrate_by_site(model(-1), cases, sites, target)
    alone = settle(model(-1), cases.select(hard), Plan(target, True, changes=()))
    assert outcome.head.calibration.threshold == alone.head.calibration.threshold
    assert outcome.target_proved and len(outcome.head.calibration.cutpoints) == 4

    greedy = calibrate_by_site(model(-1), cases, sites, target._replace(value=0.995))
    assert "The hardest site is" in greedy.shortfall and not greedy.target_proved
    assert rates(greedy.head, cases.select(~hard))[1] > 0.5
    with pytest.raises(UserError, match="The site few is too small"):
        check_each_site(cases, np.where(cases.patients < 5, "few", "many"), target)
