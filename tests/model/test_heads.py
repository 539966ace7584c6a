import functools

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
from drjax.model.heads import HEADS, example_losses, mean_loss
from drjax.model.loops import compiler_options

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


def test_the_binary_heads_loss_is_scikit_learns():
    head, logits, labels = HEADS["binary"], LOGITS[:, :1], LABELS >= 2
    p = expit(logits.astype(float))
    assert head.loss(logits, labels) == pytest.approx(log_loss(labels, p), rel=1e-6)
    np.testing.assert_allclose(head.ranks(logits), p, atol=1e-6)
    np.testing.assert_array_equal(head.grade(logits), p[:, 0] > 0.5)


def squared_errors(logits, labels):
    return (logits[:, 0] - labels) ** 2


@pytest.mark.parametrize(
    "head",
    [HEADS["ordinal"], HEADS["corn"], HEADS["linear"]._replace(loss=squared_errors)],
    ids=["ordinal", "corn", "a loss for each example"],
)
def test_a_masked_loss_is_the_loss_of_the_labelled_rows_alone(head):
    where = np.arange(len(LABELS)) % 3 > 0
    logits, labels = np.where(where[:, None], LOGITS, np.nan), np.where(where, LABELS, -1)
    both = jax.jit(jax.value_and_grad(functools.partial(mean_loss, head)))
    loss, slope = both(logits, labels, where)
    wanted, wanted_slope = both(LOGITS[where], LABELS[where])
    assert loss == pytest.approx(wanted.item(), rel=1e-5)
    np.testing.assert_allclose(slope[where], wanted_slope, atol=1e-6)
    assert not slope[~where].any()
    assert not any(map(np.any, both(logits, labels, where & False)))
    each = jax.jit(functools.partial(example_losses, head))(logits, labels, where)
    assert each[0] == 0
    assert each[1] == pytest.approx(head.loss(LOGITS[1:2], LABELS[1:2]).mean().item(), rel=1e-5)


def test_a_loss_of_the_whole_batch_gets_a_whole_batch_whole():
    head = HEADS["linear"]._replace(loss=lambda logits, labels: jnp.var(logits[:, 0] - labels))
    loss = mean_loss(head, LOGITS, LABELS, where=LABELS >= 0)
    assert loss == pytest.approx(np.var(LOGITS[:, 0] - LABELS), rel=1e-5)


@pytest.mark.parametrize("name", HEADS)
def test_no_head_takes_a_wrong_label_or_a_nan_for_healthy(name):
    head, logits = HEADS[name], np.zeros((1, {"softmax": 5, "binary": 1}.get(name, 4)), np.float32)
    wrong = np.float32([[-1], [5], [0.5], [np.nan]])
    assert np.isnan(jax.jit(jax.vmap(head.loss, (None, 0)))(logits, wrong)).all()
    with pytest.raises(ValueError, match=r"`labels` must be whole numbers from 0 to \d, not -1"):
        head.loss(logits, wrong[0])
    logits[0, -1] = np.nan
    assert jax.jit(head.grade, compiler_options=compiler_options())(logits) == -1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ordinal_loss(LOGITS, LABELS[:, None]), r"`labels` .* \(32,\).* not \(32, 1\)"),
        (lambda: jax.jit(ordinal_loss)(LOGITS, LABELS[:1]), r"`labels` .* not \(1,\)"),
        (lambda: ordinal_loss(LOGITS[:, :1], LABELS), r"`logits` .* \(\.\.\., 4\), not \(32, 1\)"),
        (lambda: ordinal_loss(LOGITS, LABELS > 1), "`labels` .* not of bool"),
        (lambda: ordinal_loss(LOGITS[:1], ["mild"]), "`labels` must be an array"),
        (lambda: jax.grad(ordinal_loss)(LOGITS, LABELS + 1), "from 0 to 4, not 5"),
        (lambda: ordinal_grade(np.ones(5)), r"`logits` .* not \(5,\)"),
        (lambda: grade_probabilities(LOGITS), "`ranks` must be from 0 to 1"),
        (lambda: grade_probabilities(np.full(5, 0.2)), r"`ranks` .* not \(5,\)"),
        (lambda: init_ordinal_head(0), "`key` must be one key"),
        (lambda: init_ordinal_head(jax.random.split(KEY)), "`key` must be one key"),
        (lambda: init_ordinal_head(KEY, 0), "width"),
        (lambda: ordinal_head(init_ordinal_head(KEY, 2), LOGITS), r"`features` .* \(\.\.\., 2\)"),
        (lambda: ordinal_head({"head": {}}, LOGITS), "`params` must hold"),
        (lambda: mean_loss(HEADS["ordinal"], LOGITS, LABELS, LABELS), "`where` .* booleans"),
        (lambda: example_losses(HEADS["corn"], LOGITS, LABELS[:3]), r"`labels` .* not \(3,\)"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_logits_give_no_grade_probabilities_under_jit():
    assert np.isnan(jax.jit(grade_probabilities)(np.float32([3, 0.5, 0.2, 0.1]))).all()
