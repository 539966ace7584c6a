"""A config's defaults, checks and documentation, which all come from its keys' definitions."""

import json
import re
import sys
import types
from pathlib import Path

import jax
import numpy as np
import pytest
import tiny

from drjax.config import PACKAGED, base_config, flatten, load_config, overridden
from drjax.errors import UserError
from drjax.fundus.augment import augment
from drjax.fundus.field import Crop
from drjax.keys import KEYS
from drjax.model.heads import HEADS
from drjax.runs.config import augmentation_of, check_config, recipe_of
from drjax.training.recipe import MAIN_TASK

ROOT = Path(__file__).parents[2]


def test_every_key_is_documented():
    assert [name for name, key in KEYS.items() if not key.doc] == []


def test_the_base_keeps_the_defaults_of_the_papers_runs():
    record = json.loads((ROOT / "results/full/seed42/config.json").read_text(encoding="utf-8"))
    recorded = {k: v for k, v in flatten(record["config"]).items() if not k.startswith("runtime.")}
    assert recorded.items() <= flatten(base_config().to_dict()).items()
    assert base_config().is_locked


@pytest.mark.parametrize("path", sorted(PACKAGED.glob("*.py")), ids=lambda path: path.stem)
def test_every_packaged_config_is_accepted(path):
    assert load_config(path).is_locked
    check_config(load_config(path))


@pytest.fixture
def own_code(monkeypatch):
    module = types.ModuleType("own")
    module.LOGITS = HEADS["ordinal"]._replace(ranks=lambda logits: 10 * logits)
    module.blind = lambda logits, labels: (logits**2).sum(-1)
    module.squared = lambda logits, labels: (jax.nn.sigmoid(logits).sum(-1) - labels) ** 2
    monkeypatch.setitem(sys.modules, "own", module)
    return module


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"calibration.confidence": 0.9}, "calibration.confidence` would have no effect"),
        ({"tasks.weights": (2.0,)}, "tasks.weights` would have no effect"),
        ({"model.frozen": True, "model.drop_path": 0.1}, "drop_path` would have no effect"),
        ({"model.frozen": True, "optimizer.layer_decay": 0.5}, "layer_decay` would have no"),
        ({"validation.select_by": "last", "validation.patience": 2}, "patience` would have no"),
        ({"model.frozen_stages": 3}, "To freeze all, use `config.model.frozen=true`"),
        ({"optimizer.accumulation_steps": 3}, "must divide the batch of 8"),
        ({"optimizer.accumulation_steps": 8}, "of two images or more"),
        ({"tasks.names": ("a", "b"), "tasks.heads": ("corn",)}, "tasks.heads` is .* Give 2"),
        ({"tasks.names": ("a",), "tasks.heads": ("cron",)}, "tasks.heads`: There is no head"),
        ({"tasks.names": ("a", "a")}, "tasks.names` holds 'a'"),
        ({"tasks.names": ("referable",)}, "tasks.names` holds 'referable'"),
        ({"tasks.names": ("quality",)}, "tasks.names` holds 'quality'"),
        ({"tasks.names": ("camera",)}, "tasks.names` holds 'camera'"),
        ({"tasks.names": ("a/b",)}, "tasks.names` holds 'a/b'"),
        ({"augmentation.zoom_range": (1.0,)}, "zoom_range` is .* Give 2"),
        ({"data.validation": ()}, "data.validation` is empty"),
        ({"model.head": "own:LOGITS"}, "must return probabilities"),
        ({"loss": "own:absent"}, "The loss 'own:absent' cannot be imported"),
        ({"loss": "own:blind"}, "own:blind.* does not depend on the labels"),
    ],
)
def test_a_bad_config_is_refused_by_its_key(own_code, changes, message):
    with pytest.raises(UserError, match=message):
        check_config(overridden(tiny.get_config(), changes))


def test_a_sound_loss_reaches_the_recipe(own_code):
    config = overridden(tiny.get_config(), {"loss": "own:squared"})
    check_config(config)
    assert recipe_of(config, steps=1).head.loss is own_code.squared


@pytest.mark.parametrize(
    "flags",
    [
        {"data.generated_images": "100"},
        {"data.test": "idrid", "data.test_share": "0.5"},
        {"data.train": "messidor2", "data.validation_share": "0.5"},
        {"calibration.sensitivity": "0.9"},
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(flags):
    with pytest.raises(UserError, match=f"`config.{list(flags)[-1]}=.*` would have no effect"):
        overridden(base_config(), flags)


def test_the_documented_loss_and_augmentation_work(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "fine_tuning.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(code)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    config = load_config(tmp_path / "focal.py")
    check_config(config)
    loss = recipe_of(config, steps=1).task_loss(MAIN_TASK, np.zeros((2, 4)), np.array([3, -1]))
    assert loss == pytest.approx(np.log(2) / 4)  # the focal loss of one half
    crop = Crop(np.full((8, 8, 3), 128, np.uint8), np.ones((8, 8), bool))
    changed = (augment(crop, augmentation_of(config), np.random.default_rng(n)) for n in range(50))
    assert {bool(one.image[..., 2].any()) for one in changed} == {True, False}


def test_switching_a_feature_off_drops_the_file_s_settings_for_it():
    settings = {"fit": True, "sensitivity": 0.8, "confidence": 0.5, "by_site": True}
    config = overridden(base_config(), {f"calibration.{k}": v for k, v in settings.items()})
    assert overridden(config, {"calibration.fit": "false"}) == base_config()
    kept = overridden(config, {"calibration.sensitivity": "0"}).calibration
    assert (kept.by_site, kept.confidence) == (True, base_config().calibration.confidence)
    with pytest.raises(UserError, match="would have no effect"):
        overridden(config, {"calibration.fit": "false", "calibration.sensitivity": "0.7"})


def test_a_flag_never_resets_a_share_and_a_cross_validation_uses_it():
    config = overridden(base_config(), {"data.validation_share": 0.1})
    assert overridden(config, {"data.validation": "idrid"}).data.validation_share == 0.1
    flags = {"data.validation": "idrid", "data.validation_share": "0.3"}
    assert overridden(config, flags | {"data.folds": 5}).data.validation_share == 0.3
    with pytest.raises(UserError, match="would have no effect"):
        overridden(config, flags)


def test_a_share_that_the_fixed_split_settles_is_refused():
    flags = {"data.split": "fixed", "data.test_share": "0.1"}
    with pytest.raises(UserError, match="lists the test images"):
        overridden(base_config(), flags)
    assert overridden(base_config(), flags | {"data.test": "aptos2019"}).data.test_share == 0.1
