"""`evaluate`, `report` and `predict` on a programme's spreadsheet."""

import contextlib
import io
import itertools
import json
import shutil

import pytest
from browser import check_layout, opened
from eyes import MODEL, eye, read_rows, save

from drjax.cli.main import main
from drjax.files import read_json, write_json

PATIENTS = 22
GRADING = [f"--model={MODEL}", "--batch_size=4"]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Each patient's own `left.png` and `right.png`, with a yes or no for each."""
    folder = tmp_path_factory.mktemp("programme") / "clinic"
    rows = ["File,Patient ID,Laterality,Refer?,Camera,Status,Surname"]
    for n, side in itertools.product(range(PATIENTS), ("left", "right")):
        grade = 4 * (n % 2)
        dark = (n, side) in ((0, "left"), (2, "left"))
        save(folder / f"p{n}/{side}.png", eye(grade, n) * (not dark))
        answer = "Ungradable" if (n, side) in ((2, "left"), (4, "left")) else ["no", "yes"][n % 2]
        camera = "<b>Canon" if n else "Rarecam"
        rows.append(f"p{n}/{side},P{n},{side[0]},{answer},{camera},=seen,Secret{n}")
    save(folder / "stray.png", eye(0))
    (folder / "labels.csv").write_text("\n".join([*rows, rows[-1], "later,P99,l,,,,"]))
    second = ["image,referable", *(f"{row.split(',')[0]},1" for row in rows[1:]), "later,"]
    (folder.parent / "nurse.csv").write_text("\n".join(second))
    return folder


@pytest.fixture(scope="module")
def evaluated(clinic):
    folder = clinic.parent / "results"
    asked = ["--unit=patient", "--by=camera,status,surname", "--prevalence=5%"]
    asked.append(f"--against={clinic.parent / 'nurse.csv'}")
    with contextlib.redirect_stdout(io.StringIO()) as said:
        command = ["evaluate", str(clinic / "labels.csv"), *GRADING, f"--output={folder}", *asked]
        assert main(command) == 0
    return folder, read_json(folder / "metrics.json")["sets"]["clinic"], said.getvalue(), asked


def test_the_flow_adds_up_and_the_quality_check_is_judged(evaluated):
    _, metrics, said, _ = evaluated
    assert [stage["n"] for stage in metrics["flow"]] == [47, 45, 23, 20, 19]
    for stage, following in itertools.pairwise(metrics["flow"]):
        assert stage["n"] - sum(stage["less"].values()) == following["n"]
    assert [metrics["human_ungradable"][key] for key in ("n", "caught", "units")] == [2, 1, 2]
    assert metrics["qwk"] is None and metrics["against"]["all"]["n"] == 20
    assert "Caught by the quality check 1 of 2" in " ".join(said.split())
    assert max(map(len, said.splitlines()[:-1])) <= 100


def test_score_gives_the_same_metrics_from_the_saved_table(evaluated, capsys):
    folder, metrics, _, asked = evaluated
    table = folder / "predictions" / "clinic.csv"
    first = read_rows(table)[0]
    assert (first["status"], first["given_Status"], first["eye"]) == ("too_dark", "'=seen", "left")
    assert main(["score", str(table), "--json", *asked]) == 0
    scored = json.loads(capsys.readouterr().out)
    assert scored.pop("patient_source") == "the column 'patient'"
    assert metrics["patient_source"] == "the column 'Patient ID'"
    assert scored.pop("flow") == metrics["flow"][1:]
    # The table holds each probability in the fewest digits that single precision needs.
    assert scored.pop("calibration")["brier"] == pytest.approx(
        metrics["calibration"]["brier"], 1e-3
    )
    assert scored == {key: metrics[key] for key in scored}


def test_the_page_is_made_again_and_one_for_sharing_points_to_nobody(evaluated):
    folder = evaluated[0]
    page = (folder / "report.html").read_text()
    assert main(["report", str(folder)]) == main(["report", str(folder), "--shareable"]) == 0
    assert (folder / "report.html").read_text() == page
    shared = (folder / "report_shareable.html").read_text()
    for private in ("Secret", "Rarecam", "left.png"):
        assert private in page and private not in shared
    assert "&lt;b&gt;Canon" in shared and "Quadratic kappa" not in page
    with opened(folder / "report.html") as shown:
        check_layout(shown)
        sensitivity, specificity = shown.locator("#answer .headline").all_inner_texts()
        assert "on 11 referable patients" in sensitivity
        assert "on 9 others. Both count refusals as referrals" in specificity


def test_results_without_the_programmes_keys_still_make_a_page(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    assert "By patient" in (run / "report.html").read_text()
    metrics = read_json(run / "metrics.json")
    new = "unit unit_name graded graded_images own_threshold flow incomplete human_ungradable"
    for result in metrics["sets"].values():
        for key in (*new.split(), "calibration", "per_patient"):
            del result[key]
    write_json(run / "metrics.json", metrics)
    assert main(["report", str(run)]) == 0
    assert "For a screening programme" not in (run / "report.html").read_text()


def test_a_missing_column_is_named_before_any_grading(clinic, tmp_path, capsys):
    output = tmp_path / "results"
    assert main(
        ["evaluate", str(clinic / "labels.csv"), *GRADING, f"--output={output}", "--by=sex"]
    )
    assert "'sex', which is missing" in capsys.readouterr().err and not output.exists()


def test_a_model_of_grades_is_not_trained_on_yes_or_no(clinic, tmp_path, capsys):
    table = clinic / "labels.csv"
    assert main(["train", "--config=demo", f"--data={table}", f"--workdir={tmp_path / 'run'}"]) == 1
    assert "this model needs grades from 0 to 4" in capsys.readouterr().err


ROSTER = """\
image,patient,eye,visit
p0/left,A,OS,1
p0/right,A,OD,1
p1/left,A,OS,2
p4/left,=B,OS,1
p4/gone,=B,OS,1
p4/right,=B,OD,1
"""


@pytest.fixture
def predict(clinic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for patient in ("p0", "p1", "p4"):
        shutil.copytree(clinic / patient, tmp_path / "day" / patient)

    def predict(*flags, roster=ROSTER):
        (tmp_path / "who.csv").write_text(roster)
        return main(["predict", "day", *GRADING, "--output=out.csv", "--patients=who.csv", *flags])

    return predict


def test_predict_writes_a_row_for_each_visit(predict, tmp_path, capsys):
    assert predict("--patient_output=people.csv") == predict("--patient_output=people.csv") == 0
    shown = "patient", "visit", "referable", "left_status", "right_status", "images"
    rows = read_rows(tmp_path / "people.csv")
    assert [tuple(row[name] for name in shown) for row in rows] == [
        ("A", "1", "1", "too_dark", "ok", "2"),
        ("A", "2", "1", "ok", "not photographed", "1"),
        ("", "", "1", "", "", "1"),
        ("'=B", "1", "0", "ok", "ok", "3"),
    ]
    assert (rows[0]["grade"], rows[2]["worst_image"]) == ("", "p1/right.png")
    said = " ".join(capsys.readouterr().out.split())
    for words in (
        "referred: 3 of 4",
        "without a patient ID",
        "judged on that eye: 1",
        "as missing: 1",
    ):
        assert words in said


def test_a_refused_eye_does_not_hide_the_other_eyes_disease(predict, tmp_path):
    assert predict("--patient_output=people.csv", roster="image,patient\np0/left,A\np1/left,A") == 0
    row = read_rows(tmp_path / "people.csv")[0]
    assert (row["patient"], row["status"], row["grade"]) == ("A", "too_dark", "4")
    assert float(row["p_referable"]) > 0.5


@pytest.mark.parametrize(
    ("output", "roster", "message"),
    [
        (None, ROSTER, "--report or --patient_output"),
        ("who.csv", ROSTER, "both name"),
        ("out.csv", ROSTER, "both name"),
        ("people.xlsx", ROSTER, "people.csv"),
        ("day/p0/left.png", ROSTER, "a photograph"),
        ("people.csv", "image,eye\np0/left,L\n", "no patient column"),
        ("people.csv", "image,patient\nleft,A\n", "fits 'p0/left.png' and 'p1/left.png'"),
        ("people.csv", "image,patient\nother,A\n", "does not match any of the photographs"),
        ("people.csv", ROSTER + "p0/left,C,OS,1\n", "patient, eye or visit in row 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_predict_refuses_before_it_writes(predict, tmp_path, capsys, output, roster, message):
    assert predict(*[f"--patient_output={output}"] * bool(output), roster=roster) == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"day", "who.csv"}
    assert (tmp_path / "who.csv").read_text() == roster
