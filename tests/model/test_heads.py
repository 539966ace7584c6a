import golden_inputs
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jax.test_util import check_grads
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from drjax import grade_probabilities, init_ordinal_head, ordinal_grade, ordinal_head, ordinal_loss
from drjax.model.heads import HEADS

LOGITS, LABELS = golden_inputs.rank_cases()
GOLDEN = np.load(golden_inputs.GOLDEN / "rank_losses.npz")
KEY = jax.random.key(0)


def floats(*shape):
    return arrays(np.float32, shape, elements=st.floats(-200, 200, width=32))


def test_ordinal_loss_is_scikit_learns_log_loss():
    targets = LABELS[:, None] > np.arange(4)
    expected = log_loss(targets.ravel(), expit(LOGITS.astype(float)).ravel())
    assert jax.jit(ordinal_loss)(LOGITS, LABELS) == pytest.approx(expected, rel=1e-6)
    assert jax.vmap(ordinal_loss)(LOGITS, LABELS).mean() == pytest.approx(expected, rel=1e-6)
    check_grads(lambda logits: ordinal_loss(logits, LABELS), (LOGITS,), order=1)


def test_ordinal_loss_survives_huge_logits():
    loss, slope = jax.value_and_grad(ordinal_loss)(jnp.array([1e4, 1e4, -1e4, -1e4]), 1)
    assert loss == 2500
    assert slope.tolist() == [0, 0.25, 0, 0]


def test_the_grade_counts_ranks_in_any_order():
    logits = jnp.array([[-1, -1, -1, -1], [1, -1, 1, -1], [0, 0, 0, 0], [3, 2, 1, 0.1]])
    assert jax.jit(jax.vmap(ordinal_grade))(logits).tolist() == [0, 2, 0, 4]


@pytest.mark.parametrize("name", ["coral", "corn"])
def test_losses_match_coral_pytorch(name):
    assert HEADS[name].loss(LOGITS, LABELS) == pytest.approx(GOLDEN[name], rel=1e-6)


def test_corn_grades_match_coral_pytorch():
    np.testing.assert_array_equal(HEADS["corn"].grade(LOGITS), GOLDEN["corn_grades"])


def test_softmax_head_gives_scipys_probabilities():
    head, logits = HEADS["softmax"], np.column_stack([LOGITS, LOGITS[::-1, 0]])
    expected = softmax(logits.astype(float), axis=1)
    np.testing.assert_allclose(grade_probabilities(head.ranks(logits)), expected, atol=1e-6)
    assert head.loss(logits, LABELS) == pytest.approx(log_loss(LABELS, expected), rel=1e-5)
    np.testing.assert_array_equal(head.grade(logits), expected.argmax(1))


@pytest.mark.parametrize("name", ["coral", "corn"])
@given(features=floats(3, 6), scale=st.floats(-50, 50), seed=st.integers(0, 99))
def test_ranks_are_in_order_for_any_weights_and_input(name, features, scale, seed):
    head, rng = HEADS[name], np.random.default_rng(seed)
    params = jax.tree.map(lambda x: scale * rng.normal(size=x.shape), head.init(KEY, 6))
    logits = head.apply(params, jnp.asarray(features), None)
    ranks = head.ranks(logits)
    assert (np.diff(ranks) <= 0).all()
    if name == "coral":
        assert (np.diff(logits) <= 0).all()


@given(floats(5, 4))
def test_grade_probabilities_are_a_distribution_that_agrees_with_the_grade(logits):
    logits = np.where(abs(logits) < 1e-3, 1, logits)  # sigmoid rounds these to one half
    p = np.asarray(grade_probabilities(jax.nn.sigmoid(logits)))
    assert (p >= 0).all()
    np.testing.assert_allclose(p.sum(1), 1, atol=1e-6)
    np.testing.assert_array_equal(p[:, 2:].sum(1) > 0.5, ordinal_grade(logits) >= 2)


def test_dropout_needs_a_key_drops_three_in_ten_and_keeps_the_mean():
    params = init_ordinal_head(KEY, 2)
    params["hidden"] = {"kernel": jnp.zeros((2, 128)), "bias": jnp.ones(128)}
    params["out"]["kernel"] = jnp.eye(128, 4)
    features = jnp.ones((5000, 2))
    assert (ordinal_head(params, features) == 1).all()
    dropped = ordinal_head(params, features, KEY)
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
