import dataclasses

import numpy as np
import pytest

from drjax.data.predictions import (
    Predictions,
    TaskColumns,
    of_examples,
    read_predictions,
    with_examples,
    write_predictions,
)
from drjax.data.sets.opening import generated_set, open_set
from drjax.errors import UserError

ANSWERED = Predictions(
    image=np.array(["0.jpg", "1.jpg", "2.jpg"]),
    status=np.array(["ok", "blurred", "ok"]),
    grade=np.array([2, -1, 0]),
    tasks={"oedema": TaskColumns(np.array([1, 0, 0]), np.array([0.75, 0.5, 0.25]))},
)


@pytest.fixture
def open_rows(tmp_path):
    def open_rows(header, cells, **options):
        (tmp_path / "0.jpg").touch()
        rows = [f"{number}.jpg,2,{cell}" for number, cell in enumerate(cells)]
        (tmp_path / "clinic.csv").write_text("\n".join([f"image,label,{header}", *rows]))
        return open_set(str(tmp_path / "clinic.csv"), tmp_path, **options).examples

    return open_rows


def labels(examples, task="oedema"):
    return [example.task_labels.get(task) for example in examples]


@pytest.mark.parametrize("header", ["DME", "Macular oedema", "edema", "adjudicated_dme", "CSME"])
def test_oedema_is_read_unasked(open_rows, header):
    assert labels(open_rows(header, ["yes", "0", "", "NA", "Present"])) == [1, 0, None, None, 1]


def test_only_the_highest_risk_is_oedema(open_rows):
    assert labels(open_rows("Risk of macular edema ", "012")) == [0, 0, 1]


def test_a_task_takes_its_own_column_or_a_named_one(open_rows):
    found = open_rows(
        "glaucoma,AMD stage",
        ["no,2.0", "y,"],
        tasks={"glaucoma": "", "amd": "amd stage", "scar": ""},
    )
    assert [dict(e.task_labels) for e in found] == [{"glaucoma": 0, "amd": 2}, {"glaucoma": 1}]
    assert labels(open_rows("DME,Makula", ["0,1"], columns={"oedema": "Makula"})) == [1]
    assert labels(open_rows("DME", "1", columns={"oedema": ""})) == [None]
    with pytest.raises(UserError, match="no column 'Makula'"):
        open_rows("DME", "1", columns={"oedema": "Makula"})


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("DME", ["1", "maybe", "-1"], r"row 3, column 'DME': 'maybe' .* row 4 \('-1'\)"),
        ("DME,CSME", ["1,0"], "could each be the oedema column"),
    ],
)
def test_an_unclear_column_is_refused_only_if_the_task_is_asked(open_rows, header, cells, message):
    assert set(labels(open_rows(header, cells))) == {None}
    with pytest.raises(UserError, match=message):
        open_rows(header, cells, tasks={"oedema": ""})


def test_a_table_may_hold_the_labels_of_a_further_task_alone(tmp_path):
    (path := tmp_path / "oct.csv").write_text("image,label,DME\na.jpg,,yes\n")
    found = open_set(str(path), tmp_path, tasks={"oedema": ""})
    assert (found.examples, labels(found.unreferenced)) == ((), [1])
    with pytest.raises(UserError, match="No row of oct has a grade"):
        open_set(str(path), tmp_path)


def test_a_model_s_answer_is_no_label(open_rows):
    assert labels(open_rows("oedema,p_oedema", ["1,0.9"])) == [None]
    assert labels(open_rows("oedema,p_oedema,oedema_label", ["1,0.9,0"])) == [0]


def test_a_site_is_a_column_or_else_the_set(open_rows):
    assert [e.site_name for e in open_rows("Site", ["north", "", "?"])] == [
        "north",
        *["clinic"] * 2,
    ]
    spellings = ["north.", "North", "NORTH ", "North"]
    assert {e.site for e in open_rows("site", spellings)} == {"North"}
    assert open_rows("Ort", ["Ulm"], columns={"site": "Ort"})[0].site == "Ulm"


def test_tasks_and_sites_are_written_read_and_selected(open_rows, tmp_path):
    examples = open_rows("site,oedema", ["a,0", "a,1", "b,"])
    write_predictions(path := tmp_path / "p.csv", with_examples(ANSWERED, examples))
    assert path.read_text().splitlines() == [
        "image,status,grade,referable,oedema,p_oedema,oedema_label,label,site,given_oedema",
        "0.jpg,ok,2,1,1,0.75,0,2,a,0",
        "1.jpg,blurred,,,,,1,2,a,1",
        "2.jpg,ok,0,0,0,0.25,,2,b,",
    ]
    found = read_predictions(path).select(np.array([2, 1]))
    np.testing.assert_array_equal(found.tasks["oedema"], [[0, -1], [0.25, np.nan], [-1, 1]])
    assert (found.text("site"), list(found.tasks)) == (["b", "a"], ["oedema"])


def test_a_user_s_columns_never_come_back_as_a_task(open_rows, tmp_path):
    rows = of_examples(open_rows("dme,dme_label", ["1,0"]))
    write_predictions(
        path := tmp_path / "p.csv", dataclasses.replace(rows, status=np.array(["ok"]))
    )
    assert read_predictions(path).tasks == {}
    path.write_text("grade,camera,camera_label\n2,Canon,new\n")
    assert list(read_predictions(path).other) == ["camera", "camera_label"]


def test_generated_eyes_have_oedema_only_with_exudates():
    examples = generated_set("synthetic", 40, 48, 0).examples
    assert {e.task_labels["oedema"] for e in examples if e.label < 2} == {0}
    assert {e.task_labels["oedema"] for e in examples if e.label >= 2} == {0, 1}
    assert of_examples(examples).other == {}
