"""Tables and flags that could be misread. Every photograph is in place, so a job could run."""

from pathlib import Path

import pytest
from eyes import MODEL, eye, read_rows, save

from drjax.cli.main import main


def run(command, *arguments):
    return main([command, *arguments, f"--model={MODEL}", "--batch_size=4"])


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_evaluate_does_not_score_a_model_against_its_own_corrected_table(capsys):
    for grade in range(4):
        save(Path(f"clinic/{grade}.png"), eye(grade))
    assert run("predict", "clinic") == 0
    header, *rows = Path("grades.csv").read_text().splitlines()
    corrected = (f"{row},{grade}" for row, grade in zip(rows, "4320", strict=True))
    Path("grades.csv").write_text("\n".join([f"{header},Corrected grade", *corrected]))
    evaluate = "evaluate", "grades.csv", "--images=clinic", "--output=results"
    assert run(*evaluate) == 1
    assert "Corrected grade" in capsys.readouterr().err
    assert not Path("results").exists()


def test_evaluate_and_predict_take_an_id_with_leading_zeros_for_the_same_file():
    save(Path("clinic/007.png"), eye(4))
    save(Path("clinic/7.png"), eye(0))
    Path("who.csv").write_text("image,label,patient\n007,4,ill\n7,0,well\n")
    assert run("evaluate", "who.csv", "--images=clinic", "--output=results") == 0
    assert run("predict", "clinic", "--patients=who.csv", "--patient_output=people.csv") == 0
    for table in ("results/predictions/who.csv", "people.csv"):
        referred = {row["patient"]: row["referable"] for row in read_rows(Path(table))}
        assert referred == {"ill": "1", "well": "0"}


def test_a_column_flag_beside_a_known_set_is_refused(capsys):
    save(Path("data/aptos2019/train_images/a.png"), eye(0))
    Path("data/aptos2019/train.csv").write_text("id_code,diagnosis,mine\na,0,4\n")
    assert main(["audit", "aptos2019"]) == 0
    assert main(["audit", "aptos2019", "--label_column=mine"]) == 1
    assert "--label_column" in capsys.readouterr().err
