import os
import re
import shutil
from pathlib import Path

import pytest
from eyes import MODEL, eye, read_rows, save

from drjax.cli.main import main
from drjax.inference.model import Model
from drjax.inference.photographs import find_photographs
from drjax.report import review


def predict(*arguments):
    return main(["predict", f"--model={MODEL}", "--batch_size=4", "--output=out.csv", *arguments])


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
    for words in ("Graded 4 of 9", "missing: 2", "no diagnosis", "SYNTHETIC"):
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
    assert "caf\\udce9.png" in Path("out.html").read_text()


def test_the_status_is_non_zero_if_nothing_is_graded(capsys):
    assert predict("clinic/black.png", "--report=out.html") == 1
    assert "Nothing could be graded" in capsys.readouterr().err
    assert read_rows(Path("out.csv"))[0]["status"] == "too_dark"
    assert "Too dark" in Path("out.html").read_text()


def test_the_page_has_refusals_first_then_falling_risk():
    assert predict("clinic", "--report=out.html") == 0
    page = Path("out.html").read_text()
    names = re.findall(r"<bdi[^>]*>(.*?)</bdi>", page)
    graded = ["deep/er/Left.JPG", "&lt;img src=x&gt;.png", "b", "=1+1.jpg"]
    assert names == ["black.png", "cut.png", *graded]
    sources = re.findall(r'<img src="?([^,]*)', page)
    assert sources == ["data:image/jpeg;base64"] * (1 + 4 * 3)
    assert "no diagnosis" in page and "SYNTHETIC" in page


def test_a_long_page_says_what_it_leaves_out(monkeypatch):
    for limit in ("PICTURED_REFUSALS", "PICTURED_GRADES", "LISTED"):
        monkeypatch.setattr(review, limit, 1)
    assert predict("clinic", "gone.jpg", "--report=out.html") == 0
    page = Path("out.html").read_text()
    assert page.count("<img ") == 1 + 3
    for words in ("top 1 of 4 are in pictures", "2 more, of which 0 are", "1 more were not graded"):
        assert words in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clinic --output=clinic/b", "an input or a photograph"),
        ("clinic/b --report=clinic/black.png", "an input or a photograph"),
        ("clinic/labels.csv --output=clinic/../clinic/labels.csv", "an input"),
        ("clinic --output=clinic/labels.csv", "no earlier result"),
        ("clinic --model=model --output=model/model.json", "no earlier result"),
        ("clinic/deep --output=clinic/labels.csv", "no earlier result"),
        ("clinic/deep --report=clinic/labels.csv", "no earlier result"),
        ("clinic --output=grades.XLSX", "Name it grades.csv"),
        ("clinic --output=clinic", "no plain file"),
        ("clinic --report=./out.csv", "both name"),
        ("clinic --report=clinic/b/page.html", "cannot be written"),
        ("clinic --model=clinic", "holds no model"),
        ("clinic --batch_size=0", "1 or more"),
        ("empty", "no photograph in empty"),
    ],
)
def test_bad_input_changes_no_file(capsys, arguments, message):
    shutil.copytree(MODEL, "model")
    Path("empty").mkdir()
    before = contents()
    assert predict(*arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


def test_the_default_table_is_replaced_only_when_it_is_named(capsys):
    command = ["predict", f"--model={MODEL}", "--batch_size=4"]
    assert main([*command, "clinic"]) == 0
    before = contents()
    assert main([*command, "clinic/deep"]) == 1
    assert "--output=grades.csv" in capsys.readouterr().err
    assert contents() == before
    assert main([*command, "clinic/deep", "--output=grades.csv"]) == 0
    assert len(read_rows(Path("grades.csv"))) == 1


@pytest.mark.parametrize(("ending", "status"), [(b"", 0), (b",notice,my_grade", 1)])
def test_an_earlier_table_is_replaced_unless_the_user_has_added_to_it(ending, status):
    assert predict("clinic") == 0
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b",notice", ending))
    assert predict("clinic") == status


def test_results_beside_the_photographs_are_replaced_whole_or_not_at_all(monkeypatch):
    arguments = "clinic", "--output=clinic/grades.csv", "--report=clinic/review.html"
    Path("clinic/grades.csv").touch()
    assert predict(*arguments) == 0
    before = contents()
    assert predict(*arguments) == 0
    assert contents()[Path("clinic/grades.csv")] == before[Path("clinic/grades.csv")]

    def interrupted(model, photographs, original=Model.stream_predictions):
        yield next(original(model, photographs))
        raise KeyboardInterrupt

    before = contents()
    monkeypatch.setattr(Model, "stream_predictions", interrupted)
    assert predict(*arguments) == 130
    assert contents() == before
