import numpy as np

from drjax.data.predictions import Predictions, TaskColumns
from drjax.data.roster import read_roster
from drjax.scoring.patient_table import patient_table

# The image, its status, and its answer and probability for oedema.
IMAGES = [
    ("A_left", "ok", 0, 0.1),
    ("A_right", "ok", 1, 0.9),
    ("B_left", "ok", 1, 0.8),
    ("B_right", "blurred", -1, np.nan),
    ("C_left", "ok", 0, 0.2),
    ("C_right", "blurred", -1, np.nan),
    ("D_left", "ok", 0, 0.3),
]


def test_oedema_in_either_eye_shows_and_a_refused_eye_clears_nobody(tmp_path):
    names, status, answer, probability = map(np.array, zip(*IMAGES, strict=True))
    lines = [f"{name},{name.replace('_', ',')}" for name in [*names, "E_left"]]
    (tmp_path / "who.csv").write_text("\n".join(["image,patient,eye", *lines]))
    graded = Predictions(
        names,
        status,
        grade=np.full(7, -1),  # a yes-or-no model
        referable=status != "ok",
        p_referable=np.where(status == "ok", 0.25, np.nan),
        tasks={"oedema": TaskColumns(answer, probability)},
    )
    patients = patient_table(read_roster(tmp_path / "who.csv", {}, names.tolist()), graded)
    columns = patients.columns
    assert columns["oedema"] == [1, 1, None, 0, None]
    np.testing.assert_array_equal(columns["p_oedema"], [0.9, 0.8, np.nan, 0.3, np.nan])
    assert columns["left_oedema"] == [0, 1, 0, 0, None]
    assert columns["right_oedema"] == [1, None, None, None, None]
    assert columns["referable"].tolist() == [False, True, True, False, True]
    assert columns["grade"] == [None] * 5
    assert patients.findings["oedema"].tolist() == [True, True, False, False, False]
