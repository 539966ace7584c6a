"""Each backbone against the float64 values of timm or transformers."""

import functools
import json

import golden_inputs
import jax
import numpy as np
import pytest
from pretrained import fetched

from drjax.model.architecture import Architecture, Compute
from drjax.model.backbones import BACKBONES
from drjax.model.grader import apply_grader, init_grader
from drjax.model.loops import compiler_options

VIEWS = [golden_inputs.small_views()]
jit = functools.partial(jax.jit, compiler_options=compiler_options())


def grader(name):
    golden = np.load(golden_inputs.GOLDEN / "backbones" / f"{name.removesuffix('_early')}.npz")
    if "shapes" in golden:
        shapes = json.loads(golden["shapes"].item())
        backbone = BACKBONES[name].load(golden_inputs.seeded_tensors(shapes))
    else:
        backbone = fetched(name)
    architecture = Architecture((name,), "concat", "linear")
    return architecture, init_grader(architecture, jax.random.key(0), [backbone]), golden


@pytest.mark.parametrize(
    ("name", "layout"),
    [(name, "stock") for name, one in BACKBONES.items() if one.pretrained] + [("v2_b0", "tuned")],
)
def test_each_stage_and_the_features_match_the_source(name, layout):
    architecture, variables, golden = grader(name)

    def forward(variables, views):
        outputs, _ = apply_grader(architecture, variables, views, Compute(layout), stages=True)
        return outputs.features, outputs.stages[0]

    features, maps = jax.device_get(jit(forward)(variables, VIEWS))
    assert len(maps) == architecture.depth
    np.testing.assert_allclose(features, golden[f"stage{len(maps) - 1}"], atol=1e-4, rtol=0)
    for number, feature_map in enumerate(maps):
        wanted = golden[f"stage{number}"]
        tolerance = 1e-4 * abs(wanted).max()
        np.testing.assert_allclose(feature_map.mean((1, 2)), wanted, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("name", "first"),
    [("v2_b0", lambda p: p["stem"]), ("dinov2_small", lambda p: p["embedding"]["kernel"])],
    ids=["v2_b0", "dinov2_small"],
)
def test_training_features_and_gradients_match_the_source(name, first):
    architecture, variables, golden = grader(name)

    def objective(params, variables, views):
        keys = jax.random.split(jax.random.key(0), len(views[0]))
        both = variables | {"params": params}
        features = apply_grader(architecture, both, views, dropout_keys=keys)[0].features
        return (features * golden_inputs.cotangent(features.shape)).sum(), features

    grads, features = jit(jax.grad(objective, has_aux=True))(variables["params"], variables, VIEWS)
    grads, wanted = jax.device_get(grads["branch0"]), golden["first_gradient"]
    np.testing.assert_allclose(features, golden["training_features"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(first(grads)[..., :8], wanted, atol=1e-3 * abs(wanted).max())
    norms = np.sort([np.linalg.norm(leaf) for leaf in jax.tree.leaves(grads)])
    np.testing.assert_allclose(norms, golden["gradient_norms"], rtol=1e-3, atol=1e-5 * norms.max())
