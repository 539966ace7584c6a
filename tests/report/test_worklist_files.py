"""What the worklist holds and what lies beside it, without a browser."""

import dataclasses
import urllib.parse

import cv2
import numpy as np
import pytest
from PIL import Image
from worklists import MODERATE, PROLIFERATIVE, SEVERE, SIZE, Made, data_of, made_up, write

from drjax.data.predictions import TaskColumns
from drjax.errors import UserError
from drjax.files import list_folder
from drjax.report.worklist import page as worklist
from drjax.report.worklist import pictures_folder
from drjax.report.worklist.maps import summed_maps
from drjax.report.worklist.urgency import patients_by_urgency


def order(rows):
    return [[rows.image[row] for row in patient.rows] for patient in patients_by_urgency(rows)]


def photographs(page):
    return {one["image"]: one for p in data_of(page)["patients"] for one in p["photographs"]}


def file_of(page, name):
    return page.parent / urllib.parse.unquote(photographs(page)[name]["url"])


def test_a_threat_to_sight_comes_before_surer_referrals_and_brings_its_fellow_eye():
    made = [Made(f"moderate{n}", f"M{n}", "left", MODERATE) for n in range(11)]
    made += [Made("fellow", "P", "left"), Made("proliferative", "p", "right", PROLIFERATIVE)]
    made += [Made("severe", "S", "left", SEVERE), Made("again", "P", "left", visit="2")]
    found = order(made_up(made))
    assert found[:3] == [["proliferative", "fellow"], ["severe"], ["moderate0"]]
    assert found[-1] == ["again"]


def test_oedema_is_a_threat_to_sight_and_another_finding_outranks_none():
    made = [Made("healthy"), Made("other"), Made("moderate", answer=MODERATE)]
    rows = made_up([*made, Made("oedema", oedema=0.6)], oedema=True)
    other = TaskColumns(np.array([0, 1, 0, 0]), np.array([0, 0.9, 0, 0]))
    rows = dataclasses.replace(rows, tasks={**rows.tasks, "glaucoma": other})
    assert order(rows) == [["oedema"], ["moderate"], ["other"], ["healthy"]]


def test_an_eye_is_ungraded_only_if_none_of_its_photographs_has_a_grade():
    retaken = [Made("a", "A", "left", "blurred"), Made("b", "A", "left")]
    one_eye = [Made("c", "B", "left", "blurred"), Made("d", "B", "right")]
    patients = patients_by_urgency(made_up(retaken + one_eye))
    assert [patient.incomplete for patient in patients] == [False, True]


def test_what_travels_with_the_page_is_linked_and_the_rest_is_copied(tmp_path):
    rows = made_up([Made("a.jpg"), Made("b.png")])
    inside = write(tmp_path / "one" / "review.html", rows)
    assert file_of(inside, "a.jpg") == tmp_path / "one/photos/a.jpg"
    assert not pictures_folder(inside).exists()
    outside = write(tmp_path / "two" / "review.html", rows, tmp_path / "one/photos")
    copy = file_of(outside, "b.png")
    assert copy.parent == pictures_folder(outside)
    assert copy.read_bytes() == (tmp_path / "one/photos/b.png").read_bytes()
    assert list_folder(outside.parent).files == ["review.html"]  # no later job grades the copies
    assert str(tmp_path) not in outside.read_text(encoding="utf-8")


def test_what_a_browser_would_show_wrongly_is_converted_at_its_own_size(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    cv2.imwrite(folder / "ten_bits.png", np.full((800, 1200, 3), (161, 401, 802), np.uint16))
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", SIZE[::-1], (200, 100, 40)).save(folder / "turned.png", exif=exif)
    names = ["ten_bits.png", "turned.png", "plain.tif"]
    page = write(tmp_path / "review.html", made_up(list(map(Made, names))))
    for name in names:
        with Image.open(file_of(page, name)) as shown:
            assert (shown.format, shown.size) == ("JPEG", SIZE)
            assert shown.getpixel((9, 9)) == pytest.approx((200, 100, 40), abs=3)


def test_a_new_page_removes_only_its_own_stale_copies(tmp_path):
    page = write(tmp_path / "review.html", made_up([Made("a.tif"), Made("b.tif")]))
    (mine := pictures_folder(page) / "mine.jpg").write_text("mine")
    write(page, made_up([Made("a.tif")]))
    assert set(pictures_folder(page).iterdir()) == {mine, file_of(page, "a.tif")}
    page.write_text("edited")
    with pytest.raises(UserError, match="It is kept"):
        write(page, made_up([Made("b.tif")]))
    assert page.read_text() == "edited"


def test_only_the_most_urgent_have_a_copy_inside_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(worklist, "PREVIEWS", 1)
    made = [Made("a.jpg"), Made("b.jpg", answer=SEVERE), Made("c.jpg", answer="blurred")]
    found = photographs(write(tmp_path / "review.html", made_up(made)))
    assert [name for name, one in found.items() if one["preview"]] == ["b.jpg", "c.jpg"]


def test_two_branches_maps_are_added_where_they_lie():
    coarse, fine = np.zeros((2, 28, 28), np.float32), np.zeros((2, 112, 112), np.float32)
    coarse[0, :14, :14], fine[0, :56] = 1, 4
    strength = summed_maps([coarse, fine], np.zeros((2, 4))).strength
    assert strength[0, 14::28, 14::28].tolist() == [[255, 204], [0, 0]]
    assert not strength[1].any()
