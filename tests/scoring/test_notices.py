import numpy as np
import pytest

from drjax.data.predictions import Predictions, TaskColumns
from drjax.data.roster import read_roster
from drjax.grades import NOTICE
from drjax.scoring.notices import with_notices
from drjax.scoring.patient_table import patient_table


def rows_of(*rows):
    """From each image's name, status, grade, referral and oedema."""
    image, status, grade, referable, oedema = map(np.array, zip(*rows, strict=True))
    tasks = {"oedema": TaskColumns(oedema, oedema * 0.9)}
    return Predictions(image, status, grade, referable == 1, referable * 0.3, tasks=tasks)


def flags_in(notice):
    assert notice.startswith(NOTICE)
    return [word for word in ("Referred despite", "NOT REFERRED", "OEDEMA") if word in notice]


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        (("ok", 0, 0, 0), []),
        (("ok", 2, 1, 1), []),
        (("ok", 1, 1, 0), ["Referred despite"]),
        (("ok", 2, 0, 0), ["NOT REFERRED"]),
        (("ok", 0, 0, 1), ["OEDEMA"]),
        (("ok", 3, 0, 1), ["NOT REFERRED", "OEDEMA"]),
        (("ok", -1, 1, 0), []),  # a yes-or-no model
        (("blurred", -1, 1, -1), []),  # its status says why
    ],
)
def test_a_row_says_what_its_grade_or_its_referral_alone_would_hide(row, flags):
    (notice,) = with_notices(rows_of(("a", *row))).notice
    assert flags_in(notice) == flags


def test_a_patient_s_notice_is_about_the_patient_and_not_about_one_eye(tmp_path):
    graded = rows_of(
        *(("A_left", "ok", 1, 1, 0), ("A_right", "ok", 0, 0, 0)),
        *(("B_left", "ok", 1, 1, 0), ("B_right", "ok", 2, 1, 0)),
        *(("C_left", "ok", 1, 0, 0), ("C_right", "ok", 0, 0, 1)),
        *(("D_left", "ok", 0, 0, 0), ("D_right", "blurred", -1, 1, -1)),
    )
    names = graded.image.tolist()
    lines = [f"{name},{name.replace('_', ',')}" for name in names]
    (tmp_path / "who.csv").write_text("\n".join(["image,patient,eye", *lines]))
    notices = patient_table(read_roster(tmp_path / "who.csv", {}, names), graded).columns["notice"]
    assert list(map(flags_in, notices)) == [["Referred despite"], [], ["OEDEMA"], []]
