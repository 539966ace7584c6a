"""What a run refuses, checks and calls its sets. Nothing here trains."""

import dataclasses
import errno
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tiny
from eyes import MODEL, eye, save

from drjax.config import overridden
from drjax.data import leaks
from drjax.data.examples import Example
from drjax.data.images import held_out_name
from drjax.data.split_tables import read_splits, write_splits
from drjax.errors import UserError
from drjax.fundus.pipeline import Preprocessing
from drjax.inference.saved_model import ImageSet, read_model
from drjax.runs.batches import batches_of
from drjax.runs.config import check_config
from drjax.runs.data import Sources, assemble, open_sets
from drjax.runs.folder import explain_disk_errors
from drjax.runs.results import _of_known_patients


def table(path, grades):
    for n, grade in enumerate(grades):
        save(path.parent / f"{path.parent.name}{n}.png", eye(grade, n))
    rows = (f"{path.parent.name}{n},{grade}" for n, grade in enumerate(grades))
    path.write_text("\n".join(["image,label", *rows]))
    return (str(path),)


@pytest.mark.parametrize(
    ("met", "leaking"), [("trained_on", {"validation", "test"}), ("tuned_on", {"test"})]
)
def test_what_a_starting_model_was_validated_on_may_validate_but_not_test(met, leaking):
    config = overridden(tiny.get_config(), {"data.split": "patient"})
    sets = open_sets(config, Sources())
    everything, nothing = (
        ImageSet.of(assemble(config, sets).crops.select(r)) for r in (range(100), ())
    )
    seen = {"trained_on": nothing, "tuned_on": nothing, met: everything}
    images = assemble(config, sets, dataclasses.replace(read_model(MODEL), **seen))
    assert [bool(leak) for leak in images.leaks] == [split in leaking for split in images.splits]


def test_a_run_that_has_begun_no_longer_needs_its_split_file(tmp_path):
    config = tiny.get_config()
    sets = open_sets(config, Sources())
    began = assemble(config, sets)
    write_splits(tmp_path / "splits.csv", began.examples, began.splits)
    config.data.split_file = str(tmp_path / "gone.csv")
    assert assemble(config, sets, kept=read_splits(tmp_path / "splits.csv")).splits == began.splits


def test_two_sets_of_one_name_are_refused(tmp_path):
    config = tiny.get_config()
    config.data.train = table(tmp_path / "a/grades.csv", [0, 2])
    config.data.test = table(tmp_path / "b/Grades.csv", [0, 2])
    with pytest.raises(UserError, match="are both named Grades"):
        open_sets(config, Sources())


@pytest.mark.parametrize(("grades", "how"), [([0, 1], "never"), ([2, 4], "always")])
def test_training_needs_grades_on_both_sides_of_referral(tmp_path, grades, how):
    config = tiny.get_config()
    config.data.train = table(tmp_path / "clinic.csv", grades)
    with pytest.raises(UserError, match=f"would {how} refer"):
        open_sets(config, Sources())


@pytest.mark.parametrize(("check", "public"), [(False, "ok"), (True, "too_dark")])
def test_the_users_own_sets_are_always_checked_for_quality(tmp_path, check, public):
    config = tiny.get_config()
    config.data.quality_check = check
    (tmp_path / "aptos2019").mkdir()
    (tmp_path / "aptos2019/train.csv").write_text("id_code,diagnosis\nblack,0")
    for name in ("aptos2019/train_images", "clinic/0"):
        save(tmp_path / name / "black.png", 0 * eye(0))
    config.data.test += ("aptos2019", str(tmp_path / "clinic"))
    images = assemble(config, open_sets(config, Sources(tmp_path)))
    assert images.statuses[-2:] == [public, "too_dark"]


@pytest.fixture(scope="module")
def model():
    return read_model(MODEL)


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
    with pytest.raises(UserError, match=f"config.{key}` holds"):
        check_config(config)


@pytest.mark.parametrize("kind", [OSError, ValueError])
def test_a_full_disk_is_one_message(kind):
    with pytest.raises(UserError, match="Make room"), explain_disk_errors(Path("run")):
        raise kind(f"RESOURCE_EXHAUSTED: {os.strerror(errno.ENOSPC)}")
    with pytest.raises(ValueError, match="a bug"), explain_disk_errors(Path("run")):
        raise ValueError("a bug")


def own_config(path, **settings):
    config = tiny.get_config()
    config.data.update(dict.fromkeys(("train", "validation", "test"), table(path, [0, 2, 4] * 8)))
    return overridden(config, settings)


def test_the_crop_size_changes_neither_the_copies_nor_the_split(tmp_path, monkeypatch):
    signatures = []
    monkeypatch.setattr(
        leaks, "near_identical_groups", lambda found: signatures.append(found) or []
    )
    configs = (own_config(tmp_path / "a.csv", **{"preprocessing.sizes": s}) for s in ("64", "96"))
    first, second = (assemble(config, open_sets(config, Sources())) for config in configs)
    np.testing.assert_array_equal(*signatures)
    assert first.splits == second.splits


def test_a_run_that_has_begun_keeps_its_split(tmp_path):
    config = own_config(tmp_path / "a.csv")
    sets = open_sets(config, Sources())
    images = assemble(config, sets)
    write_splits(tmp_path / "splits.csv", images.examples, images.splits[::-1])
    kept = read_splits(tmp_path / "splits.csv")
    assert assemble(config, sets, kept=kept).splits == images.splits[::-1] != images.splits


def test_a_column_is_refused_where_there_is_no_table():
    with pytest.raises(UserError, match="`label_column` goes with a label table"):
        open_sets(tiny.get_config(), Sources(columns={"label": "grade"}))


def test_batches_hold_each_tasks_labels_and_an_image_may_lack_any(tmp_path):
    config = own_config(tmp_path / "a.csv", **{"tasks.names": "oedema", "sampling": "shuffled"})
    cells = ["0,0", "2,1", "4,", ",1"] * 6
    rows = (f"{tmp_path.name}{n},{cell}" for n, cell in enumerate(cells))
    (tmp_path / "a.csv").write_text("\n".join(["image,label,oedema_label", *rows]))
    config.batch_size, config.data.camera_offsets = 24, True
    images = assemble(config, open_sets(config, Sources()))
    (batch,) = batches_of(config, images, Preprocessing((("plain", 32),), None), 1, 0)(0, 1)
    pairs = Counter(zip(batch["label"], batch["task_labels"]["oedema"], strict=True))
    assert pairs == {(0, 0): 6, (2, 1): 6, (4, -1): 6, (-1, 1): 6}
    assert batch["logit_offsets"].shape == (24, 2)


def test_a_sites_name_cannot_leave_the_runs_folder():
    assert held_out_name("../St Mary's: A/B", "test") == "%2E.%2FSt Mary's%3A A%2FB_test"


def test_the_fellow_of_an_eye_that_the_starting_model_saw_leaks():
    config = tiny.get_config()
    config.data.split = "patient"
    sets = open_sets(config, Sources())
    images = assemble(config, sets)
    left = images.splits.index("test")
    seen = ImageSet.of(images.crops.select([left]))
    start = dataclasses.replace(read_model(MODEL), trained_on=seen, tuned_on=seen)
    assert np.flatnonzero(assemble(config, sets, start).leaks).tolist() == [left, left + 1]


def test_a_patient_with_an_ungraded_eye_is_not_counted_healthy():
    def example(patient, side, grade):
        return Example("own", "", Path(), grade, patient, eye=side)

    graded = [example(who, "left", grade) for who, grade in zip("abcd", [0, 3, 0, 0], strict=True)]
    blank = [example("a", "right", -1), example("b", "right", -1), example("c", "left", -1)]
    assert _of_known_patients(graded, blank).tolist() == [False, True, True, True]
