"""A user's own parts are tried before training."""

import re
import sys
import types
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

from drjax.errors import UserError
from drjax.model.architecture import Architecture
from drjax.model.backbones.base import Backbone
from drjax.model.checks import check_architecture, check_head, count_classes
from drjax.model.fusion import Fusion
from drjax.model.heads import HEADS

LINEAR = HEADS["linear"]
PATCHES = Backbone(
    init=lambda key: {"params": {"kernel": jax.random.normal(key, (3, 8))}},
    apply=lambda variables, images, mode: ([images @ variables["params"]["kernel"]], {}),
    width=8,
)


@pytest.fixture
def check(monkeypatch):
    def with_own(role, part):
        monkeypatch.setitem(sys.modules, "own", types.SimpleNamespace(part=part))
        names = {"backbones": ("own:part",), "tasks": (("oedema", "own:part"),)}
        parts = {"backbones": ("tiny",), "fusion": "concat", role: names.get(role, "own:part")}
        check_architecture(Architecture(**parts), sizes=(16,))

    return with_own


def fusion(apply):
    return Fusion(lambda key, widths: {}, lambda params, features: apply(features[0]))


@pytest.mark.parametrize("name", ["corn", "softmax", "binary"])
def test_the_built_in_heads_keep_their_promises(name):
    check_head(HEADS[name], name)
    assert count_classes(HEADS[name]) == (2 if name == "binary" else 5)


def test_sound_parts_pass(check):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    documented = {"__name__": "builtins"}
    exec(re.findall(r"```python\n# my_backbone.py\n(.*?)```", page, re.S)[0], documented)
    check("backbones", documented["SMALL"])
    check("backbones", PATCHES)
    check("fusion", fusion(lambda x: (x, None)))
    check("tasks", HEADS["binary"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ranks": lambda logits: logits}, "`ranks` must return probabilities"),
        (
            {
                "ranks": lambda x: x,
                "init": lambda *x: jax.tree.map(jnp.zeros_like, LINEAR.init(*x)),
            },
            "`ranks` must return probabilities",
        ),
        ({"ranks": lambda logits: jax.nn.sigmoid(-logits)}, r"must return P\(label > k\)"),
        ({"ranks": jax.nn.softmax}, r"must return P\(label > k\)"),
        ({"ranks": lambda logits: logits[:, :1]}, r"`ranks` must return the shape \(300, 4\)"),
        ({"grade": lambda logits: logits.sum(-1)}, "`grade` must return 300 integers"),
        ({"grade": lambda logits: LINEAR.grade(logits) + 1}, "`grade` must return 0 to 4"),
        ({"grade": lambda logits: 4 - LINEAR.grade(logits)}, "`grade` falls"),
        ({"loss": lambda logits, labels: logits}, "`loss` must return a number"),
        ({"loss": lambda logits, labels: jnp.log(logits).mean()}, "not finite"),
        ({"loss": lambda logits, labels: (logits**2).mean()}, "does not depend on the labels"),
        ({"init": lambda key, width: jnp.ones(width)}, "`init` must return a dict"),
        ({"apply": lambda params, features: features}, "fails when tried: TypeError"),
    ],
)
def test_a_broken_head_is_refused(check, change, cause):
    with pytest.raises(UserError, match=f"The head 'own:part' .*{cause}"):
        check("head", LINEAR._replace(**change))


@pytest.mark.parametrize(
    ("apply", "cause"),
    [
        (lambda x: x, "must return a pair"),
        (lambda x: (x.mean(0), None), r"features of shape \(3, width\)"),
        (lambda x: (x / 0, None), "not finite"),
        (lambda x: (x, x - 1), "from 0 to 1"),
    ],
)
def test_a_broken_fusion_is_refused(check, apply, cause):
    with pytest.raises(UserError, match=f"The fusion 'own:part' .*{cause}"):
        check("fusion", fusion(apply))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 9}, "`width` = 9"),
        ({"mean": (124, 116, 104)}, "on a scale of 0 to 1"),
        ({"stages": (("stem",),)}, "`stages` must name each"),
        ({"evidence_stage": 3}, "`evidence_stage`"),
        ({"init": lambda key: PATCHES.init(key)["params"]}, "`init` must return"),
        ({"apply": lambda variables, images, mode: images}, "must return a pair"),
        ({"apply": lambda *x: (PATCHES.apply(*x)[0], {"mean": 0.0})}, "batch_stats like"),
    ],
)
def test_a_broken_backbone_is_refused(check, change, cause):
    with pytest.raises(UserError, match=f"The backbone 'own:part' .*{cause}"):
        check("backbones", PATCHES._replace(**change))
