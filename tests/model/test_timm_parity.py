"""The ported backbones against timm's float64 values."""

import golden_inputs
import jax
import numpy as np
import pytest
from pretrained import fetched

from drjax import ordinal_head, ordinal_loss
from drjax.model.architecture import Architecture, Compute
from drjax.model.grader import apply_grader, init_grader
from drjax.model.loops import compiler_options

PAPER = Architecture()
GOLDEN = np.load(golden_inputs.GOLDEN / "grader.npz")


@pytest.fixture(scope="module")
def variables():
    variables = init_grader(PAPER, jax.random.key(0), list(map(fetched, PAPER.backbones)))
    variables["params"] |= golden_inputs.top_params()
    return variables


def relative_error(tree, golden):
    return np.linalg.norm(golden_inputs.sketch(jax.tree.leaves(tree)) - golden) / np.linalg.norm(
        golden
    )


@pytest.mark.parametrize("layout", ["tuned", "stock"])
def test_features_and_logits(variables, layout):
    def forward(variables, views):
        outputs, _ = apply_grader(PAPER, variables, views, Compute(layout))
        return [feature_map.mean((1, 2)) for feature_map in outputs.maps], outputs.logits

    compiled = jax.jit(forward, compiler_options=compiler_options())
    (f0, f3), logits = compiled(variables, golden_inputs.views())
    np.testing.assert_allclose(f0, GOLDEN["f0"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(f3, GOLDEN["f3"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(logits, GOLDEN["logits"], atol=1e-4, rtol=0)


def test_training_loss_gradients_and_statistics(variables):
    def loss_of(params, batch_stats, views):
        keys = jax.random.split(jax.random.key(0), len(views[0]))
        both = {"params": params, "batch_stats": batch_stats}
        outputs, batch_stats = apply_grader(PAPER, both, views, dropout_keys=keys)
        logits = ordinal_head(params["head"], outputs.features)  # again, without dropout
        return ordinal_loss(logits, golden_inputs.LABELS), batch_stats

    compiled = jax.jit(
        jax.value_and_grad(loss_of, has_aux=True), compiler_options=compiler_options()
    )
    (loss, batch_stats), grads = compiled(
        variables["params"], variables["batch_stats"], golden_inputs.views()
    )
    assert loss == pytest.approx(GOLDEN["loss"], abs=1e-5)
    assert relative_error(grads, GOLDEN["gradients"]) < 1e-3
    assert relative_error(batch_stats, GOLDEN["statistics"]) < 1e-5
