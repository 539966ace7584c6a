import dataclasses
import hashlib
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from drjax.data.cache import shards, store
from drjax.data.cache.store import prepare, prepare_readable
from drjax.data.sets.opening import open_set
from drjax.data.sets.synthetic import write_synthetic_set
from drjax.errors import UserError
from drjax.files import cache_dir
from drjax.fundus.fingerprint import signature
from drjax.fundus.pipeline import load_crop
from drjax.fundus.quality import quality_status

SIZE = 48


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.setenv("DRJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "SHARD_IMAGES", 4)
    monkeypatch.setattr(store, "SETTLED_NS", 0)
    write_synthetic_set(tmp_path / "set", 10, 64, seed=0)
    return open_set(str(tmp_path / "set/labels.csv"), tmp_path).examples


@pytest.fixture
def decoded(monkeypatch):
    paths = []
    monkeypatch.setattr(
        store, "load_crop", lambda path, size: paths.append(path) or load_crop(path, size)
    )
    return paths


def without_bar(stderr):
    return re.sub(r"Preparing: .*", "", stderr).strip()


def assert_crops_of(examples, crops):
    assert len(crops) == len(examples)
    for example, crop in zip(examples, crops, strict=True):
        for found, expected in zip(crop, load_crop(example.path, crops.size), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def test_crops_are_lossless_in_order_and_made_quietly(examples, capfd):
    crops = prepare(examples, SIZE)
    out, err = capfd.readouterr()
    assert (out, without_bar(err)) == ("", "")
    assert_crops_of(examples, crops)
    assert crops.digests == [hashlib.sha256(e.path.read_bytes()).hexdigest() for e in examples]
    assert crops.statuses == [quality_status(crop) for crop in crops]
    np.testing.assert_array_equal(crops.signatures, [signature(crop) for crop in crops])


def test_crops_can_be_selected_and_pickled(examples):
    chosen = prepare(examples, SIZE).select(np.array([9, 5]))
    assert_crops_of([examples[9], examples[5]], pickle.loads(pickle.dumps(chosen)))


def test_a_warm_cache_opens_no_photograph(examples, decoded, monkeypatch):
    cold = prepare(examples, SIZE)
    monkeypatch.setattr(store, "_digest", lambda *_: pytest.fail("hashed again"))
    assert prepare(examples, SIZE) == cold
    assert len(decoded) == 10


def test_moved_reordered_and_repeated_files_are_decoded_once(examples, decoded, tmp_path):
    prepare([examples[0], *examples], SIZE)
    moved = [dataclasses.replace(e, path=e.path.rename(tmp_path / e.path.name)) for e in examples]
    assert_crops_of(moved[::-1], prepare(moved[::-1], SIZE))
    assert len(decoded) == 10


def test_a_changed_file_is_cropped_anew_even_with_its_old_size_and_time(examples, decoded):
    path, other = examples[5].path, examples[6].path.read_bytes()
    path.write_bytes(path.read_bytes().ljust(50_000, b"\0"))
    before = path.stat()
    prepare(examples, SIZE)
    path.write_bytes(other.ljust(50_000, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_crops_of(examples, prepare(examples, SIZE))
    assert decoded[10:] == [path]


def test_another_size_or_crop_version_is_cropped_anew(examples, decoded, monkeypatch):
    prepare(examples[:2], SIZE)
    assert_crops_of(examples[:2], prepare(examples[:2], 32))
    monkeypatch.setattr(store, "CROP_VERSION", "next")
    prepare(examples[:2], SIZE)
    assert len(decoded) == 6


def test_a_changed_measure_is_taken_again_without_decoding(examples, decoded, monkeypatch):
    assert "stale" not in prepare(examples, SIZE).statuses
    for path in cache_dir().rglob("quality_status-*.npy"):
        np.save(path, ["stale"] * 4)
    assert "stale" in prepare(examples, SIZE).statuses
    monkeypatch.setattr(shards, "_code_digest", lambda measure: "edited")
    assert "stale" not in prepare(examples, SIZE).statuses
    assert len(decoded) == 10


def test_all_bad_files_are_listed_at_once(examples):
    examples[0].path.unlink()
    examples[8].path.write_bytes(b"")
    examples[9].path.write_bytes(b"no photograph")
    with pytest.raises(UserError, match="3 of 10 images") as refusal:
        prepare(examples, SIZE)
    assert [str(e.path) in str(refusal.value) for e in examples] == [1, *[0] * 7, 1, 1]

    crops, failures = prepare_readable(examples, SIZE)
    assert (list(failures), failures[0].status) == ([0, 8, 9], "missing")
    assert_crops_of(examples[1:8], crops)


KILLED_IN_SECOND_SHARD = """
import os, pathlib, signal, sys
from drjax.data.cache import store
from drjax.data.sets import opening
from drjax.data.cache import shards
store.SHARD_IMAGES = 4
calls, write_json = [], shards.write_json
def write_or_die(*arguments):
    calls.append(write_json(*arguments))
    if len(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
shards.write_json = write_or_die
store.prepare(opening.open_set(sys.argv[1], pathlib.Path()).examples, int(sys.argv[2]))
"""


def test_a_killed_preparation_resumes_and_tidies_up(examples, decoded, tmp_path):
    command = [sys.executable, "-c", KILLED_IN_SECOND_SHARD, tmp_path / "set/labels.csv", str(SIZE)]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert (killed.returncode, killed.stdout, without_bar(killed.stderr)) == (
        -signal.SIGKILL,
        "",
        "",
    )
    assert list(cache_dir().rglob("*.draft"))
    assert_crops_of(examples, prepare(examples, SIZE))
    assert sorted(decoded) == sorted(example.path for example in examples[4:])
    assert not list(cache_dir().rglob("*.draft"))


def test_simultaneous_preparations_share_the_work(examples, decoded):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: prepare(examples, SIZE), range(3))
    assert others == [first, first]
    assert_crops_of(examples, first)
    assert len(decoded) == 10


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-1][::-1]])
def test_a_damaged_shard_names_the_folder_to_delete(examples, damage):
    crops = prepare(examples, SIZE)
    shard = crops.records[0].shard
    (records,) = shard.rglob("*.array_record*")
    records.write_bytes(damage(records.read_bytes()))
    with pytest.raises(UserError, match=f"Delete {shard}"):
        crops[0]
    shutil.rmtree(shard)
    assert_crops_of(examples, prepare(examples, SIZE))


def test_an_unwritable_cache_names_the_setting(examples, monkeypatch):
    monkeypatch.setenv("DRJAX_CACHE", str(examples[0].path))
    with pytest.raises(UserError, match="DRJAX_CACHE"):
        prepare(examples, SIZE)


def test_a_shard_is_a_tfds_data_set(examples):
    crops = prepare(examples, SIZE)
    folder = crops.records[0].shard / "fundus_crops/1.0.0"
    source = shards.tfds.builder_from_directory(folder).as_data_source("eyes")
    np.testing.assert_array_equal(source[2]["image"], crops[2].image)
