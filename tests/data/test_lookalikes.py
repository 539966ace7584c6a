"""Columns that parse as grades or statuses, and mean something else."""

import pytest

from drjax.data.predictions import read_predictions
from drjax.data.sets.opening import open_set
from drjax.errors import UserError

MODEL = "image,status,grade,referable,p_referable"
GRADED = [f"{n}.jpg,ok,{g},{int(g >= 2)},0.5" for n, g in enumerate([0, 0, 2, 3, 0, 1])]


@pytest.fixture
def write(tmp_path):
    def write(header, rows):
        for image in ("0.jpg", "1.jpg"):
            (tmp_path / image).touch()
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "t.csv"

    return write


@pytest.fixture(params=["evaluate", "score"])
def truth(request):
    """The labels and the yes or no that either command would take as the truth."""

    def truth(path, **columns):
        if request.param == "score":
            found = read_predictions(path, columns, need_labels=True)
            found = found.select(found.referenced)
            return found.labels.tolist(), found.diseased.tolist()
        examples = open_set(str(path), path.parent, columns=columns).examples
        return [e.label for e in examples], [e.diseased for e in examples]

    return truth


def beside_model(cells):
    return [f"{row},{cell}" for row, cell in zip(GRADED, cells, strict=True)]


def test_a_model_s_grades_are_never_the_truth(write, truth):
    path = write(f"{MODEL},Notes,Corrected grade", beside_model(f",{g}" for g in "042301"))
    with pytest.raises(UserError, match=r"a model's grades.*`label_column='Corrected grade'`"):
        truth(path)
    assert truth(path, label="Corrected grade")[0] == [0, 4, 2, 3, 0, 1]
    with pytest.raises(UserError, match="label_column"):
        truth(path, label="")  # nor are its referrals
    assert truth(write(f"{MODEL},label", beside_model("042301")))[0] == [0, 4, 2, 3, 0, 1]


@pytest.mark.parametrize("header", ["Corrected grade", "final_DR", "Ophthalmologist", "Correction"])
def test_a_grade_beside_a_better_one_is_refused(write, header):
    path = write(f"image,grade,{header}", ["0.jpg,0,3", "1.jpg,2,2"])
    with pytest.raises(UserError, match=f"'grade' and '{header}' could each hold the true"):
        open_set(str(path), path.parent)
    assert open_set(str(path), path.parent, columns={"label": header}).examples[0].label == 3


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Reviewed", "10"), ("Doctor", "AB"), ("final_grade", "02"), ("age", "34")],
)
def test_other_columns_of_small_numbers_are_no_rivals(write, header, cells):
    path = write(f"image,grade,{header}", [f"0.jpg,0,{cells[0]}", f"1.jpg,2,{cells[1]}"])
    assert len(open_set(str(path), path.parent).examples) == 2


@pytest.mark.parametrize("header", ["Corrected grade", "label"])
def test_blanks_among_corrections_may_mean_agreement(write, truth, header):
    path = write(f"{MODEL},{header}", beside_model(["", "4", "", "", "", "0"]))
    with pytest.raises(UserError, match=r"may mean agreement.*`fallback_label_column=grade`"):
        truth(path, label=header)
    assert truth(path, label=header, fallback_label="grade")[0] == [0, 4, 2, 3, 0, 0]
    assert truth(path, label=header, fallback_label="")[0] == [4, 0]
    with pytest.raises(UserError, match="no column 'grde'"):
        truth(path, label=header, fallback_label="grde")


def test_blanks_among_corrected_referrals_may_mean_agreement(write, truth):
    path = write(f"{MODEL},Override", beside_model(["", "yes", "no", "", "", ""]))
    with pytest.raises(UserError, match="`fallback_label_column=referable`"):
        truth(path, referable_label="Override")
    found = truth(path, referable_label="Override", fallback_label="referable")
    assert found[1] == [False, True, False, True, False, False]


def test_a_partly_labelled_table_is_no_column_of_corrections(write, truth):
    assert truth(write(f"{MODEL},label", beside_model(["0", "", "2", "", "", ""])))[0] == [0, 2]


@pytest.mark.parametrize("header", ["DR", "label", "diagnosis", "target"])
def test_labels_of_0_and_1_are_not_taken_for_grades(write, truth, header):
    path = write(f"{MODEL},{header}", beside_model("001101"))
    with pytest.raises(UserError, match=f"only 0 and 1.*`referable_label_column={header}`"):
        truth(path)
    assert truth(path, referable_label=header) == ([-1] * 6, [c == "1" for c in "001101"])


def test_a_table_of_several_diseases(write):
    path = write("ID,any_disease,DR,AMD", ["0,1,1,0", "1,1,0,1", "2,0,0,0"])
    with pytest.raises(UserError, match="`referable_label_column=DR`"):
        open_set(str(path), path.parent)
    found = open_set(str(path), path.parent, columns={"referable_label": "any_disease"})
    assert [example.diseased for example in found.examples] == [True, True, False]


def test_grades_of_0_and_1_can_be_stated(write, truth):
    assert truth(write(f"{MODEL},label", beside_model("001101")), label="label")[0][2] == 1
    assert truth(write(f"{MODEL},label", beside_model(["Mild", "No DR"] * 3)))[0][0] == 1
    with pytest.raises(UserError, match="only 0 and 1"):  # a name alone does not say so
        truth(write(f"{MODEL},sick", beside_model("001101")), label="sick")


@pytest.mark.parametrize("header", ["prediction", "grade", "y_pred"])
def test_predictions_of_0_and_1_are_not_taken_for_grades(write, header):
    path = write(f"label,{header}", ["0,0", "1,0", "2,1", "3,1", "4,1"])
    with pytest.raises(UserError, match=f"`referable_column={header}`"):
        read_predictions(path, need_labels=True)
    found = read_predictions(path, {"referable": header}, need_labels=True)
    assert found.referred.tolist() == found.diseased.tolist() == [False, False, True, True, True]


def test_a_model_that_found_nothing_above_mild_is_read(write):
    path = write("label,grade,referable", ["0,0,0", "1,1,0", "2,1,0", "3,1,0", "4,1,0"])
    assert read_predictions(path, need_labels=True).grade.tolist() == [0, 1, 1, 1, 1]


def test_a_clinic_s_own_status_drops_no_row(write):
    path = write("grade,Status", ["2,reviewed", "0,", "3,Final", ",blurry", "0,Missing"])
    with pytest.raises(UserError, match=r"row 2, column 'Status'.*`status_column=`.* row 4 "):
        read_predictions(path)
    assert read_predictions(path, {"status": ""}).grade.tolist() == [2, 0, 3, -1, 0]
    named = read_predictions(path, {"status": "Status"})
    assert named.status.tolist() == ["reviewed", "ok", "Final", "blurry", "missing"]
