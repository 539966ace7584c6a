"""Whose photograph a row is, in label tables, folders and predictions tables alike."""

import pytest

from drjax.data.predictions import read_predictions
from drjax.data.sets.opening import open_set
from drjax.data.tables.identity import identity_in_names
from drjax.errors import UserError


@pytest.fixture(params=["labels", "predictions"])
def read(request, tmp_path):
    """The patients of a table, and how they were known, by either reader."""

    def read(header, cells, images=None, **columns):
        images = images or [f"{number}.jpg" for number in range(len(cells))]
        rows = [f"{image};2;{cell}" for image, cell in zip(images, cells, strict=True)]
        (path := tmp_path / "t.csv").write_text("\n".join([f"image;grade;{header}", *rows]))
        if request.param == "predictions":
            found = read_predictions(path, columns)
            return found.text("patient"), found.patient_source
        (tmp_path / images[0]).touch()
        found = open_set(str(path), tmp_path, columns=columns)
        return [example.patient for example in found.examples], found.patient_source

    return read


@pytest.mark.parametrize(
    "header", ["Patient No", "PID", "Hospital No.", "MRN", "Pt ID", "NHS number", "patient_code"]
)
def test_usual_patient_columns(read, header):
    assert read(header, ["7", "7", "8"]) == (["7", "7", "8"], f"the column {header!r}")


def test_a_plain_patient_column_outranks_a_hospital_s_number(read):
    assert read("Hospital No;Patient ID", ["1;a1", "1;a2"])[0] == ["a1", "a2"]


def test_a_number_of_hospitals_is_not_taken_for_patients(read):
    with pytest.raises(UserError, match="may number hospitals"):
        read("Hospital No", ["1", "2"] * 20)


@pytest.mark.parametrize(
    "cell",
    ["unknown", "-", "?", "--", "None", "Not known", "n.a.", "TBC", "#REF!", "anonymous", "xxx"],
)
def test_a_placeholder_is_no_patient(read, cell):
    assert read("patient", [cell, "p1", cell])[0] == ["", "p1", ""]


@pytest.mark.parametrize("cell", ["1.23457E+11", "1,23457E+11", "1.2e+15", "1E+11"])
def test_a_rounded_id_is_refused_by_row(read, cell):
    with pytest.raises(UserError, match=r"row 3, .* has rounded.* row 4 "):
        read("patient", ["12", cell, cell])


@pytest.mark.parametrize("cell", ["0", "999999"])
def test_a_filler_with_many_rows_is_refused(read, cell):
    assert read("patient", ["1", "1", "2", "2", cell, cell])[0][-1] == cell
    with pytest.raises(UserError, match=r"row 6, .* may stand for an unknown"):
        read("patient", ["1", "1", "2", "2", *[cell] * 5])


@pytest.mark.parametrize("cell", ["-1", "inconnu", "walk-in"])
def test_a_word_that_several_rows_share_among_numbers_is_refused(read, cell):
    assert read("patient", ["Ann", "Ann", "Bo", "C2"])[0][0] == "Ann"
    with pytest.raises(UserError, match=r"row 4, .* may stand for an unknown"):
        read("patient", ["1", "2", cell, cell])


def test_ids_that_were_rounded_and_saved_as_numbers_are_refused(read):
    assert read("patient", [str(10**11 + n) for n in range(3)])[1]
    with pytest.raises(UserError, match="has rounded"):
        read("patient", ["123457000000", "123457000000", "123458000000"])


def test_file_names_serve_where_no_column_does(read):
    images = ["10_left.jpeg", "10_right.jpeg", "11_left.jpeg"]
    assert read("notes", [""] * 3, images) == (["10", "10", "11"], "the file names")
    assert read("patient", ["-"] * 3, images) == (["10", "10", "11"], "the file names")
    assert read("patient", ["a", "b", ""], images)[0] == ["a", "b", ""]
    assert read("notes", [""] * 3, images, patient="") == ([""] * 3, "")
    assert read("notes", [""] * 3) == ([""] * 3, "")


@pytest.mark.parametrize(
    ("left", "right", "patient"),
    [
        ("10_left.jpeg", "10_right", "10"),
        ("P01-OS.png", "p01-od.png", "p01"),
        ("0012L.jpg", "0012R.jpg", "0012"),
        ("56_l1.jpg", "56_r2.jpg", "56"),
        ("Left_0042.jpg", "Right_0042_2.jpg", "0042"),
        ("a7 left eye macula.tif", "a7 RightEye (2).tif", "a7"),
        ("7_OS_093012.dcm", "7_OD_093145.dcm", "7"),
        ("IMG_L_001.jpg", "IMG_R_001.jpg", "img_001"),
        ("20240131_L_17.jpg", "20240131_R_17.jpg", "20240131_17"),
        ("left/3_left.jpg", r"C:\scans\3.right.jpg", "3"),
    ],
)
def test_names_of_fellow_eyes(left, right, patient):
    found = identity_in_names([left, right]).columns
    assert found == {"patient": [patient, patient], "eye": ["left", "right"]}


@pytest.mark.parametrize(
    "names",
    [
        ["IDRiD_001.jpg", "000c1434d8d7.png", "20051020_43808_0100_PP.png", "007-0004-000.jpg"],
        ["left.jpg", "right.jpg"],
        ["p1/first/left.jpg", "p1/second/left.jpg", "p2/first/left.jpg"],
        ["p1/2024-01-31/left.jpg", "p1/2025-02-01/left.jpg"],
        ["bright_1.jpg", "cleft2.jpg", "period_3.jpg", "photos_4.jpg"],
        ["x9k2r7.jpg", "b7c1d2.jpg", "q1w2e3.jpg"],
        [f"IMG_{n}_{'LR'[n % 2]}.jpg" for n in range(40)],  # the number counts photographs
    ],
)
def test_names_that_tell_no_patient(names):
    assert identity_in_names(names) == ({}, "")


@pytest.mark.parametrize("files", [("left.jpg", "right.jpg"), ("OS_1.jpg", "OD_2.jpg")])
def test_a_folder_names_the_patient_where_its_files_do_not(files):
    found = identity_in_names([f"scans/{who}/{file}" for who in "abc" for file in files])
    assert found == (
        {"patient": list("aabbcc"), "eye": ["left", "right"] * 3},
        "the folders' names",
    )


def test_a_camera_s_name_does_not_make_one_patient_of_all():
    names = [f"nw400_{side}_{number:03d}.jpg" for number in range(20) for side in "LR"]
    assert len(set(identity_in_names(names).columns["patient"])) == 20


def test_one_name_in_two_folders_is_one_patient_and_two_visits():
    found = identity_in_names(["may/1_left.jpg", "may/1_right.jpg", "june/1_left.jpg"]).columns
    assert (found["patient"], found["visit"]) == (["1"] * 3, ["may", "may", "june"])


def test_a_patient_does_not_depend_on_where_the_images_are_looked_for(tmp_path):
    for file in ("img/2/10_left.jpeg", "img/0/10_right.jpeg"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    (table := tmp_path / "t.csv").write_text("image,label\n10_right,0\n10_left,2\n")
    for source, images in ((table, None), (table, tmp_path / "img"), (tmp_path / "img", None)):
        found = open_set(str(source), tmp_path, images)
        assert [(e.patient, e.eye, e.visit) for e in found.examples] == [
            ("10", "right", ""),
            ("10", "left", ""),
        ]
        assert found.patient_source == "the file names"
