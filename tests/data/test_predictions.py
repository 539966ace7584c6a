import dataclasses

import numpy as np
import pytest

from drjax.data.predictions import (
    NO_GRADE,
    Predictions,
    read_predictions,
    write_predictions,
)
from drjax.errors import UserError

SAMPLE = Predictions(
    image=np.array(["=1+1.jpg", "b.jpg", "c.jpg"]),
    status=np.array(["ok", "too_dark", "ok"]),
    grade=np.array([2, 0, 0]),
    referable=np.array([True, False, False]),
    p_referable=np.float32([0.7, 0.1, 0.25]),
    p_grade=np.float32([[0.1, 0.2, 0.7, 0, 0], [1, 0, 0, 0, 0], [0.5, 0.25, 0.25, 0, 0]]),
    label=np.array([3, 4, NO_GRADE]),
    patient=np.array(["01", "01", ""]),
)
WRITTEN = """\
image,status,grade,referable,p_referable,p_grade0,p_grade1,p_grade2,p_grade3,p_grade4,label,patient
'=1+1.jpg,ok,2,1,0.7,0.1,0.2,0.7,0.0,0.0,3,01
b.jpg,too_dark,,,,,,,,,4,01
c.jpg,ok,0,0,0.25,0.5,0.25,0.25,0.0,0.0,,
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "predictions.csv"


def test_a_refused_row_has_no_grade(path):
    write_predictions(path, SAMPLE)
    assert path.read_text() == WRITTEN


def test_an_empty_table_replaces_an_old_one(path):
    path.write_text(WRITTEN)
    write_predictions(path, SAMPLE.select(np.zeros(3, bool)))
    assert path.read_text().splitlines() == WRITTEN.splitlines()[:1]


def test_reading_gives_back_what_was_written(path):
    path.write_text(WRITTEN)
    found = read_predictions(path)
    assert found.image.tolist() == SAMPLE.image.tolist()
    assert found.grade.tolist() == [2, NO_GRADE, 0]
    assert found.referred.tolist() == [True, True, False]
    np.testing.assert_array_equal(found.p_referable, [0.7, np.nan, 0.25])
    write_predictions(path, found)
    assert path.read_text() == WRITTEN


def test_a_bare_table_refers_by_grade(path):
    path.write_text("label,grade,p_referable\n0,1,\n3,2,\n1,,\n")
    found = read_predictions(path)
    assert found.status.tolist() == ["ok", "ok", "no grade"]
    assert found.referred.tolist() == [False, True, True]
    assert found.p_referable is None and found.patient is None


def test_status_outranks_a_grade(path):
    path.write_text("grade,status\n1,OK\n1,\n0,blurred\n")
    assert read_predictions(path).grade.tolist() == [1, 1, NO_GRADE]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("grade,p_referable\n1,0.5\n2,87\n", "row 3, column 'p_referable': '87'"),
        ("grade,p_referable\n1,0.5\n2,\n", "row 3, column 'p_referable'"),
        ("grade,referable\n1,0\n2,\n", "row 3, column 'referable'"),
        ("grade,referable\n1,0.4\n", "row 2.*not yes or no"),
        ("image,grade\na,1\nb,1\na,2\n", "row 4.*'a' is also in row 2"),
    ],
)
def test_bad_rows_are_refused(path, content, message):
    path.write_text(content)
    with pytest.raises(UserError, match=message):
        read_predictions(path)


def test_patients_may_share_an_image_name(path):
    path.write_text("image,patient,grade\nleft,1,0\nleft,2,3\n")
    assert read_predictions(path).grade.tolist() == [0, 3]


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        Predictions(SAMPLE.image, SAMPLE.status, SAMPLE.grade[:2])


def test_the_notice_comes_last_and_displaces_no_column_of_the_user_s(path):
    own, ours = np.array(["call back"] * 3), np.array(["research"] * 3)
    write_predictions(path, dataclasses.replace(SAMPLE, other={"notice": own}, notice=ours))
    header, _, refused, _ = path.read_text().splitlines()
    assert header.endswith(",patient,given_notice,notice")
    assert refused.endswith(",01,call back,research")
