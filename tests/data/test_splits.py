import csv
import dataclasses
import hashlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from drjax.data.examples import Example
from drjax.data.leaks import Copies, find_leaks
from drjax.data.sets.opening import open_set
from drjax.data.splits import split_examples, write_splits
from drjax.errors import UserError

SAME_PATIENT, IDENTICAL_COPY = "same patient in training", "identical file in training"
PAPER = {"train": ("aptos2019", "messidor2"), "validation": ("aptos2019",), "test": ("messidor2",)}
ALL_ROLES = {"train": ("own",), "validation": ("own",), "test": ("own",)}


def make_set(name, count, eyes=2, marks=("",), seed=0):
    grades = np.random.default_rng(seed).choice(5, count, p=[0.5, 0.1, 0.25, 0.1, 0.05]).tolist()
    return [
        Example(name, f"{at}.png", Path(), grade, f"{name}{at // eyes}", marks[at % len(marks)])
        for at, grade in enumerate(grades)
    ]


def test_the_papers_split_is_scikit_learns():
    aptos, messidor = make_set("aptos2019", 203), make_set("messidor2", 151, seed=1)
    examples = aptos + messidor
    splits = split_examples(examples, Copies(), method="paper", **PAPER)
    for rows, split, share in ((aptos, "validation", 0.2), (messidor, "test", 0.3)):
        grades = [row.label for row in rows]
        _, expected = train_test_split(rows, test_size=share, stratify=grades, random_state=42)
        assert {e for e, s in zip(examples, splits, strict=True) if s == split} == set(expected)


def test_the_papers_split_of_the_real_sets(real_data):
    if not all((real_data / name).is_dir() for name in PAPER["train"]):
        pytest.skip("DRJAX_TEST_DATA lacks APTOS 2019 or Messidor-2")
    examples = [e for name in PAPER["train"] for e in open_set(name, real_data).examples]
    files = {}
    for index, example in enumerate(examples):
        files.setdefault(hashlib.sha256(example.path.read_bytes()).digest(), []).append(index)
    copies = Copies(list(files.values()))
    splits = split_examples(examples, copies, method="paper", **PAPER)
    for split, digest in (
        ("validation", "e918d003d78f10ad338796a89dfd0c81732fda8faf83a0d447bcbda662c06b36"),
        ("test", "76a13d45d6be063d18dd28632acad633052b00b6767a6b068861191c54c406da"),
    ):
        stems = sorted(e.path.stem for e, s in zip(examples, splits, strict=True) if s == split)
        assert hashlib.sha256("\n".join(stems).encode()).hexdigest() == digest
    leaks = Counter(zip(splits, find_leaks(examples, splits, copies), strict=True))
    assert (leaks["test", SAME_PATIENT], leaks["validation", IDENTICAL_COPY]) == (357, 41)


@pytest.mark.parametrize("method", ["patient", "paper"])
def test_own_patients_stay_whole_and_grades_in_proportion(method):
    examples = make_set("own", 1000)
    splits = split_examples(examples, Copies(), method=method, **ALL_ROLES)
    assert splits[::2] == splits[1::2]
    counts = Counter(zip(splits, (example.label for example in examples), strict=True))
    for grade, total in Counter(example.label for example in examples).items():
        for split, share in (("train", 0.5), ("validation", 0.2), ("test", 0.3)):
            assert abs(counts[split, grade] - share * total) <= 2  # one patient


pairs = st.lists(st.lists(st.integers(0, 239), min_size=2, max_size=2, unique=True), max_size=15)


@given(pairs, pairs, st.integers(1, 3))
def test_nothing_leaks_whatever_ties_the_sets(identical, near, eyes):
    examples = make_set("aptos2019", 120, 1) + make_set("messidor2", 120, eyes)
    splits = split_examples(examples, Copies(identical, near), method="patient", **PAPER)
    assert all(splits[a] == splits[b] for a, b in identical + near)
    assert len({(e.patient, split) for e, split in zip(examples, splits, strict=True)}) == len(
        {example.patient for example in examples}
    )
    assert set(splits[:120]) == {"train", "validation"}
    assert set(splits[120:]) == {"train", "test"}


def test_a_sets_split_ignores_row_order_and_unrelated_sets():
    own = make_set("own", 100)
    alone = split_examples(own, Copies(), **ALL_ROLES)
    roles = ALL_ROLES | {"train": ("own", "more"), "test": ("own", "more")}
    mixed = split_examples(make_set("more", 50) + own[::-1], Copies(), **roles)
    assert mixed[50:][::-1] == alone


def test_an_external_set_is_wholly_test_and_its_copies_stay_out_of_training():
    examples = make_set("own", 60) + make_set("idrid", 30, marks=("train", "test"))
    copies = Copies([[index, 60 + index] for index in range(0, 12, 2)])
    splits = split_examples(examples, copies, train=["own"], validation=["own"], test=["idrid"])
    assert splits[60:] == ["test"] * 30
    assert splits[:12] == ["validation"] * 12


@pytest.mark.parametrize("roles", [ALL_ROLES, {"train": ["own"], "validation": [], "test": []}])
def test_a_split_column_is_kept_even_where_it_leaks(roles):
    examples = make_set("own", 40, marks=("train", "test", "validation", "validation"))
    splits = split_examples(examples, Copies(), **roles)
    assert splits == [example.split for example in examples]
    assert find_leaks(examples, splits, Copies()) == ["", SAME_PATIENT, "", ""] * 10


def test_validation_is_dealt_from_training_where_the_column_has_none():
    examples = make_set("own", 200, 1, marks=("train", "test"))
    splits = split_examples(examples, Copies(), **ALL_ROLES)
    assert splits[1::2] == ["test"] * 100
    assert Counter(splits[::2]) == {"train": 80, "validation": 20}


def test_an_unmarked_eye_follows_its_marked_fellow():
    examples = make_set("own", 120, marks=("", "test", "", ""))
    splits = split_examples(examples, Copies(), **ALL_ROLES)
    assert set(splits[::4]) == {"test"}
    assert set(splits[2::4]) == {"train", "validation"}


def test_a_publishers_split_holds_for_the_roles_named():
    examples = make_set("ddr", 30, 1, marks=("train", "validation", "test"))
    splits = split_examples(examples, Copies(), train=["ddr"], validation=["ddr"], test=[])
    assert splits == ["train", "validation", "train"] * 10


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (make_set("own", 4), {}, "own is too small to split"),
        (make_set("own", 50, eyes=50), {}, "too small"),
        (make_set("own", 50), {"test_share": 0.8}, "below 1"),
        (make_set("own", 50), {"validation_share": 0}, "above 0"),
        (make_set("own", 50), {"method": "random"}, "paper or patient"),
        (make_set("aptos2019", 4), {"method": "paper", **PAPER}, "too small"),
    ],
)
def test_an_impossible_split_is_refused(examples, options, message):
    with pytest.raises(UserError, match=message):
        split_examples(examples, Copies(), **(ALL_ROLES | options))


def test_each_leak_has_its_reason():
    examples = make_set("own", 6, 1)
    examples[1] = dataclasses.replace(examples[1], patient="00OWN0")
    splits = ["train", "test", "test", "validation", "test", "validation"]
    leaks = find_leaks(examples, splits, Copies([[0, 2], [4, 5]], [[0, 2, 3]]))
    assert leaks == [
        "",
        SAME_PATIENT,
        IDENTICAL_COPY,
        "near copy in training",
        "identical file in validation",
        "",
    ]


def test_a_patient_leaks_from_validation_into_test_and_not_back():
    leaks = find_leaks(make_set("own", 4), ["validation", "test", "test", "test"], Copies())
    assert leaks == ["", "same patient in validation", "", ""]


@pytest.mark.parametrize(
    ("other", "patient", "leak"),
    [("later", "10", SAME_PATIENT), ("eyepacs", "10", ""), ("b", "", "")],
)
def test_only_the_users_own_sets_share_patient_ids(other, patient, leak):
    examples = [Example(name, "a.png", Path(), 0, patient) for name in ("own", other)]
    assert find_leaks(examples, ["train", "test"], Copies()) == ["", leak]


def test_the_splits_file(tmp_path):
    write_splits(tmp_path / "splits.csv", [Example("own", "a,b.png", Path(), 3, "007")], ["test"])
    assert list(csv.reader((tmp_path / "splits.csv").read_text().splitlines())) == [
        ["dataset", "image", "split", "label", "patient"],
        ["own", "a,b.png", "test", "3", "007"],
    ]
