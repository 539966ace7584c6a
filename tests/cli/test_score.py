import json
import subprocess
import sys

import pytest

from drjax.cli.main import main

TABLE = """\
image,status,label,grade,p_referable
a,ok,0,0,0.1
b,ok,2,1,0.4
c,ok,4,4,0.9
d,ok,1,2,0.6
e,too dark,3,,
f,ok,,0,0.1
"""


@pytest.fixture
def score(tmp_path, capsys):
    def score(text, *flags, status=0):
        (tmp_path / "set.csv").write_text(text)
        assert main(["score", str(tmp_path / "set.csv"), *flags]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return score


def test_json_holds_the_promised_keys(score):
    result = json.loads(score(TABLE, "--json"))
    expected = {"accuracy": 0.5, "within_one": 1, "sensitivity": 0.5, "auc": 0.75}
    expected["qwk"] = 1 - 0.5 / (2 * 2.1875)  # mean squared miss over the two variances
    assert {name: result[name]["value"] for name in expected} == pytest.approx(expected)
    for name in [*expected, "linear_kappa", "specificity"]:
        assert result[name]["low"] <= result[name]["value"] <= result[name]["high"]
    assert result["n"] == 4


def test_another_process_prints_the_same_bytes_and_needs_no_jax(score, tmp_path):
    here = score(TABLE, "--json")
    code = "import sys; from drjax.cli.main import main; main(sys.argv[1:])"
    code += "; print('jax' in sys.modules)"
    command = [sys.executable, "-c", code, "score", tmp_path / "set.csv", "--json"]
    assert subprocess.check_output(command, text=True) == f"{here}False\n"


def test_the_table_says_what_was_left_out(score):
    printed = " ".join(score(TABLE).split())
    assert "Accuracy 0.500 (0.049 to 0.951)" in printed and "Missed referrals 1 of 2" in printed
    assert "1 row with no label" in printed
    assert "The patient of 4 images is unknown, so the intervals are widened" in printed
    assert (
        "1 refused image (too_dark: 1). With those counted as referred, sensitivity is 0.667"
        in printed
    )


def test_flags_name_unusual_columns(score):
    unusual = TABLE.replace("label,grade", "Arzt,Modell").replace(",", ";").replace(".", ",")
    flags = ["--label_column=arzt", "--grade_column=Modell"]
    assert score(unusual, "--json", *flags) == score(TABLE, "--json")


def test_the_gap_to_another_table(score, tmp_path):
    (tmp_path / "other.csv").write_text("label,grade\n0,0\n2,0\n3,0\n1,0\n")
    flag = f"--gap_to={tmp_path / 'other.csv'}"
    result = json.loads(score(TABLE, "--json", flag))
    assert (result["other"]["accuracy"]["value"], result["gap"]["accuracy"]["value"]) == (
        0.25,
        0.25,
    )
    assert "auc" not in result["gap"]
    assert score(TABLE, flag).split()[:7] == ["A:", "set.csv", "B:", "other.csv", "A", "-", "B"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,grade\na,1\n", "--label_column"),
        ("label,grade\n1,7\n", "row 2, column 'grade': '7' is not a grade"),
        ("label,grade,status\n2,2,done\n", "--status_column="),
        ("label,grade,status\n2,,missing\n", "nothing to score"),
    ],
)
def test_bad_tables_get_one_message(score, text, message):
    printed = score(text, status=1)
    assert message in printed and printed.count("\n") == 1


@pytest.mark.parametrize(
    "role",
    [
        "label",
        "referable_label",
        "grade",
        "referable",
        "p_referable",
        "status",
        "image",
        "patient",
        "eye",
        "visit",
        "site",
        "fallback_label",
        "against_grade",
    ],
)
def test_no_column_flag_is_ignored(score, role):
    message = score(TABLE, f"--{role}_column=absent", status=1)
    assert "'absent'" in message or f"--{role}_column" in message
