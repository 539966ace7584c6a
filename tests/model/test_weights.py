import huggingface_hub
import jax
import numpy as np
import pytest
from flax import traverse_util
from safetensors.numpy import save_file

from drjax.errors import UserError
from drjax.model.backbones.convnet import timm_name
from drjax.model.backbones.efficientnet import scaled
from drjax.model.grader import init_backbone
from drjax.model.weights import load_backbone


@pytest.fixture(scope="module")
def tensors():
    """A tiny backbone's weights as PyTorch shapes them."""
    rng, made = np.random.default_rng(0), {"classifier.bias": np.zeros(3, np.float32)}
    shapes = jax.eval_shape(lambda: init_backbone("tiny", jax.random.key(0)))
    for path, leaf in traverse_util.flatten_dict(shapes).items():
        s = leaf.shape
        torch_shape = {1: s, 2: (*s[::-1], 1, 1), 3: (s[-1], 1, *s[:2]), 4: s[::-1]}[len(s)]
        made[timm_name(scaled(1, 1), path[1:])] = rng.random(torch_shape, np.float32)
    return made


def test_weights_load_from_a_file(tensors, tmp_path):
    save_file(tensors, tmp_path / "w.safetensors")
    params = load_backbone("tiny", str(tmp_path / "w.safetensors"))["params"]
    assert params["stem"][0, 1, 2, 3] == tensors["conv_stem.weight"][3, 2, 0, 1]
    assert (
        params["block0_0"]["depthwise"][0, 1, 2] == tensors["blocks.0.0.conv_dw.weight"][2, 0, 0, 1]
    )


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("bn1.bias", None, "bn1.bias is missing"),
        ("bn1.bias", np.zeros(9), r"bn1.bias has shape \(9,\), not \(8,\)"),
        ("bn1.bias", np.full(8, np.nan), "bn1.bias is not finite"),
        ("blocks.0.1.bn1.bias", np.zeros(8), "blocks.0.1.bn1.bias has no place"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tensors, tmp_path, name, value, cause):
    changed = {k: v for k, v in (tensors | {name: value}).items() if v is not None}
    save_file(changed, tmp_path / "w.safetensors")
    with pytest.raises(UserError, match=cause):
        load_backbone("tiny", str(tmp_path / "w.safetensors"))


@pytest.mark.parametrize("content", [None, b"<html>"])
def test_a_missing_or_foreign_file_is_named(tmp_path, content):
    if content:
        (tmp_path / "w.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"w\.safetensors does not hold weights"):
        load_backbone("b0", str(tmp_path / "w.safetensors"))


def test_a_failed_download_says_how_to_name_a_file(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(UserError, match=r"could not be fetched.*`config\.model\.weights"):
        load_backbone("b0")
