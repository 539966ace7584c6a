"""Patients from DICOM tags. Their names and birth dates must reach nothing."""

import logging
import re
import warnings

import numpy as np
import pydicom
import pytest

from drjax.cli.main import main
from drjax.data.predictions import Predictions
from drjax.data.roster import find_roster
from drjax.data.sets.opening import open_set
from drjax.scoring.patient_table import patient_table

PRIVATE = ("zebulon", "quixote", "19610203", "1961-02-03", "030261", "610203")


def write(path, patient, side="L", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.SpecificCharacterSet = "ISO_IR 192"
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    noise = np.random.default_rng(list(path.name.encode())).integers(0, 30, (256, 256, 1))
    pixels = (x**2 + y**2 < 0.9)[..., None] * (noise + np.array([170, 80, 40]))
    dataset.set_pixel_data(pixels.astype(np.uint8), "RGB", 8)
    usual = {"PatientName": "Quixote^Zébulon", "PatientBirthDate": "19610203"}
    usual |= {"StudyDate": "20240131", "Manufacturer": "Acme", "ManufacturerModelName": "NW400"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with pydicom.config.disable_value_validation():
        dataset.update(usual | {"PatientID": patient, "ImageLaterality": side} | tags)
        dataset.save_as(path, enforce_file_format=True)
    return path


def roster_of(*files):
    return find_roster([file.name for file in files], files)


def test_a_roster_needs_no_sheet(tmp_path):
    (tmp_path / "torn.dcm").write_bytes(b"\0" * 128 + b"DICM\2")
    rows = roster_of(
        write(tmp_path / "a.dcm", "H17"),
        write(tmp_path / "IM2", "H17", "", Laterality="R", StudyDate="", ContentDate="20240201"),
        tmp_path / "torn.dcm",
        tmp_path / "c.jpg",
    ).rows
    assert rows.text("patient") == ["H17", "H17", "", ""]
    assert rows.text("eye") == ["left", "right", "", ""]
    assert rows.text("visit") == ["2024-01-31", "2024-02-01", "", ""]
    assert rows.other["camera"].tolist() == ["Acme NW400", "Acme NW400", "", ""]
    mixed = roster_of(tmp_path / "a.dcm", tmp_path / "7_left.jpg").rows
    assert mixed.text("patient") == ["H17", "7"]
    assert mixed.patient_source == "the DICOM tags and the file names"


@pytest.mark.parametrize(
    "patient", ["QUIXOTE1", "zebulon_7", "0302611234", "610203-1234", "1961-02-03", "Don Q"]
)
def test_an_id_that_gives_the_person_away_is_withheld(tmp_path, patient):
    anonymous = {"PatientName": "", "PatientBirthDate": ""}
    files = write(tmp_path / "a", patient, **anonymous), write(tmp_path / "b", patient)
    first, second, other = roster_of(*files, write(tmp_path / "c", "Quixote2")).rows.text("patient")
    assert first == second != other
    assert re.fullmatch("withheld [0-9a-f]{12}", first)


def test_the_table_of_patients_comes_from_the_tags(tmp_path):
    files = [write(tmp_path / "a", "H1"), write(tmp_path / "b", "H2", Manufacturer="")]
    roster = roster_of(*files, write(tmp_path / "c", "H1", "R"))
    grades = np.array([0, 1, 3])
    graded = Predictions(roster.rows.image, np.full(3, "ok"), grades, p_referable=grades / 4)
    columns = patient_table(roster, graded).columns
    assert columns["patient"] == ["H1", "H2"]
    assert (columns["left_grade"], columns["right_grade"]) == ([0, 1], [3, None])
    assert columns["camera"].tolist() == ["Acme NW400", "NW400"]


def test_an_id_that_is_nobody_s_or_several_people_s_names_no_patient(tmp_path):
    other = {"PatientName": "Panza^Sancho", "PatientBirthDate": "19700101"}
    files = [write(tmp_path / f"{n}", who) for n, who in enumerate(["ANONYMOUS", "000", "1", "2"])]
    files += [write(tmp_path / "x", "1", **other), write(tmp_path / "y", "2", PatientName="Q^Z")]
    assert roster_of(*files).rows.text("patient") == ["", "", "", "2", "", "2"]


def test_tags_serve_a_set_only_where_its_table_is_silent(tmp_path):
    write(tmp_path / "0/a.dcm", "H1")
    write(tmp_path / "2/b.dcm", "H1", "R")

    def read(text, **columns):
        (tmp_path / "t.csv").write_text(text)
        found = open_set(str(tmp_path / "t.csv" if text else tmp_path), tmp_path, columns=columns)
        last = found.examples[-1]
        return last.patient, last.eye, dict(last.other).get("camera"), found.patient_source

    tagged = ("H1", "right", "Acme NW400", "the DICOM tags")
    assert read("") == read("image,label\na,0\nb,2\n") == tagged
    assert read("image,label,eye,camera\nb,2,L,own\n") == ("H1", "left", "own", "the DICOM tags")
    assert read("image,label,patient\nb,2,p\n") == ("p", "", None, "the column 'patient'")
    assert read("image,label\nb,2\n", patient="") == ("", "", None, "")


def test_no_name_or_birth_date_reaches_an_output_a_message_or_a_cache(
    tmp_path, monkeypatch, capsys, caplog
):
    monkeypatch.setenv("DRJAX_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.WARNING)
    odd = {"PatientBirthDate": "1961-02-03", "StudyDate": "19610203", "Manufacturer": "Quixote"}
    files = [
        write(tmp_path / "set/train/0/a.dcm", "Quixote19610203"),
        write(tmp_path / "set/test/2/b.dcm", "Quixote19610203", **odd),
        write(tmp_path / "set/test/2/c.dcm", "H2", PatientName="Quixote^" + "Zebulon" * 20),
    ]
    files[2].write_bytes(files[2].read_bytes()[:-5000])
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert main(["audit", str(tmp_path / "set"), "--json"]) == 0
        held = open_set(str(tmp_path / "set"), tmp_path), roster_of(*files)
    cached = [file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    printed = "".join(capsys.readouterr())
    said = f"{printed} {caplog.text} {[str(w.message) for w in caught]} {held!r}".encode()
    assert cached
    assert "withheld " in printed
    assert not [
        word for word in PRIVATE for text in (said, *cached) if word.encode() in text.lower()
    ]
