import pytest

from drjax.report.decision_text import calibration_notes, disagreement


@pytest.mark.parametrize(
    ("grade", "referable", "said"),
    [
        (1, True, "Referred although"),
        (2, False, "Not referred although"),
        (2, True, ""),
        (-1, True, ""),
    ],
)
def test_a_referral_that_differs_from_the_grade_says_why(grade, referable, said):
    assert disagreement(grade, referable, 0.3, 0.2).split(" its grade")[0] == said


def test_a_target_that_was_not_proved_is_said():
    how = {
        "change": "unchanged",
        "threshold": 0.5,
        "target": {"figure": "sensitivity", "value": 0.9},
    }
    assert "NOT PROVED" not in calibration_notes({"calibrated": how})[0]
    (note,) = calibration_notes({"calibrated": how | {"target_proved": False, "shortfall": "Why."}})
    assert note.endswith("NOT PROVED: the calibration could not show a sensitivity of 90.0%. Why.")
