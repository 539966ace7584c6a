import json

import cv2
import numpy as np
import pytest
from eyes import MODEL, eye, save

from drjax.cli.main import main
from drjax.data.sets.synthetic import draw_fundus

TABLE = """image,label,patient,split
a,0,p1,train
a_copy,2,p2,test
b,1,p3,train
b_resaved,1,p4,train
c,4,p3,test
black,0,p5,train
broken,0,p6,train
gone,3,p7,train
skipped,ungradable,p8,
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    a, b, c = (draw_fundus(grade, np.random.default_rng(grade), 320, 0)[0] for grade in (0, 1, 4))
    files = {"a.png": a, "a_copy.png": a, "b.png": b, "b_resaved.bmp": b, "c.png": c}
    for name, image in (files | {"black.png": 0 * a, "stray\x1b[2J.png": c}).items():
        cv2.imwrite(str(folder / name), image[..., ::-1])
    (folder / "broken.jpg").write_bytes(b"no photograph")
    (folder / "clinic.csv").write_text(TABLE)
    return str(folder / "clinic.csv")


def test_json_lists_every_fault(table, capsys):
    assert main(["audit", table, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert set(found.pop("reasons")) == {"broken.jpg", "skipped", "black.png"}
    assert found == {
        "name": "clinic",
        "labelled": True,
        "images": 5,
        "grades": [1, 2, 1, 0, 1],
        "referable": 2,
        "patients": 4,
        "without_patient": 0,
        "patient_source": "the column 'patient'",
        "splits": {"train": [1, 2, 0, 0, 0], "test": [0, 0, 1, 0, 1]},
        "missing": ["gone"],
        "unreadable": ["broken.jpg"],
        "ungradable": ["skipped", "black.png"],
        "unlabelled": ["stray\x1b[2J.png"],
        "repeated_rows": [],
        "duplicates": [["a.png", "a_copy.png"], ["b.png", "b_resaved.bmp"]],
        "identical": [["a.png", "a_copy.png"]],
        "near_identical": [["b.png", "b_resaved.bmp"]],
        "conflicting_grades": [{"a.png": 0, "a_copy.png": 2}],
        "patients_across_splits": {"p3": ["b.png", "c.png"]},
        "copies_across_splits": [["a.png", "a_copy.png"]],
        "dirt": None,
        "shortcut": None,
    }


def test_text_gives_the_same_and_no_control_codes(table, capsys):
    assert main(["audit", table]) == 0
    text = capsys.readouterr().out
    assert text.startswith("clinic: 5 usable images of 4 patients")
    assert "Patients were known from the column 'patient'." in text
    assert "Patients on both sides of the split: 1\n  p3\n" in text
    assert "Missing files: 1\n  gone\n" in text
    assert "a.png (0), a_copy.png (2)" in text
    assert "stray\\x1b[2J.png" in text


def test_a_set_with_nothing_readable_is_still_reported(tmp_path, capsys):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/a.jpg").touch()
    assert main(["audit", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["images"], found["unreadable"], found["duplicates"]) == (0, ["0/a.jpg"], [])


def test_missing_data_is_one_message(tmp_path, capsys):
    assert main(["audit", "idrid", f"--data_dir={tmp_path}"]) == 1
    assert "ieee-dataport.org" in capsys.readouterr().err


def test_a_thumbnail_is_not_usable(tmp_path, capsys):
    for side in (127, 128):
        save(tmp_path / f"0/{side}.png", eye(0, size=side))
    assert main(["audit", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["images"], found["unreadable"]) == (1, ["0/127.png"])


def test_without_patients_their_leak_is_unknown(table, capsys):
    assert main(["audit", table, "--patient_column="]) == 0
    assert "Patients on both sides of the split: unknown" in capsys.readouterr().out


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    """A dirty camera with a wider frame took the 16 diseased eyes, and a clean one the others."""
    folder = tmp_path_factory.mktemp("cameras")
    rng = np.random.default_rng(0)
    glass = np.ones((160, 160), np.float32)
    for centre in rng.integers(30, 130, (25, 2)).tolist():
        cv2.circle(glass, centre, 1, 0.7, cv2.FILLED)
    for number in range(32):
        image = eye(0, number, 160)
        if number < 16:
            image = np.pad((image * glass[..., None]).astype(np.uint8), ((0, 0), (9, 9), (0, 0)))
        save(folder / "photos" / f"eye{chr(97 + number // 8)}{chr(97 + number % 8)}.png", image)
    names = sorted(path.name for path in (folder / "photos").iterdir())
    rows = (f"photos/{name},{3 * (number < 16)}" for number, name in enumerate(names))
    (folder / "labels.csv").write_text("\n".join(["image,label", *rows]))
    return folder, names


def test_a_folder_without_labels_shows_its_dirt(cameras, tmp_path, capsys):
    (folder, names), picture = cameras, tmp_path / "dirt.png"
    assert main(["audit", str(folder / "photos"), "--json", f"--output={picture}"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["labelled"], found["images"], found["shortcut"]) == (False, 32, None)
    assert [group["images"] for group in found["dirt"]] == [names[:16]]
    drawn = cv2.imread(str(picture))
    spots = (np.array(found["dirt"][0]["spots"]) * len(drawn)).astype(int)
    assert np.median(drawn[spots[:, 1], spots[:, 0]]) < np.median(drawn) - 100


def test_a_labelled_set_shows_its_dirt_and_its_shortcut(cameras, capsys):
    assert main(["audit", str(cameras[0] / "labels.csv")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "THE CAMERA SEEMS DIRTY" in text
    assert "Group 1: 16 photographs" in text
    assert "SHORTCUT FOUND" in text
    assert "size 1.000" in text


def test_the_picture_replaces_no_file_of_the_users(table, tmp_path, capsys):
    (tmp_path / "mine.png").write_text("mine")
    assert main(["audit", table, f"--output={tmp_path / 'mine.png'}"]) == 1
    assert (tmp_path / "mine.png").read_text() == "mine"
    assert main(["audit", table, f"--output={tmp_path / 'new.png'}"]) == 0
    assert "was not written" in " ".join(capsys.readouterr().out.split())


def test_folders_that_look_like_grades_can_be_taken_as_plain(tmp_path, capsys):
    assert main(["audit", str(tmp_path)]) == 1
    assert "no photograph" in capsys.readouterr().err
    for patient in (1, 7):
        save(tmp_path / f"{patient}/a.png", eye(0, patient))
    assert main(["audit", str(tmp_path)]) == 1
    assert "add --no_labels" in capsys.readouterr().err
    assert main(["audit", str(tmp_path), "--no_labels", "--label_column=x"]) == 1
    assert main(["audit", str(tmp_path), "--no_labels"]) == 0
    assert "2 usable images" in capsys.readouterr().out


def test_every_output_of_a_grading_warns_of_the_dirt(cameras, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder, model = cameras[0], f"--model={MODEL}"
    assert main(["predict", str(folder / "photos"), model, "--report=review.html"]) == 0
    said = [capsys.readouterr().out, (tmp_path / "review.html").read_text(encoding="utf-8")]
    assert main(["evaluate", str(folder / "labels.csv"), model, "--output=scored"]) == 0
    said += [capsys.readouterr().out, (tmp_path / "scored/report.html").read_text(encoding="utf-8")]
    assert all("SEEMS DIRTY: 16 of the 32 photographs" in text for text in said)
