import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.special import expit, logit

from drjax.stats.calibration import Calibration
from drjax.stats.decisions import decide

PROBS = expit(np.random.default_rng(0).normal(0, 8, (200, 4))).astype(np.float32)
GRADES = (PROBS > 0.5).sum(axis=1)
EVERYTHING = Calibration(1.7, (0.5, -1.0, 2.0, 0.0), 0.3, (0.6, 0.4), (0.8, 1.45, 2.3, 3.45))


@pytest.mark.parametrize("calibration", [None, Calibration(), Calibration(threshold=0.51)])
def test_a_softmax_head_is_referred_by_its_probability_and_not_its_likeliest_grade(calibration):
    decided = decide(np.array([[0.55, 0.55, 0.3, 0.1]]), np.array([0]), calibration)
    assert decided.referable.all() and decided.grade == 0


def test_a_lower_threshold_never_refers_fewer():
    thresholds = [0.0, 0.2, 0.49, 0.5, 0.51, 0.9]
    referred = [decide(PROBS, 0 * GRADES, Calibration(threshold=t)).referable for t in thresholds]
    assert (np.diff(np.array(referred, int), axis=0) <= 0).all() and referred[0].all()


def test_without_a_calibration_the_probabilities_are_the_heads_sorted():
    decided, ordered = decide(PROBS, GRADES), np.sort(PROBS)[:, ::-1]
    np.testing.assert_array_equal(decided.p_referable, ordered[:, 1])
    np.testing.assert_allclose(decided.p_grade, -np.diff(ordered, prepend=1, append=0), atol=1e-7)
    assert decided.p_grade.dtype == np.float32


def test_cutpoints_grade_the_expected_grade():
    decided = decide(PROBS, GRADES, Calibration(cutpoints=EVERYTHING.cutpoints))
    expected = np.digitize(decided.p_grade @ np.arange(5), EVERYTHING.cutpoints)
    np.testing.assert_array_equal(decided.grade, expected)


def test_a_yes_or_no_model_has_a_risk_and_no_grade():
    risks = np.array([[0.1], [0.3]])
    decided = decide(risks, np.zeros(2), Calibration(referral=(2.0, 1.0), threshold=0.3))
    np.testing.assert_allclose(decided.p_referable, expit(2 * logit(risks[:, 0]) + 1))
    assert decided.referable.tolist() == [False, True]
    assert decided.grade is None and decided.p_grade is None


def test_nan_is_referred_and_is_no_grade():
    decided = decide(np.full(4, np.nan), np.array(0), EVERYTHING)
    assert decided.referable and decided.grade == -1


def test_jax_agrees_with_numpy_under_jit_vmap_and_grad():
    def one(probs):
        return jax.value_and_grad(
            lambda p: ((d := decide(p, 0, EVERYTHING)).p_grade @ np.arange(5.0), d), has_aux=True
        )(probs)

    (_, traced), gradients = jax.jit(jax.vmap(one))(PROBS)
    for ours, theirs in zip(traced, decide(PROBS, GRADES, EVERYTHING), strict=True):
        np.testing.assert_allclose(np.asarray(ours, float), theirs, atol=1e-5)
    np.testing.assert_array_equal(
        jax.jit(lambda p: decide(p, 0, EVERYTHING).grade)(PROBS), traced.grade
    )
    assert np.isfinite(gradients).all() and np.any(gradients)


def test_deciding_imports_neither_jax_nor_scipy():
    code = "import sys, drjax.stats.decisions; assert not {'jax', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
