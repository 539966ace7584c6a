import functools
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from eyes import MODEL, eye, read_rows, save
from PIL import Image
from pydicom import Dataset
from worklists import data_of

from drjax.cli.main import main
from drjax.errors import UserError
from drjax.inference.model import Model, load_model
from drjax.inference.photographs import find_photographs
from drjax.inference.progress import progress_file
from drjax.report.worklist import page as worklist


def predict(*arguments):
    return main(["predict", f"--model={MODEL}", "--batch_size=4", "--output=out.csv", *arguments])


def on_page(field=None):
    """Each patient's photographs, or one field of them."""
    patients = [patient["photographs"] for patient in data_of(Path("out.html"))["patients"]]
    return [[one[field] if field else one for one in own] for own in patients]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, grade in {"=1+1.jpg": 0, "<img src=x>.png": 2, "deep/er/Left.JPG": 4, "b": 1}.items():
        save(Path("clinic", name), eye(grade))
    save(Path("clinic/black.png"), 0 * eye(0))
    Path("clinic/cut.png").write_bytes(Path("clinic/b").read_bytes()[:5000])
    Path("clinic/labels.csv").write_text("image,label\n")


def test_every_input_gets_a_row_and_the_rest_is_counted(capsys):
    Path("clinic/.hidden").mkdir()
    Path("clinic/deep/up").symlink_to("..")
    Path("clinic/self").symlink_to("self")
    Path("notes.txt").write_text("no photograph")
    assert predict("clinic", "notes.txt", "gone.jpg", "clinic/b") == 0

    rows = read_rows(Path("out.csv"))
    assert [(row["image"], row["status"], row["referable"]) for row in rows] == [
        ("<img src=x>.png", "ok", "1"),
        ("'=1+1.jpg", "ok", "0"),
        ("b", "ok", "0"),
        ("black.png", "too_dark", ""),
        ("cut.png", "truncated", ""),
        ("deep/er/Left.JPG", "ok", "1"),
        ("self", "missing", ""),
        ("notes.txt", "unreadable", ""),
        ("gone.jpg", "missing", ""),
    ]
    assert set(list(rows[3].values())[2:-1]) == {""}
    assert {row["notice"] for row in rows} == {"For research only. No diagnosis."}
    said = " ".join(capsys.readouterr().out.split())
    for words in ("Graded 4 of 9", "missing: 2", "not a diagnosis", "SYNTHETIC"):
        assert words in said
    for words in ("not photographs", "hidden files or folders", "folder above", "graded once"):
        assert f"{words}: 1" in said


def test_equal_names_in_two_folders_become_whole_paths():
    save(Path("other/b"), eye(0))
    names = [found.name for found in find_photographs(["clinic", "other"]).photographs]
    assert {"clinic/b", "other/b", "clinic/black.png"} <= set(names)


def test_a_folder_that_cannot_be_listed_gets_a_row(monkeypatch):
    def iterdir(folder, original=Path.iterdir):
        if folder.name == "er":
            raise PermissionError
        return original(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    assert predict("clinic") == 0
    assert list(read_rows(Path("out.csv"))[-1].values())[:2] == ["deep/er", "unreadable"]


def test_a_name_that_is_no_text_reaches_both_outputs():
    save(Path("clinic", os.fsdecode(b"caf\xe9.png")), eye(3))
    assert predict("clinic", "--report=out.html") == 0
    assert "caf\\udce9.png,ok" in Path("out.csv").read_text()
    (one,) = (one for patient in on_page() for one in patient if "caf" in one["image"])
    assert (one["image"], one["url"]) == ("caf\\udce9.png", "clinic/caf%E9.png")


def test_the_status_is_non_zero_if_nothing_is_graded(capsys):
    assert predict("clinic/black.png", "--report=out.html") == 1
    assert "Nothing could be graded" in capsys.readouterr().err
    assert read_rows(Path("out.csv"))[0]["status"] == "too_dark"
    assert on_page()[0][0]["status"] == "too_dark"


def test_a_page_changes_no_grade_and_has_the_most_urgent_first():
    assert predict("clinic") == 0
    table = Path("out.csv").read_bytes()
    assert predict("clinic", "--report=out.html") == 0
    assert Path("out.csv").read_bytes() == table
    names = [name for (name,) in on_page("image")]
    assert names == ["deep/er/Left.JPG", "<img src=x>.png", "b", "=1+1.jpg", "black.png", "cut.png"]
    assert on_page()[0][0]["map"].startswith("data:image/")
    assert "SYNTHETIC" in Path("out.html").read_text()


def test_the_page_takes_its_patients_from_a_table_or_else_from_the_names():
    Path("who.csv").write_text("image,patient,eye\nb,A,left\nLeft,A,right\ngone,B,left\n")
    assert predict("clinic", "--report=out.html", "--patients=who.csv") == 0
    assert on_page("image")[0] == ["deep/er/Left.JPG", "b"] and ["missing"] in on_page("status")
    for name, grade in {"7_left": 0, "7_right": 4, "8_left": 2}.items():
        save(Path(f"named/{name}.png"), eye(grade))
    assert predict("named", "--report=out.html", "--patient_output=people.csv") == 0
    assert on_page("eye") == [["right", "left"], ["left"]]
    assert [(r["patient"], r["grade"]) for r in read_rows(Path("people.csv"))] == [
        ("7", "4"),
        ("8", "2"),
    ]


@pytest.mark.parametrize(("header", "flags"), [("site", []), ("Van", ["--site_column=Van"])])
def test_one_id_at_two_sites_is_two_patients(header, flags):
    rows = "North,1,left,black.png\nSouth,1,left,b\nsouth,1,right,=1+1.jpg\nSouth,2,left,Left"
    Path("who.csv").write_text(f"{header},patient,eye,image\n{rows}\n")
    outputs = "--report=out.html", "--patient_output=people.csv"
    assert predict("clinic", "--patients=who.csv", *outputs, *flags) == 0
    people = [row for row in read_rows(Path("people.csv")) if row["patient"] == "1"]
    assert {row["site"]: row["referable"] for row in people} == {"North": "1", "South": "0"}
    listed = [one for one in data_of(Path("out.html"))["patients"] if one["id"] == "1"]
    assert {one["site"]: one["incomplete"] for one in listed} == {"North": True, "South": False}


def test_a_dicom_file_is_shown_by_its_pixels_alone_and_is_graded_once(capsys):
    dicom = Dataset()
    dicom.SOPClassUID, dicom.PatientName = "1.2.840.10008.5.1.4.1.1.77.1.5.1", "Secret^Name"
    dicom.PatientID, dicom.PatientBirthDate, dicom.ImageLaterality = "H17", "19610203", "R"
    dicom.StudyDate, dicom.Manufacturer = "20240131", "Acme"
    dicom.set_pixel_data(eye(4), "RGB", 8)
    dicom.save_as("clinic/a.dcm", enforce_file_format=True)
    for _ in range(2):
        assert predict("clinic", "--report=clinic/page.html", "--patient_output=people.csv") == 0
        said = capsys.readouterr().out
        assert "Graded 5 of 7" in said and "keep the two together" in said
    (copy,) = Path("clinic/page.html.pictures.drjax").iterdir()
    with Image.open(copy) as shown:
        assert np.abs(np.asarray(shown, int) - eye(4)).mean() < 2
    (row,) = (row for row in read_rows(Path("people.csv")) if row["patient"])
    tagged = [row[header] for header in ("patient", "visit", "camera", "right_status")]
    assert tagged == ["H17", "2024-01-31", "Acme", "ok"]
    written = b"".join(data for path, data in contents().items() if path.suffix != ".dcm")
    assert not any(word in written + said.encode() for word in (b"Secret", b"19610203"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clinic --output=clinic/b", "an input or a photograph"),
        ("clinic/b --report=clinic/black.png", "an input or a photograph"),
        ("clinic/labels.csv --output=clinic/../clinic/labels.csv", "an input"),
        ("clinic --output=clinic/labels.csv", "drjax did not write it"),
        ("clinic --model=model --output=model/model.json", "drjax did not write it"),
        ("clinic/deep --output=clinic/labels.csv", "drjax did not write it"),
        ("clinic/deep --report=clinic/labels.csv", "drjax did not write it"),
        ("clinic --output=grades.XLSX", "Name it grades.csv"),
        ("clinic --output=clinic", "not a regular file"),
        ("clinic --report=./out.csv", "both name"),
        ("clinic --patient_output=people.csv", "which patient each photograph belongs to"),
        ("clinic --report=clinic/b/page.html", "cannot be written"),
        ("clinic --model=clinic", "holds no model"),
        ("clinic --batch_size=0", "whole number from 1"),
        ("empty", "no photograph in empty"),
        ("clinic --output=new/grades.csv --report=clinic/b/page.html", "cannot be written"),
        ("clinic --patient_column=MRN", "Give that table with --patients"),
        ("clinic --image_column=file", "Give that table with --patients"),
        ("clinic --eye_column=", "Give that table with --patients"),
    ],
)
def test_bad_input_changes_no_file(capsys, arguments, message):
    shutil.copytree(MODEL, "model")
    Path("empty").mkdir()
    before = contents()
    assert predict(*arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before and not Path("new").exists()


def test_the_default_table_is_replaced_only_when_it_is_named(capsys):
    command = ["predict", f"--model={MODEL}", "--batch_size=4"]
    assert main([*command, "clinic"]) == 0
    before = contents()
    assert main([*command, "clinic/deep"]) == 1
    assert "--output=grades.csv" in capsys.readouterr().err
    assert contents() == before
    assert main([*command, "clinic/deep", "--output=grades.csv"]) == 0
    assert len(read_rows(Path("grades.csv"))) == 1


@pytest.mark.parametrize(
    ("old", "new"), [(b",notice", b",notice,my_grade"), (b"\nb,ok,", b"\nb,ok,3"), (b"\r\n", b"\n")]
)
@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_a_table_that_the_user_has_changed_is_kept(capsys, flag, old, new):
    assert predict("clinic/b", "--output=mine.csv") == 0
    Path("mine.csv").write_bytes(Path("mine.csv").read_bytes().replace(old, new))
    before = contents()
    assert predict("clinic/b", f"{flag}=mine.csv") == 1
    assert "has been changed" in capsys.readouterr().err
    assert contents() == before


def test_an_empty_path_is_not_the_working_folder(capsys):
    assert predict("") == 1
    assert "is empty" in capsys.readouterr().err
    with pytest.raises(UserError, match="Path 2 of 2 is empty"):
        load_model(MODEL).predict(["clinic/b", ""])


def test_python_gives_a_row_for_each_entry_and_decodes_bytes():
    model, a, b = load_model(MODEL, batch_size=4), Path("clinic/b"), "clinic/deep/er/Left.JPG"
    rows = model.predict([a, a, b])
    assert rows.image.tolist() == ["b", "b", "Left.JPG"]
    with a.open("rb") as file:
        for source in (a.read_bytes(), file):
            np.testing.assert_array_equal(model.predict(source).p_referable, rows.p_referable[:1])


@pytest.mark.parametrize("given", ["zipped", "zipped/day.zip"])
def test_the_user_is_told_to_unpack_an_archive(capsys, given):
    Path("zipped").mkdir()
    with zipfile.ZipFile("zipped/day.zip", "w") as archive:
        archive.write("clinic/b")
    assert predict(given) == 1
    assert "unpack" in "".join(capsys.readouterr()).lower()


@pytest.fixture
def graded(monkeypatch):
    """The names that reach the model. The job is stopped once they number `graded.limit`."""

    class Names(list):
        limit = None

    def stream(model, original, photographs, *rest):
        for batch in original(model, photographs[: names.limit], *rest):
            names.extend((batch[0] if isinstance(batch, tuple) else batch).image)
            yield batch
        if names.limit:
            names.limit = None
            raise KeyboardInterrupt

    names = Names()
    for method in ("stream_predictions", "stream_evidence"):
        monkeypatch.setattr(Model, method, functools.partialmethod(stream, getattr(Model, method)))
    return names


@pytest.mark.parametrize("limit", [1, 3, 4])
def test_a_stopped_job_grades_only_what_is_left_and_gives_the_same_bytes(capsys, graded, limit):
    assert predict("clinic", "--output=unbroken.csv") == 0
    everything, graded[:], graded.limit = list(graded), [], limit
    assert predict("clinic") == 130
    assert "Run the same command" in capsys.readouterr().err
    assert not Path("out.csv").exists()
    with progress_file(Path("out.csv")).open("ab") as file:
        file.write(b"\x40" + bytes(30))  # a batch that a kill cut short
    assert predict("clinic") == 0
    assert graded == everything
    assert Path("out.csv").read_bytes() == Path("unbroken.csv").read_bytes()
    assert not progress_file(Path("out.csv")).exists()


def test_a_changed_photograph_is_graded_again(graded):
    graded.limit = 6
    assert predict("clinic") == 130
    graded.clear()
    times = Path("clinic/b").stat()
    os.utime(save(Path("clinic/b"), eye(4)), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert predict("clinic") == 0
    assert graded == ["b", "cut.png"]  # what could not be read is tried again too
    assert read_rows(Path("out.csv"))[2]["grade"] == "4"


def test_a_changed_model_grades_everything_again(graded):
    graded.limit = 6
    assert predict("clinic") == 130
    assert predict("clinic", f"--model={MODEL.with_name('model_format2')}") == 0
    assert graded[6:] == graded[:6]


def test_a_threshold_moves_only_the_referrals_and_every_output_names_it(capsys):
    Path("who.csv").write_text("image,patient\nb,1\n")
    assert predict("clinic", "--output=own.csv") == 0
    own = [row for row in read_rows(Path("own.csv")) if row["status"] == "ok"]
    lowest, threshold = sorted((row["p_referable"] for row in own), key=float)[:2]
    assert float(lowest) < float(threshold) < 0.5
    assert predict("clinic", f"--threshold={threshold}", "--report=out.html") == 0
    moved = [row for row in read_rows(Path("out.csv")) if row["status"] == "ok"]
    assert [row["referable"] == "0" for row in moved] == [r["p_referable"] == lowest for r in own]
    assert [row["grade"] for row in moved] == [row["grade"] for row in own]
    said = f"set to {float(threshold)}"
    assert all(said in row["notice"] for row in moved)
    below = [row["referable"] == "1" and int(row["grade"]) < 2 for row in moved]
    assert any(below) and ["Referred despite" in row["notice"] for row in moved] == below
    assert said in " ".join(capsys.readouterr().out.split())
    assert said in Path("out.html").read_text(encoding="utf-8")
    assert (
        predict("clinic/b", "--threshold=0.3", "--patients=who.csv", "--patient_output=p.csv") == 0
    )
    assert "set to 0.3" in read_rows(Path("p.csv"))[0]["notice"]


def test_a_stopped_job_never_mixes_two_thresholds(graded):
    graded.limit = 6
    assert predict("clinic", "--threshold=0.001") == 130
    assert predict("clinic", "--threshold=0.3") == 0
    assert graded[6:] == graded[:6]


def test_a_stop_keeps_the_earlier_results_whole(graded):
    arguments = "clinic", "--output=clinic/grades.csv", "--report=clinic/review.html"
    Path("clinic/grades.csv").touch()
    assert predict(*arguments) == 0
    before, graded.limit = contents(), 2
    assert predict(*arguments) == 130
    assert contents().items() >= before.items()
    assert predict(*arguments) == 0
    assert contents()[Path("clinic/grades.csv")] == before[Path("clinic/grades.csv")]


def test_a_resumed_job_gives_the_page_of_an_unbroken_one(graded):
    assert predict("clinic", "--report=out.html") == 0
    whole = Path("out.html").read_bytes()
    for first in ([], ["--report=out.html"]):
        Path("out.html").unlink()
        graded.limit = 3
        assert [predict("clinic", *first), predict("clinic", "--report=out.html")] == [130, 0]
        assert Path("out.html").read_bytes() == whole


def test_a_job_stopped_while_drawing_goes_on_under_the_default_name(graded, monkeypatch):
    command = ["predict", "clinic", f"--model={MODEL}", "--batch_size=4", "--report=out.html"]
    with monkeypatch.context() as patch:
        patch.setattr(worklist, "write_worklist", lambda *_: signal.default_int_handler(2, None))
        assert main(command) == 130
    assert main(command) == 0
    assert graded[6:] == ["cut.png"] and Path("out.html").exists()


def test_predict_imports_none_of_the_training_stack():
    Path("who.csv").write_text("image,patient\nb,A\n")
    flags = [
        "--batch_size=4",
        "--report=out.html",
        "--patients=who.csv",
        "--patient_output=people.csv",
    ]
    script = (
        "import sys; from drjax.cli.main import main; status = main(sys.argv[1:]); "
        "print(*{name.partition('.')[0] for name in sys.modules}); sys.exit(status)"
    )
    command = [sys.executable, "-c", script, "predict", "clinic", f"--model={MODEL}", *flags]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    imported = set(said.splitlines()[-1].split())
    assert "drjax" in imported
    assert not imported & {
        *("tensorflow_datasets", "grain", "array_record", "orbax", "optax", "tensorboard"),
        *("sklearn", "matplotlib"),
    }


def test_a_further_task_reaches_every_output_of_a_resumed_job(capsys, graded):
    model = MODEL.with_name("model_format3")
    Path("who.csv").write_text("image,patient,eye\nb,A,left\nLeft,A,right\n")
    flags = f"--model={model}", "--report=out.html", "--patients=who.csv", "--patient_output=p.csv"
    expected = load_model(model).predict("clinic").tasks["oedema"]
    graded.limit = 2
    assert [predict("clinic", *flags), predict("clinic", *flags)] == [130, 0]
    rows = read_rows(Path("out.csv"))
    assert [int(row["oedema"] or -1) for row in rows] == expected.answer.tolist()
    found = np.array([row["p_oedema"] or "nan" for row in rows], np.float32)
    np.testing.assert_array_equal(found, expected.probability)
    patient = next(row for row in read_rows(Path("p.csv")) if row["patient"] == "A")
    assert np.float32(patient["p_oedema"]) == found[[2, 5]].max()
    count = f"Photographs with macular oedema: {np.sum(expected.answer > 0)}."
    assert count in capsys.readouterr().out and count in Path("out.html").read_text()
