import json

import cv2
import numpy as np
import pytest
from eyes import eye, save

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
        "images": 5,
        "grades": [1, 2, 1, 0, 1],
        "referable": 2,
        "patients": 4,
        "without_patient": 0,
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
    }


def test_text_gives_the_same_and_no_control_codes(table, capsys):
    assert main(["audit", table]) == 0
    text = capsys.readouterr().out
    assert text.startswith("clinic: 5 usable images of 4 patients")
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
