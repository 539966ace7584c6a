"""A trained model as a pure function."""

import jax
import numpy as np
import pytest
from eyes import MODEL, eye

from drjax import UserError, load_model

EYES = [eye(grade) for grade in (0, 2, 4)]


@pytest.fixture(scope="module")
def model():
    return load_model(MODEL.with_name("model_format3"))  # with flips, a calibration and a task


@pytest.fixture(scope="module")
def views(model):
    return model.preprocess(EYES)


def test_it_agrees_with_predict_and_embed(model, views):
    out, rows = model.apply(model.variables, views), model.predict(EYES)
    assert isinstance(out.logits, jax.Array) and out.stages is None
    for name in ("grade", "referable", "p_referable", "p_grade"):
        np.testing.assert_allclose(getattr(out, name), getattr(rows, name), atol=1e-5)
    np.testing.assert_allclose(out.tasks["oedema"], rows.tasks["oedema"][:2], atol=1e-5)
    np.testing.assert_allclose(out.features, model.embed(EYES).features, atol=1e-4)
    assert abs(out.cumulative_probs - jax.nn.sigmoid(out.logits)).max() > 0.05  # calibrated


def test_it_maps_over_photographs_and_gives_each_stages_map(model, views):
    each = jax.vmap(lambda one: model.apply(model.variables, one, stages=True))
    out = jax.jit(each)(views)
    np.testing.assert_allclose(out.p_grade, model.predict(EYES).p_grade, atol=1e-5)
    ((stem, *_, last),) = out.stages
    assert stem.shape == (3, 32, 32, 8)
    np.testing.assert_allclose(last.mean((1, 2)), out.features[:, : last.shape[-1]], atol=1e-4)


def test_its_gradients_by_weights_and_pixels_match_finite_differences(model, views):
    @jax.jit
    @jax.value_and_grad
    def risk(inputs):
        params, pixels = inputs
        return model.apply(model.variables | {"params": params}, pixels).p_referable.sum()

    inputs = [model.variables["params"], [view.astype(np.float32) for view in views]]
    _, gradients = jax.device_get(risk(inputs))
    for part in (0, 1):
        squared = sum((leaf**2).sum() for leaf in jax.tree.leaves(gradients[part]))

        def risk_at(change, part=part, squared=squared):
            moved = jax.tree.map(lambda x, g: x + change / squared * g, inputs, gradients)
            return risk([moved[n] if n == part else inputs[n] for n in (0, 1)])[0]

        assert risk_at(1e-3) - risk_at(-1e-3) == pytest.approx(2e-3, rel=0.03)


def test_preprocess_names_what_cannot_be_graded(model):
    with pytest.raises(UserError, match=r"2 of 3 .* array 1 \(too_dark\), absent.jpg \(missing\)"):
        model.preprocess([EYES[0], 0 * EYES[0], "absent.jpg"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda view: view, "must be a tuple.* It is ndarray"),
        (lambda view: (view, view), r"It is \[\(3, 64, 64, 3\), \(3, 64, 64, 3\)\]"),
        (lambda view: (view[:, :32, :32],), r"end in the shapes \[\(64, 64, 3\)\]"),
        (lambda view: (view.transpose(0, 3, 1, 2),), "end in the shapes"),
        (lambda view: (view[:0],), r"It is \[\(0,"),
        (lambda view: (view / 255,), "0 to 255"),
    ],
)
def test_wrong_views_are_refused(model, views, change, message):
    with pytest.raises(ValueError, match=message):
        model.apply(model.variables, change(views[0]))


def test_wrong_variables_are_refused_by_name(model, views):
    with pytest.raises(ValueError, match=r"`variables`.* batch_stats/branch0/.* Here it is absent"):
        model.apply(model.variables["params"], views)
    narrow = jax.tree.map(lambda x: x[:1] if x.shape == (4,) else x, model.variables)
    with pytest.raises(ValueError, match=r"params/head/out/bias is \(4,\). Here it is \(1,\)"):
        model.apply(narrow, views)
