import dataclasses
import hashlib
import shutil

import numpy as np
import pytest

from drjax.data.examples import fingerprint
from drjax.data.sets import odir
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.opening import generated_set, open_set
from drjax.errors import UserError


def lay_out(root, *images, tables=None):
    for file, text in {**dict.fromkeys(images, ""), **(tables or {})}.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text)
    return root


def rows(labelled):
    return [(e.image, e.label, e.patient, e.split) for e in labelled.examples]


def open_table(root, text, *images, **options):
    lay_out(root, *images, tables={"clinic.csv": text})
    return open_set(str(root / "clinic.csv"), root, **options)


IDRID = "B. Disease Grading/2. Groundtruths/{}. IDRiD_Disease Grading_{} Labels.csv"
DEEPDRID = "regular_fundus_images/regular-fundus-{0}/regular-fundus-{0}.csv"
DEEPDRID_HEADER = (
    "patient_id,image_id,image_path,Overall quality,left_eye_DR_Level,right_eye_DR_Level,"
    "patient_DR_Level,Clarity,Field definition,Artifact\n"
)
ODIR_HEADER = (
    "ID,Patient Age,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,Right-Diagnostic Keywords\n"
)
# For each set: its photographs, its label files, the examples, and the ungradable images.
LAYOUTS = {
    "aptos2019": (
        ["train_images/0a.png", "train_images/1e5.png", "test_images/0a.png"],
        {"train.csv": "id_code,diagnosis\n1e5,4\n0a,0\n"},
        [("1e5.png", 4, "", ""), ("0a.png", 0, "", "")],
        (),
    ),
    "messidor2": (
        ["IMAGES/IM1.JPG", "IMAGES/IM2.JPG"],
        {
            "messidor_data.csv": "image_id,adjudicated_dr_grade,adjudicated_dme,"
            "adjudicated_gradable\nIM2.jpg,2,0,1\nIM3.jpg,,,0\nIM1.jpg,0,1,1\n",
            "messidor-2.csv": "left;right \nIM1.JPG;IM2.JPG\nIM3.JPG;IM4.JPG\n",
        },
        [("IM2.JPG", 2, "IM1", ""), ("IM1.JPG", 0, "IM1", "")],
        ("IM3.jpg",),
    ),
    "idrid": (
        [
            f"B. Disease Grading/1. Original Images/{part} Set/IDRiD_001.jpg"
            for part in ("a. Training", "b. Testing")
        ],
        {
            IDRID.format("a", "Training"): "Image name,Retinopathy grade,Risk of macular edema ,,"
            "\r\nIDRiD_001,3,2,,\r\n",
            IDRID.format("b", "Testing"): "Image name,Retinopathy grade\r\nIDRiD_001,4\r\n",
        },
        [
            ("a. Training Set/IDRiD_001.jpg", 3, "", "train"),
            ("b. Testing Set/IDRiD_001.jpg", 4, "", "test"),
        ],
        (),
    ),
    "eyepacs": (
        ["train/10_left.jpeg", "train/10_right.jpeg", "test/1_left.jpeg", "sample/10_left.jpeg"],
        {
            "trainLabels.csv": "image,level\n10_left,0\n10_right,1\n",
            "retinopathy_solution.csv": "image,level,Usage\n1_left,2,Private\n",
        },
        [
            ("train/10_left.jpeg", 0, "10", "train"),
            ("train/10_right.jpeg", 1, "10", "train"),
            ("test/1_left.jpeg", 2, "1", "test"),
        ],
        (),
    ),
    "ddr": (
        [
            f"DDR-dataset/DR_grading/{file}.jpg"
            for file in ("train/007-0004-000", "train/5", "valid/6", "test/7")
        ],
        {
            "DDR-dataset/DR_grading/train.txt": "007-0004-000.jpg 0\r\n5.jpg 5\r\n",
            "DDR-dataset/DR_grading/valid.txt": "6.jpg 4\n\n",
            "DDR-dataset/DR_grading/test.txt": "7.jpg 2",
        },
        [
            ("train/007-0004-000.jpg", 0, "", "train"),
            ("valid/6.jpg", 4, "", "validation"),
            ("test/7.jpg", 2, "", "test"),
        ],
        ("train/5.jpg",),
    ),
    "deepdrid": (
        [
            "regular_fundus_images/regular-fundus-training/Images/1/1_l1.jpg",
            "regular_fundus_images/regular-fundus-validation/Images/265/265_r2.jpg",
        ],
        {
            DEEPDRID.format("training"): DEEPDRID_HEADER
            + "1,1_l1,\\regular-fundus-training\\1\\1_l1.jpg,0,0,,3,8,8,4\n",
            DEEPDRID.format("validation"): DEEPDRID_HEADER
            + "265,265_r2,\\regular-fundus-validation\\265\\265_r2.jpg,1,,2.0,4,8,8,4\n",
        },
        [
            ("regular-fundus-training/Images/1/1_l1.jpg", 0, "1", "train"),
            ("regular-fundus-validation/Images/265/265_r2.jpg", 2, "265", "validation"),
        ],
        (),
    ),
    "odir": (
        [
            f"ODIR-5K/ODIR-5K/Training Images/{n}_{eye}.jpg"
            for n in "01"
            for eye in ("left", "right")
        ],
        {
            "ODIR-5K/ODIR-5K/data.xlsx": ODIR_HEADER  # a table's content says what kind it is
            + "0,69,0_left.jpg,0_right.jpg,cataract,low image quality\n"
            + "1,57,1_left.jpg,1_right.jpg,mild nonproliferative retinopathy,normal fundus\n"
        },
        [("0_left.jpg", 0, "0", ""), ("1_left.jpg", 1, "1", ""), ("1_right.jpg", 0, "1", "")],
        ("0_right.jpg",),
    ),
}


@pytest.mark.parametrize("name", KNOWN_SETS)
def test_a_known_set_opens_by_name_and_by_folder(tmp_path, name):
    images, tables, expected, ungraded = LAYOUTS[name]
    folder = lay_out(tmp_path / name, *images, tables=tables)
    by_name = open_set(name, tmp_path)
    assert (rows(by_name), by_name.ungraded) == (expected, ungraded)
    assert all(example.path.is_file() for example in by_name.examples)

    inner = KNOWN_SETS[name].root(folder).rename(tmp_path / "download")
    by_folder = open_set(str(inner), tmp_path)
    assert (by_folder.name, rows(by_folder)) == (name, expected)


@pytest.mark.parametrize("name", KNOWN_SETS)
def test_a_missing_set_says_where_to_get_it_and_its_layout(tmp_path, name):
    with pytest.raises(UserError, match="https://") as refusal:
        open_set(name, tmp_path)
    assert all(need in str(refusal.value) for need in KNOWN_SETS[name].needs)


def test_messidor2_without_its_pairs_is_refused(tmp_path):
    images, tables, *_ = LAYOUTS["messidor2"]
    (lay_out(tmp_path / "messidor2", *images, tables=tables) / "messidor-2.csv").unlink()
    with pytest.raises(UserError, match=r"there is no .*messidor-2\.csv"):
        open_set("messidor2", tmp_path)


def test_a_table_accounts_for_every_row_and_photograph(tmp_path):
    labelled = open_table(
        tmp_path,
        "image,label,patient,split,gradable\n"
        "B,2,p1,Val,1\n1,Mild,NA,,\ngone,0,p2,train,1\nblur,0,p2,,0\nblank,,p3,,\nb,2,p1,val,1\n"
        "---\n",
        *("x/b.jpg", "x/001.png", "x/blur.jpg", "x/extra.jpg", "x/notes.txt"),
    )
    assert labelled.name == "clinic"
    assert rows(labelled) == [
        ("x/b.jpg", 2, "p1", "validation"),
        ("x/001.png", 1, "", ""),
        ("gone", 0, "p2", "train"),
    ]
    assert labelled.ungraded == ("x/blur.jpg", "blank")
    assert labelled.unlabelled == ("x/extra.jpg",)
    assert labelled.repeated == ("x/b.jpg",)


def test_flags_name_the_columns_and_the_folder(tmp_path):
    options = {"images": tmp_path / "x", "columns": {"image": "foto", "label": "stufe"}}
    labelled = open_table(tmp_path, "foto,stufe\na,3\n", "x/a.jpg", "y/a.jpg", **options)
    assert rows(labelled) == [("a.jpg", 3, "", "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\na,0\ntwin,1\n", r"row 3: the ID 'twin' fits 2 files"),
        ("image,label\na,0\nA.JPG,1\n", r"row 3: a.jpg has two grades, 1 here and 0 in row 2"),
        ("image,label\na,0\na,ungradable\n", "two grades, none here and 0"),
        ("image,label\na.jpg,0\na.png,0\n", "row 3: the ID 'a.png' fits a.jpg, and so does"),
        ("image,label,patient\na,0,x\na,0,y\n", "two patients"),
        ("image,label,split\na,0,train\na,0,test\n", "two splits"),
        ("image,label,split\na,0,fold1\n", r"row 2, column 'split': 'fold1' is not a split"),
        ("image,label\na,0\n,1\n", "row 3.*row names no image"),
        ("image,label\na,\n", "has a grade"),
        ("image,label\nq,0\nr,1\n", "`images="),
    ],
)
def test_an_ambiguous_or_useless_table_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        open_table(tmp_path, text, "a.jpg", "twin.jpg", "twin.png")


def test_a_folder_per_grade(tmp_path):
    files = ["0/a.jpg", "Proliferate_DR/p/b.png", "ungradable/c.jpg", "loose.jpg", "docs/x.txt"]
    files += ["test/2 - Moderate/d.jpg", "grade_3/e.jpg"]
    labelled = open_set(str(lay_out(tmp_path / "ward", *files)), tmp_path)
    assert rows(labelled) == [
        ("0/a.jpg", 0, "", ""),
        ("Proliferate_DR/p/b.png", 4, "", ""),
        ("grade_3/e.jpg", 3, "", ""),
        ("test/2 - Moderate/d.jpg", 2, "", "test"),
    ]
    assert (labelled.ungraded, labelled.unlabelled) == (("ungradable/c.jpg",), ("loose.jpg",))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["1/a.jpg", "5/b.jpg"], "b.jpg is in a folder whose name is not a grade"),
        (["images/a.jpg", "grades.csv"], "give a label table, such as .*grades.csv"),
    ],
)
def test_folders_that_name_no_grade_are_refused(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        open_set(str(lay_out(tmp_path, *files)), tmp_path)


def test_a_folder_that_only_looks_like_aptos_is_not_taken_for_it(tmp_path):
    lay_out(tmp_path, "train_images/a.png", tables={"train.csv": "image,label,patient\na,0,p\n"})
    with pytest.raises(UserError, match=r"give a label table, such as .*train\.csv"):
        open_set(str(tmp_path), tmp_path)


def test_an_unknown_source_lists_the_known_ones(tmp_path):
    with pytest.raises(UserError, match="aptos2019, messidor2"):
        open_set("aptos", tmp_path)


@pytest.mark.parametrize(("table", "name"), [("a/labels.csv", "a"), ("idrid.csv", "own_idrid")])
def test_a_table_is_named_apart_from_others(tmp_path, table, name):
    lay_out(tmp_path, "a/1.jpg", tables={table: "image,label\n1,0\n"})
    assert open_set(str(tmp_path / table), tmp_path).name == name


def test_a_generated_set_is_made_once_and_sites_differ():
    first = generated_set("synthetic", 4, 48, 0).examples
    made = first[0].path.stat().st_mtime_ns
    assert generated_set("synthetic", 4, 48, 0).examples == first
    assert (len(first), first[0].path.stat().st_mtime_ns) == (4, made)
    other = generated_set("synthetic_other_site", 4, 48, 1).examples
    assert other[0].path.read_bytes() != first[0].path.read_bytes()


def test_the_fingerprint_follows_the_data_and_not_its_place(tmp_path):
    (example,) = open_table(tmp_path / "a", "image,label\nx,1\n", "x.jpg").examples
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    moved = open_set(str(tmp_path / "b/clinic.csv"), tmp_path).examples
    original = fingerprint([example], ["content"])
    assert fingerprint(moved, ["content"]) == original != fingerprint(moved, ["other"])
    for change in ({"label": 2}, {"patient": "p"}, {"image": "y.jpg"}, {"split": "test"}):
        assert fingerprint([dataclasses.replace(example, **change)], ["content"]) != original


def test_real_idrid_has_its_published_counts(real_data):
    labelled = open_set("idrid", real_data)
    for split, counts in (("train", [134, 20, 136, 74, 49]), ("test", [34, 5, 32, 19, 13])):
        grades = [example.label for example in labelled.examples if example.split == split]
        assert np.bincount(grades).tolist() == counts
    assert labelled.unlabelled == ()
    assert all(example.path.is_file() for example in labelled.examples)


@pytest.mark.parametrize("header", ["Set", "Fold", "train/test"])
def test_a_split_column_is_known_by_its_cells(tmp_path, header):
    text = f"image,label,{header},notes\na,0,Train,test\nb,1,val,hazy\nc,2,test,\nd,3,,\n"
    images = [f"{name}.jpg" for name in "abcd"]
    found = open_table(tmp_path, text, *images).examples
    assert [example.split for example in found] == ["train", "validation", "test", ""]
    assert not any(e.split for e in open_table(tmp_path, text, columns={"split": ""}).examples)
    with pytest.raises(UserError, match="'tset' is not a split"):
        open_table(tmp_path, text.replace("2,test", "2,tset"))
    with pytest.raises(UserError, match="could each be the split"):
        open_table(tmp_path, text.replace("hazy", "train"))


@pytest.mark.parametrize(
    ("name", "eyes"),
    [
        ("messidor2", ["right", "left"]),
        ("eyepacs", ["left", "right", "left"]),
        ("deepdrid", ["left", "right"]),
    ],
)
def test_known_sets_know_their_eyes_and_their_ungradable_rows(tmp_path, name, eyes):
    images, tables, *_ = LAYOUTS[name]
    lay_out(tmp_path / name, *images, tables=tables)
    labelled = open_set(name, tmp_path)
    assert [example.eye for example in labelled.examples] == eyes
    assert all(example.ungradable for example in labelled.unreferenced)


def test_yes_or_no_stands_in_only_where_there_is_no_grade(tmp_path):
    text = "image,label,referable_label\na,3,\nb,,yes\nc,,no\nd,,ungradable\ne,,\n"
    labelled = open_table(tmp_path, text, "a.jpg")
    assert [(e.label, e.diseased) for e in labelled.examples] == [
        (3, True),
        (-1, True),
        (-1, False),
    ]
    assert [e.ungradable for e in labelled.unreferenced] == [True, False]
    (example,) = open_table(tmp_path, "image,label,referral\na,0,urgent\n").examples
    assert (example.diseased, example.other) == (False, (("referral", "urgent"),))


def test_eyes_visits_and_other_columns_leave_a_runs_fingerprint_alone(tmp_path):
    text = "image,label,patient,eye,visit,camera\na,1,p,OS,2,Canon\n"
    released = hashlib.sha256(b'["clinic", "a.jpg", 1, "p", "", "content"]').hexdigest()
    assert fingerprint(open_table(tmp_path, text, "a.jpg").examples, ["content"]) == released


def test_a_column_of_any_disease_does_not_pass_for_grades_beside_one_of_referrals(tmp_path):
    with pytest.raises(UserError, match="nobody would be referable"):
        open_table(tmp_path, "image,DR,referable\na,1,1\nb,0,0\n", "a.jpg")


def test_two_visit_columns_do_not_keep_a_table_from_opening(tmp_path):
    (example,) = open_table(
        tmp_path, "image,label,Visit,Visit #\na,1,baseline,1\n", "a.jpg"
    ).examples
    assert example.visit == "baseline"


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ("laser spot\uff0cmoderate non proliferative retinopathy", (2, False)),
        ("severe nonproliferative retinopathy,lens dust", (3, False)),
        ("severe proliferative diabetic retinopathy", (4, False)),
        ("glaucoma\uff0cmyopia retinopathy", (0, False)),
        ("diabetic retinopathy", (None, False)),
        ("suspected moderate non proliferative retinopathy", (None, False)),
        ("drusen,branch retinal vein occlusion", (None, False)),
        ("hypertensive retinopathy", (None, False)),
        ("post laser photocoagulation", (None, False)),
        ("wet age-related macular degeneration", (None, False)),
        ("", (None, False)),
        ("no fundus image", (None, True)),
    ],
)
def test_odir_s_keywords(keywords, expected):
    assert odir.grade_of(keywords) == expected


def test_kaggle_s_odir_repeats_a_row_for_each_photograph_that_it_kept(tmp_path):
    rows_ = [f"{n},60,{n}_left.jpg,{n}_right.jpg,cataract,normal fundus\n" for n in (1, 2, 3, 1, 3)]
    images = [f"preprocessed_images/{n}.jpg" for n in ("1_left", "1_right", "2_right", "3_left")]
    lay_out(tmp_path / "odir", *images, tables={"full_df.csv": ODIR_HEADER + "".join(rows_)})
    found = open_set("odir", tmp_path)
    # Patient 2 lost a photograph at Kaggle. Patient 3 lost one here, so its row stays.
    assert " ".join(e.image[:3] for e in found.examples) == "1_l 1_r 2_r 3_l 3_r"
    assert found.examples[0].other == (("keywords", "cataract"), ("Patient Age", "60"))
    assert found.repeated == ()
    assert open_set(str(tmp_path / "odir/full_df.csv"), tmp_path) == found
    lay_out(tmp_path, "a.jpg", tables={"data.xlsx": "Title\nimage,label\na,2\n"})
    assert open_set(str(tmp_path / "data.xlsx"), tmp_path).name == "data"


def test_deepdrid_s_eye_is_that_of_the_name_and_its_quality_is_kept(tmp_path):
    images, tables, *_ = LAYOUTS["deepdrid"]
    swapped = {name: text.replace("0,0,,3", "0,,1,3") for name, text in tables.items()}
    lay_out(tmp_path / "deepdrid", *images, tables=swapped)
    first = open_set("deepdrid", tmp_path).examples[0]
    assert (first.eye, first.label, dict(first.other)["Clarity"]) == ("left", 1, "8")


@pytest.mark.parametrize(
    "names",
    [
        "anodr bmilddr cmoderatedr dseveredr eproliferativedr",
        "a_No_DR b_Mild c_Moderate d_Severe eproDR",
        "0-No_DR 1-Mild 2-Moderate 3-Severe 4-Proliferative_DR",
    ],
)
@pytest.mark.parametrize("form", ["{split}/{grade}", "{grade}/{split}"])
def test_folders_of_splits_and_grades(tmp_path, names, form):
    splits = {"Training set": "train", "val": "validation", "TEST": "test"}
    expected = {
        f"{form.format(split=folder, grade=name)}/x.png": (grade, split)
        for folder, split in splits.items()
        for grade, name in enumerate(names.split())
    }
    found = open_set(str(lay_out(tmp_path, *expected)), tmp_path).examples
    assert {e.image: (e.label, e.split) for e in found} == expected


def test_folders_may_say_only_yes_or_no(tmp_path):
    found = open_set(str(lay_out(tmp_path, "non_referable/a.jpg", "referable/b.jpg")), tmp_path)
    assert [(e.label, e.diseased) for e in found.examples] == [(-1, False), (-1, True)]


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("0 0 0 1 1", "folders only for 0 and 1"),
        ("No_DR DR", "name is not a grade"),
        ("anodr bmoderatedr", "name is not a grade"),  # a scale of fewer classes
        ("0 1_No_DR", "name is not a grade"),
        ("0/Mild", "names two grades"),
        ("1/train/0", "names two grades"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, folders, message):
    lay_out(tmp_path, *(f"{folder}/{n}.jpg" for n, folder in enumerate(folders.split())))
    with pytest.raises(UserError, match=message):
        open_set(str(tmp_path), tmp_path)


def test_a_table_s_faults_come_in_one_message(tmp_path):
    text = "image,label,split,gradable\na,7,train,1\nb,0,trian,1\nc,mid,test,2\n"
    with pytest.raises(UserError) as refusal:
        open_table(tmp_path, text, "a.jpg")
    faults = ("row 2, column 'label'", "row 4 ('mid')", "row 3, column 'split'", "'gradable': '2'")
    assert all(fault in str(refusal.value) for fault in faults)
    with pytest.raises(UserError, match=r"row 3: .*two grades.*\n.*row 4: .*fits 2 files"):
        open_table(tmp_path, "image,label\na,0\na,2\nb,0\n", "b.jpg", "b.png")
