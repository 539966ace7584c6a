import contextlib
import io
import json
import signal

import numpy as np
import pytest
from eyes import MODEL, eye, read_rows, save
from PIL import Image
from sklearn.metrics import cohen_kappa_score

from drjax import load_model
from drjax.cli.main import main
from drjax.inference.model import Model

# The fixture model trained on the first photograph and was tuned on the second.
TRAINED, TUNED = sorted((MODEL / "photographs").glob("seen_*"))


def evaluate(data, output, *flags):
    return main(
        ["evaluate", str(data), f"--model={MODEL}", "--batch_size=4", f"--output={output}", *flags]
    )


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "clinic"
    for n in range(10):
        save(folder / f"{n}.png", eye(n % 5, n))
    save(folder / "black.png", 0 * eye(0))
    (folder / "loop").symlink_to("loop")
    (folder / "broken.png").write_bytes(b"no photograph")
    Image.open(TRAINED).resize((200, 200)).save(folder / "copy.jpg", quality=95)
    (folder / "tuned.png").write_bytes(TUNED.read_bytes())
    rows = ["gone,4,", "broken,3,", "copy,0,p0", "tuned,0,p5", "black,0,", "blank,,"]
    rows += [f"{n},{(n + (n == 1)) % 5},p{n}" for n in range(10)]
    (folder / "labels.csv").write_text("\n".join(["image,label,patient", *rows]))
    return folder


@pytest.fixture(scope="module")
def evaluated(clinic):
    with contextlib.redirect_stdout(io.StringIO()) as said:
        assert evaluate(clinic / "labels.csv", clinic.parent / "results") == 0
    folder = clinic.parent / "results"
    figures = json.loads((folder / "metrics.json").read_text())["sets"]["clinic"]
    return folder, figures, " ".join(said.getvalue().split())


def test_each_row_is_graded_as_predict_grades_it_or_has_a_status(clinic, evaluated):
    folder, figures, _ = evaluated
    rows = read_rows(folder / "predictions" / "clinic.csv")
    predicted = load_model(MODEL, batch_size=4).predict([clinic / row["image"] for row in rows])
    assert [row["status"] for row in rows] == predicted.status.tolist()
    risks = [float(row["p_referable"] or "nan") for row in rows]
    np.testing.assert_allclose(risks, predicted.p_referable, atol=1e-6)
    assert figures["refused"]["reasons"] == {"missing": 1, "too_dark": 1, "unreadable": 1}
    assert figures["left_out"]["rows without a grade"] == 1
    assert len(rows) == len(read_rows(folder / "splits.csv")) == 15


def test_seen_images_and_their_patients_are_counted_and_scored_apart(evaluated):
    folder, figures, said = evaluated
    rows = [row for row in read_rows(folder / "predictions" / "clinic.csv") if row["grade"]]
    unseen = [
        row for row in rows if row["image"] not in ("copy.jpg", "tuned.png", "0.png", "5.png")
    ]
    for scores, kept in ((figures, rows), (figures["leak_free"], unseen)):
        labels, grades = ([int(row[column]) for row in kept] for column in ("label", "grade"))
        kappa = cohen_kappa_score(labels, grades, labels=range(5), weights="quadratic")
        assert (scores["n"], scores["qwk"]["value"]) == (len(kept), pytest.approx(kappa))
    assert figures["seen"] == {"trained_on": 1, "tuned_on": 1}
    assert (figures["role"], figures["patient_leak"]) == ("tuning", "found")
    assert "'patient'" in figures["patient_source"]
    assert figures["leaks"]["same patient in validation"] == 1
    assert "cannot tell whether these patients" in (folder / "report.html").read_text()
    for words in (
        "trained on 1 and was validated or calibrated on 1",
        "without leaks",
        "not a diagnosis",
        "SYNTHETIC",
    ):
        assert words in said


def test_the_folder_is_like_a_runs_and_is_never_overwritten(clinic, evaluated, capsys):
    folder = evaluated[0]
    record = json.loads((folder / "config.json").read_text())
    assert {"format", "name", "seed", "data_fingerprint", "versions", "model"} <= record.keys()
    assert "config" not in record
    assert "the model trained on it: 1" in (folder / "report.html").read_text()

    for taken in (folder, clinic):
        assert evaluate(clinic / "labels.csv", taken) == 1
        assert "is not empty" in capsys.readouterr().err
    assert main(["train", "--config=demo", f"--workdir={folder}"]) == 1
    assert "holds an evaluation" in capsys.readouterr().err


def test_a_threshold_gives_what_scoring_at_it_gives_and_is_recorded(
    clinic, evaluated, tmp_path, capsys
):
    folder, own, _ = evaluated
    assert evaluate(clinic / "labels.csv", tmp_path / "moved", "--threshold=0.995") == 0
    assert "from p_referable 0.995 up" in " ".join(capsys.readouterr().out.split())
    metrics = json.loads((tmp_path / "moved" / "metrics.json").read_text())
    assert (
        main(["score", str(folder / "predictions/clinic.csv"), "--threshold=0.995", "--json"]) == 0
    )
    scored, moved = json.loads(capsys.readouterr().out), metrics["sets"]["clinic"]
    assert moved["referral"] == scored["referral"] != own["referral"]
    assert (metrics["threshold"], moved["confusion"]) == (0.995, own["confusion"])
    page = (tmp_path / "moved" / "report.html").read_text(encoding="utf-8")
    first = page.partition("Choosing a threshold")[0]
    assert first.count("image/jpeg") == moved["referral"]["false_negative"] > 0
    assert "an evaluation made on <time>20" in first
    assert "In use: 0.995<" in page


def test_a_set_with_nothing_to_grade_leaves_no_file(tmp_path, capsys):
    save(tmp_path / "set/0/black.png", 0 * eye(0))
    assert evaluate(tmp_path / "set", tmp_path / "results") == 1
    assert "too_dark" in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("unit", ["image", "patient"])
@pytest.mark.parametrize("lost", ["gone", "empty"])
def test_a_set_that_has_lost_the_files_of_one_label_is_refused(
    clinic, tmp_path, capsys, unit, lost
):
    rows = [f"{clinic / f'{n}.png'},{n % 3},p{n}" for n in range(10)]
    for n in range(3):
        rows.append(f"{n}.png,3,severe{n}")
        if lost == "empty":
            (tmp_path / f"{n}.png").touch()
    (tmp_path / "labels.csv").write_text("\n".join(["image,label,patient", *rows]))
    assert evaluate(tmp_path / "labels.csv", tmp_path / "results", f"--unit={unit}") == 1
    assert "3 are missing or cannot be read" in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "results").exists()


@pytest.mark.skipif(
    not hasattr(signal, "SIGHUP") or signal.getsignal(signal.SIGHUP) is signal.SIG_IGN,
    reason="Windows has no SIGHUP, and nohup ignores it",
)
def test_an_evaluation_that_is_hung_up_leaves_its_folder_free(clinic, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Model, "infer_crops", lambda *_: signal.raise_signal(signal.SIGHUP))
        assert evaluate(clinic / "labels.csv", tmp_path) == 130
    assert not list(tmp_path.iterdir())


def test_the_models_own_grades_are_never_taken_for_the_truth(clinic, tmp_path, capsys):
    table = tmp_path / "grades.csv"
    photographs = [str(clinic / f"{n}.png") for n in range(4)]
    assert main(["predict", *photographs, f"--model={MODEL}", f"--output={table}"]) == 0
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},Corrected grade", *(f"{row},2" for row in rows)]))
    assert evaluate(table, tmp_path / "results") == 1
    assert "Corrected grade" in capsys.readouterr().err


def test_each_site_gets_its_role_and_unknown_patients_are_not_called_clean(clinic, tmp_path):
    site = load_model(MODEL).saved.origin["sites"][0]
    rows = [f"{n}.png,{n % 5},{site if n < 5 else 'north'}" for n in range(10)]
    (tmp_path / "two.csv").write_text("\n".join(["image,label,site", *rows]))
    assert evaluate(tmp_path / "two.csv", tmp_path / "results", f"--images={clinic}") == 0
    found = json.loads((tmp_path / "results" / "metrics.json").read_text())["sets"]["two"]
    assert (found["role"], found["site_roles"]) == (
        "internal",
        {site: "internal", "north": "external"},
    )
    assert {group["value"] for group in found["by"]["site"]} == {site, "north"}
    assert (found["patient_leak"], found["without_patient"]) == ("unknown", 10)
    assert "patient_source" not in found
