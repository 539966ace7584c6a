"""`--threshold`, in each command that takes it."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score

from drjax.cli.main import main
from drjax.data.predictions import read_predictions
from drjax.errors import UserError
from drjax.scoring.operating_points import at_threshold

ROWS = [(0, 0, 0.1), (0, 1, 0.35), (1, 1, 0.2), (2, 1, 0.3), (3, 1, 0.29), (4, 3, 0.9), (0, 2, 0.6)]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{n}.jpg,{label},{grade},{p}" for n, (label, grade, p) in enumerate(ROWS)]
    Path("a.csv").write_text("\n".join(["image,label,grade,p_referable", *rows]))
    Path("bare.csv").write_text("\n".join(["image,label,grade,other", *rows]))


def score(capsys, *flags):
    assert main(["score", "a.csv", "--json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("threshold", [0.3, 0.7])
def test_score_refers_from_the_threshold_up_and_changes_no_grade(capsys, threshold):
    label, _, risk = np.array(ROWS).T
    own, moved = score(capsys), score(capsys, f"--threshold={threshold}")
    for metric, positive in (("sensitivity", True), ("specificity", False)):
        expected = recall_score(label >= 2, risk >= threshold, pos_label=positive)
        assert moved[metric]["value"] == pytest.approx(expected)
    assert (moved["threshold"], moved["qwk"], moved["auc"]) == (threshold, own["qwk"], own["auc"])
    assert "threshold" not in own
    assert main(["score", "a.csv", f"--threshold={threshold}"]) == 0
    assert f"from p_referable {threshold} up" in " ".join(capsys.readouterr().out.split())


def test_it_moves_the_other_sets_referrals_but_not_a_second_graders(capsys):
    moved = score(capsys, "--threshold=0.25", "--gap_to=a.csv", "--against=bare.csv")
    assert moved["other"]["referral"] == moved["referral"]
    assert moved["gap"]["sensitivity"]["value"] == 0
    assert moved["against"]["all"]["found_only_by"] == {"first": 2, "second": 0}


def test_a_threshold_that_a_model_chose_refers_the_image_that_it_came_from():
    assert at_threshold(read_predictions("a.csv"), float(np.float32(0.3))).referred[3]


@pytest.mark.parametrize("tables_", [["bare.csv"], ["a.csv", "--gap_to=bare.csv"]])
def test_a_table_without_probabilities_is_refused(capsys, tables_):
    assert main(["score", *tables_, "--threshold=0.3"]) != 0
    assert "--threshold needs each image's probability" in capsys.readouterr().err


@pytest.mark.parametrize("threshold", [0, 1, 30, float("nan"), "0.3", True])
def test_what_is_no_probability_is_refused(threshold):
    with pytest.raises(UserError, match="between 0 and 1"):
        at_threshold(read_predictions("a.csv"), threshold)
