"""What a run refuses, checks and calls its sets. Nothing here trains."""

import dataclasses
import errno
import os
from pathlib import Path

import pytest
import tiny
from eyes import MODEL, eye, save

from drjax.data.cache.store import prepare
from drjax.data.examples import Example
from drjax.errors import UserError
from drjax.inference.saved_model import read_model
from drjax.runs.config import check_config
from drjax.runs.data import Images, Sources, assemble, open_sets
from drjax.runs.folder import explain_disk_errors
from drjax.runs.results import role_of


def table(path, grades):
    for n, grade in enumerate(grades):
        save(path.parent / f"{path.parent.name}{n}.png", eye(grade, n))
    rows = (f"{path.parent.name}{n},{grade}" for n, grade in enumerate(grades))
    path.write_text("\n".join(["image,label", *rows]))
    return (str(path),)


def test_two_sets_of_one_name_are_refused(tmp_path):
    data = tiny.get_config().data
    data.train = table(tmp_path / "a/grades.csv", [0, 2])
    data.test = table(tmp_path / "b/Grades.csv", [0, 2])
    with pytest.raises(UserError, match="are both named Grades"):
        open_sets(data, Sources())


@pytest.mark.parametrize(("grades", "how"), [([0, 1], "never"), ([2, 4], "always")])
def test_training_needs_grades_on_both_sides_of_referral(tmp_path, grades, how):
    data = tiny.get_config().data
    data.train = table(tmp_path / "clinic.csv", grades)
    with pytest.raises(UserError, match=f"would {how} refer"):
        open_sets(data, Sources())


@pytest.mark.parametrize(("check", "public"), [(False, "ok"), (True, "too_dark")])
def test_the_users_own_sets_are_always_checked_for_quality(tmp_path, check, public):
    config = tiny.get_config()
    config.data.quality_check = check
    (tmp_path / "aptos2019").mkdir()
    (tmp_path / "aptos2019/train.csv").write_text("id_code,diagnosis\nblack,0")
    for name in ("aptos2019/train_images", "clinic/0"):
        save(tmp_path / name / "black.png", 0 * eye(0))
    config.data.test += ("aptos2019", str(tmp_path / "clinic"))
    images = assemble(config, open_sets(config.data, Sources(tmp_path)))
    assert images.statuses[-2:] == [public, "too_dark"]


@pytest.fixture(scope="module")
def model():
    return read_model(MODEL)


@pytest.mark.parametrize(
    ("name", "site", "leak", "role"),
    [
        ("test", "aptos2019", "", "external"),
        ("test", "synthetic", "", "external"),
        ("idrid", "train", "", "external"),
        ("test", "train", "", "internal"),
        ("idrid", "idrid", "", "internal"),
        ("idrid", "aptos2019", "near copy in training", "internal"),
    ],
)
def test_a_set_is_external_only_beyond_doubt(model, tmp_path, name, site, leak, role):
    examples = [Example(name, "a.png", save(tmp_path / "a.png", eye(0)), 0)]
    images = Images(examples, prepare(examples, 64), ["test"], ["ok"], [leak])
    assert role_of(images, dataclasses.replace(model, origin={"sites": [site]})) == role


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("data.test", (Path("clinic.csv"),)),
        ("preprocessing.sizes", (32.0, 40)),
        ("augmentation.gamma_range", ("1", 2)),
        ("epochs", None),
    ],
)
def test_a_config_value_of_the_wrong_type_is_refused(key, value):
    config = tiny.get_config()
    config.update_from_flattened_dict({key: value})
    with pytest.raises(UserError, match=f"config.{key} holds"):
        check_config(config)


@pytest.mark.parametrize("kind", [OSError, ValueError])
def test_a_full_disk_is_one_message(kind):
    with pytest.raises(UserError, match="Make room"), explain_disk_errors(Path("run")):
        raise kind(f"RESOURCE_EXHAUSTED: {os.strerror(errno.ENOSPC)}")
    with pytest.raises(ValueError, match="a bug"), explain_disk_errors(Path("run")):
        raise ValueError("a bug")
