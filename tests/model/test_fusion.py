import jax
import jax.numpy as jnp
import numpy as np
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
