import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import expit

from drjax import fuse, gate, init_gate

RNG = np.random.default_rng(0)
F0, F3 = RNG.normal(size=(4, 6)).astype(np.float32), RNG.normal(size=(4, 9)).astype(np.float32)


def test_the_gate_has_the_papers_shapes_and_no_biases():
    shapes = jax.tree.map(jnp.shape, init_gate(jax.random.key(0)))
    assert shapes == {"w1": (2816, 256), "w2": (256, 1280)}


def test_the_gate_is_the_papers_equation_under_jit_vmap_and_grad():
    params = init_gate(jax.random.key(0), (6, 9))
    w1, w2 = (np.asarray(params[name], float) for name in ("w1", "w2"))
    expected = expit(np.maximum(np.hstack([F0, F3]) @ w1, 0) @ w2)
    np.testing.assert_allclose(jax.jit(gate)(params, F0, F3), expected, atol=1e-6)
    np.testing.assert_allclose(jax.vmap(gate, (None, 0, 0))(params, F0, F3), expected, atol=1e-6)
    check_grads(lambda f0, f3: fuse(f0, f3, gate(params, f0, f3)), (F0, F3), order=1, eps=1e-3)


def test_fuse_cuts_the_wider_features():
    fused = fuse(jnp.array([1.0, 2, 3]), jnp.array([10.0, 20, 30, 40]), jnp.array([1, 0, 0.25]))
    assert fused.tolist() == [1, 20, 23.25]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda params: gate(params, F3, F0), r"`f0` .* \(\.\.\., 6\), not \(4, 9\)"),
        (lambda params: jax.jit(gate)(params, F0, F3[:1]), r"`f3` .* \(4, 9\).* not \(1, 9\)"),
        (lambda params: gate({"gate": params}, F0, F3), "`params` must hold"),
        (lambda params: fuse(F0, F3[:, :1], expit(F0)), "at least as wide"),
        (lambda params: fuse(F0, F3[:1], expit(F0)), "leading axes"),
        (lambda params: fuse(F0, F3, expit(F0)[:1]), r"`g` .* not \(1, 6\)"),
        (lambda params: fuse(F0, F3, F0), "`g` must be from 0 to 1"),
        (lambda params: init_gate(jax.random.key(0), (9, 6)), "the narrower first"),
        (lambda params: init_gate(jax.random.key(0), 6), "two widths"),
        (lambda params: init_gate(jax.random.key(0), (0, 6)), "widths"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(init_gate(jax.random.key(0), (6, 9)))
