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

from drjax.data import splits as splitting
from drjax.data.config import DataConfig
from drjax.data.examples import Example
from drjax.data.leaks import Copies, find_leaks
from drjax.data.lots import deal
from drjax.data.sets.opening import open_set
from drjax.data.split_tables import FIXED_SETS, FIXED_SPLIT, marked, read_splits, write_splits
from drjax.errors import UserError

SAME_PATIENT, IDENTICAL_COPY = "same patient in training", "identical file in training"
PAPER = {"train": ("aptos2019", "messidor2"), "validation": ("aptos2019",), "test": ("messidor2",)}
ALL_ROLES = {"train": ("own",), "validation": ("own",), "test": ("own",)}


def split_examples(examples, copies=None, method="patient", **settings):
    copies = copies or Copies()
    digests = [str(example.path) for example in examples]
    return splitting.split_examples(examples, digests, copies, DataConfig(split=method, **settings))


def sides(examples, **settings):
    """Each image's split, by its file."""
    splits = split_examples(examples, **(ALL_ROLES | settings))
    return {example.path: split for example, split in zip(examples, splits, strict=True)}


def make_set(name, count, eyes=2, marks=("",), seed=0):
    grades = np.random.default_rng(seed).choice(5, count, p=[0.5, 0.1, 0.25, 0.1, 0.05]).tolist()
    return [
        Example(
            name,
            f"{at}.png",
            Path(name, str(at)),
            grade,
            f"{name}{at // eyes}",
            marks[at % len(marks)],
        )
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
            chance = np.sqrt(2 * total * share * (1 - share))  # at most two eyes a lot
            assert abs(counts[split, grade] - share * total) <= 3 * chance


def test_a_patients_side_depends_on_the_patient_and_the_seed_alone():
    examples = make_set("own", 1000)
    whole = sides(examples)
    moved = [sides(examples[:at] + examples[at + 2 :]).items() - whole.items() for at in (0, 2, 40)]
    assert moved == [set()] * 3
    assert len(sides(examples[:600]).items() - whole.items()) <= 4
    assert 400 < len(sides(examples, split_seed=1).items() - whole.items()) < 800
    smaller = sides(examples, validation_share=0.1)
    assert [whole[file] == "test" for file in whole] == [smaller[file] == "test" for file in whole]


@pytest.mark.parametrize("patients", [True, False])
def test_moving_or_converting_the_files_moves_nobody(patients):
    examples = [
        dataclasses.replace(e, patient=e.patient if patients else "") for e in make_set("own", 200)
    ]
    elsewhere = [
        dataclasses.replace(e, dataset="b", image=f"../img/{e.image[:-3]}jpg") for e in examples
    ]
    assert sides(elsewhere, train=["b"], validation=["b"], test=["b"]) == sides(examples)


def test_files_of_one_name_are_dealt_by_their_content():
    examples = [
        dataclasses.replace(e, patient="", image=f"{e.path}/eye.png") for e in make_set("own", 300)
    ]
    assert sides(examples[::-1]) == sides(examples)


@given(st.integers(0, 10**6))
def test_every_grade_of_three_patients_reaches_every_side(seed):
    examples = [
        Example("own", f"{n}.png", Path(str(n)), grade, f"p{n}")
        for n, grade in enumerate([0] * 20 + [1, 2, 3, 4] * 3)
    ]
    splits = split_examples(examples, split_seed=seed, **ALL_ROLES)
    assert len({(e.label, split) for e, split in zip(examples, splits, strict=True)}) == 15


@given(st.lists(st.floats(0, 0.999), min_size=2, max_size=40, unique=True))
def test_one_more_lot_moves_at_most_two_others(lots):
    shares = [0.3, 0.5, 0.2]
    assert (deal(lots, shares)[:-1] != deal(lots[:-1], shares)).sum() <= 2


def test_a_lone_patient_trains():
    assert deal([0.01], [0.3, 0.5, 0.2]).tolist() == [1]


def test_each_patient_is_tested_in_one_fold_and_every_fold_validates():
    examples = make_set("aptos2019", 100, 1) + make_set("messidor2", 200)
    folds = np.array(
        [split_examples(examples, method="paper", folds=5, fold=k, **PAPER) for k in range(5)]
    )
    assert ((folds == "test").sum(0) == 1).all()
    assert (folds[:, 100::2] == folds[:, 101::2]).all()
    assert all(set(fold[100:]) == {"train", "validation", "test"} for fold in folds)


def test_a_held_out_site_is_the_whole_test():
    examples = [
        dataclasses.replace(e, site="ABC"[at // 40]) for at, e in enumerate(make_set("own", 120))
    ]
    splits = split_examples(examples, held_out_site="B", **ALL_ROLES)
    assert splits[40:80] == ["test"] * 40
    assert set(splits[:40]) == set(splits[80:]) == {"train", "validation"}


def test_a_split_file_fixes_the_images_that_it_lists(tmp_path):
    examples, table = make_set("messidor2", 100, marks=("validation",)), tmp_path / "splits.csv"
    held = [dataclasses.replace(e, image=e.image.replace("png", "JPG")) for e in examples[:30]]
    write_splits(table, held, ["test"] * 30)
    assert read_splits(table)[0] == ("messidor2", "0.JPG", "test", held[0].label, "messidor20")
    roles = dict.fromkeys(ALL_ROLES, ("messidor2",))
    data = DataConfig(split_file=str(table))
    splits = split_examples(marked(examples, data), split_file=str(table), **roles)
    assert (set(splits[:30]), set(splits[30:])) == ({"test"}, {"train", "validation"})
    with pytest.raises(UserError, match="lists 0, which messidor2 lacks"):
        marked(examples[1:], data)
    with pytest.raises(UserError, match="lists none"):
        marked(make_set("own", 4), data)


def fixed_rows():
    with FIXED_SPLIT.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_fixed_split_holds_out_what_it_lists_and_their_fellow_eyes():
    held = [row for row in fixed_rows() if row["dataset"] == "messidor2"]
    names = [*(row["image"].replace(".png", ".jpg") for row in held), "fellow.png", "other.png"]
    patients = [*names[:-2], names[0], "other"]
    examples = [
        Example("messidor2", name, Path(name), 0, patient)
        for name, patient in zip(names, patients, strict=True)
    ]
    roles, data = dict.fromkeys(ALL_ROLES, ("messidor2",)), DataConfig(split="fixed")
    splits = split_examples(marked(examples, data), method="fixed", split_seed=7, **roles)
    assert splits == [*(row["split"] for row in held), held[0]["split"], "train"]
    with pytest.raises(UserError, match="needs whole sets"):
        marked(examples[1:], data)


def test_the_fixed_split_gives_way_to_folds_and_leaves_other_sets_alone():
    examples = make_set("messidor2", 20)
    assert marked(examples, DataConfig(split="fixed", folds=2)) == examples
    idrid = make_set("idrid", 20, marks=("train", "test"))
    assert marked(idrid, DataConfig(split="fixed")) == idrid
    assert set(split_examples(idrid, method="fixed", train=("idrid",))) == {"train"}


def test_the_fixed_split_tests_on_the_two_site_model_s_messidor_patients():
    def tested(rows):
        return {r["image"] for r in rows if (r["dataset"], r["split"]) == ("messidor2", "test")}

    earlier = Path(__file__).parents[2] / "results" / "two_sites" / "seed42" / "splits.csv"
    with earlier.open(newline="", encoding="utf-8") as file:
        assert tested(fixed_rows()) == tested(csv.DictReader(file)) != set()
    listed = {(split, name) for split, names in FIXED_SETS.items() for name in names}
    assert {(row["split"], row["dataset"]) for row in fixed_rows()} == listed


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
    assert set(splits[::2]) == {"train", "validation"}
    assert abs(splits.count("validation") - 20) <= 3 * np.sqrt(100 * 0.2 * 0.8)


def test_an_unmarked_eye_follows_its_marked_fellow():
    examples = make_set("own", 120, marks=("", "test", "", ""))
    splits = split_examples(examples, Copies(), **ALL_ROLES)
    assert set(splits[::4]) == {"test"}
    assert set(splits[2::4]) == {"train", "validation"}


@pytest.mark.parametrize("validation", [[], ["own"]])
def test_it_follows_even_into_a_split_that_the_set_is_not_named_for(validation):
    examples = make_set("own", 120, marks=("", "test", "", ""))
    splits = split_examples(examples, train=["own"], validation=validation, test=[])
    assert set(splits[::4]) == {"test"}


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
        (make_set("own", 50), {"folds": 3, "fold": 3}, "counted from 0"),
        (make_set("own", 50), {"held_out_site": "own"}, "two or more training sites"),
        (make_set("own", 50), {"folds": 3, "held_out_site": "own"}, "Set only one"),
        (make_set("own", 50, marks=("", "test")), {"folds": 3}, "would train on it"),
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
