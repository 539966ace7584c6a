import csv
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drjax.data.tables import read_table, write_table
from drjax.data.tables.files import MAX_TABLE_BYTES
from drjax.errors import UserError

CLEAN = "image,label\n007,2\nJosé,0\nc.jpg,4\n"
IMAGES, LABELS = ["007", "José", "c.jpg"], [2, 0, 4]


@pytest.fixture
def read(tmp_path):
    def read(content, required=("image", "label"), optional=(), columns=None):
        path = tmp_path / "labels.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, required, optional, columns)

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "image;label\n007;2,0\nJosé;0,0\nc.jpg;4,0\n",
    "decimal points": "image,label\n007,2.0\nJosé,0.00\nc.jpg,4.0\n",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": '"Image" grades, by site\n\n' + CLEAN.replace(",", ";"),
    "title that is a header": "Diagnosis,\n" + CLEAN,
    "blank rows": "\nimage,label\n\n007,2\n,\nJosé,0\n  \nc.jpg,4\n,\n",
    "rules": "```\nimage,label\n---,---\n007,2\nJosé,0\nc.jpg,4\n```\n",
    "index": ",image,label\n0,007,2\n1,José,0\n2,c.jpg,4\n",
    "index headed id": "id,image,label\n0,007,2\n1,José,0\n2,c.jpg,4\n",
    "APTOS": CLEAN.replace("image,label", "ID_CODE,Diagnosis"),
    "IDRiD": "Image name,Retinopathy grade,Risk ,,\r\n007,2,0,,\r\nJosé,0,0,,\r\nc.jpg,4,1,,\r\n",
    "grade as the label": CLEAN.replace("image,label", "File name,Grade (0-4)"),
    "wrapped header": CLEAN.replace("image,label", 'image,"Retinopathy\ngrade",a,b'),
    "wide export": "".join(
        f"{cell * 300}{line}\n"
        for cell, line in zip(
            ["question;", *["1;"] * 3], CLEAN.replace(",", ";").split(), strict=True
        )
    ),
    "comma in a header": "image;label;notes, if any\n007;2;a, b\nJosé;0\nc.jpg;4;\n",
    "quotes and spaces": '"image", "label"\n"007", "2"\n José , 0\nc.jpg,4',
    "names": "image,label\n007,moderate NPDR\nJosé,No_DR\nc.jpg,Proliferate_DR\n",
    "None among names": "image,label\n007,Moderate\nJosé,None\nc.jpg,PDR\n",
    "numbered names": "image,label\n007,2 - Moderate\nJosé,0 - No DR\nc.jpg,4 - Proliferative DR\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, form):
    table = read(FORMS[form])
    assert (table.text("image"), table.grades("label")) == (IMAGES, LABELS)


@pytest.mark.parametrize("name", ["глаз", "aЖbéÑ眼", "右目", "\x1b[0m", "coding=latin1"])
def test_utf8_is_never_taken_for_a_code_page(read, name):
    assert read(f"image,label\n{name},1\n").text("image") == [name]


@pytest.mark.parametrize("name", ["Søren", "peña", "œil", "Françoise"])
def test_one_windows_letter_in_a_long_table(read, name):
    text = "image,label\n" + "a.jpg,0\n" * 5000 + f"{name},1\n"
    assert read(text.encode("cp1252")).text("image")[-1] == name


def test_workbook_with_a_title_a_notes_sheet_and_padded_ids(tmp_path):
    rows = [["Clinic grades"], [], [None, "Image", "Level"], [0, 7, 2.0], [1, "José", "0"]]
    path = tmp_path / "labels.xlsx"
    book = workbook(path, Notes=[["image"]], Grades=[*rows, [], [2, "c.jpg", 4]])
    book["Grades"]["B4"].number_format = "000"
    book.save(path)
    table = read_table(path, ["image", "label"])
    assert (table.text("image"), table.grades("label"), table.rows) == (IMAGES, LABELS, [4, 5, 7])


def test_two_sheets_of_labels_are_refused(tmp_path):
    rows = [["image", "label"], ["a", 1]]
    workbook(tmp_path / "two.xlsx", May=rows, June=rows)
    with pytest.raises(UserError, match="'May' and 'June'"):
        read_table(tmp_path / "two.xlsx", ["image", "label"])


def test_optional_roles_and_other_columns(read):
    table = read(
        "image,label,Patient ID,camera,gradable,risk\na,,01,X,no,12%\nb,NA,02,Y,1.0,\n"
        "c,Ungradable,03,Z,,1e-3\n",
        optional=["patient", "split", "gradable", "risk"],
    )
    assert "patient" in table and "split" not in table and len(table) == 3
    assert table.grades("label") == [None, None, None]
    assert table.text("patient") == ["01", "02", "03"]
    assert table.yes_no("gradable") == [False, True, None]
    assert table.numbers("risk") == [0.12, None, 0.001]
    assert {name: list(cells) for name, cells in table.others().items()} == {"camera": list("XYZ")}


def test_grade_is_the_prediction_where_one_is_asked_for(read):
    table = read("grade,diagnosis\n1,2\n", ["label", "grade"])
    assert (table.grades("label"), table.grades("grade")) == ([2], [1])
    table = read("grade,prediction\n1,2\n", ["label", "grade"], columns={"label": "Grade"})
    assert (table.grades("label"), table.grades("grade")) == ([1], [2])


def test_named_columns_settle_a_choice_or_turn_a_role_off(read):
    columns = {"image": "Foto", "label": "level", "patient": ""}
    table = read("Foto;label;level;patient\na;1;3;p\n", optional=["patient"], columns=columns)
    assert table.grades("label") == [3] and "patient" not in table


@pytest.mark.parametrize("cell", ["5", "-1", "1.5", "inf", "R2", "None", "1 - Severe", "2?", "0_1"])
def test_a_grade_off_the_scale_is_refused_with_its_row(read, cell):
    with pytest.raises(UserError, match="row 5, column 'level'") as error:
        read(f"Title\nimage,level\na,0\n\nb,{cell}\n").grades("label")
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,label,level\na,1,2\n", "'label' and 'level' could each.*`label_column"),
        ("image,label,label\na,1,2\n", "'label' and 'label' could each"),
        ("image,score\na,1\n", "no label column among 'image', 'score'.*`label_column"),
        ("a.jpg,1\nb.jpg,2\n", "no image column"),
        (
            "image,label\na,1\nb,2,0\n",
            "row 3: this row has 3 cells, but the table has only 2 headers",
        ),
        ('image,label\n"a,1\nb,2\n', "row 2.*quotation mark"),
        ("image,label\n\n", "no rows"),
        ("", "is empty"),
        (bytes(range(256)), "not a text table"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_bad_tables_are_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_bad_column_flags_are_refused(read):
    with pytest.raises(UserError, match="no patient column"):
        read(CLEAN, optional=["patient"], columns={"patient": "who"})
    with pytest.raises(UserError, match="two roles"):
        read(CLEAN, columns={"image": "label", "label": "label"})


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="cannot read"):
        read_table(tmp_path / name, ["image"])


def test_the_size_limit_holds_for_files_and_for_what_they_unpack_to(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(UserError, match="may hold 200 MB"):
        read_table(tmp_path / "big.csv", ["image"])

    monkeypatch.setattr("drjax.data.tables.files.MAX_TABLE_BYTES", 1_000_000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2_000_000))
    with pytest.raises(UserError, match="holds 2 MB"):
        read_table(tmp_path / "big.xlsx", ["image"])


@given(
    rows=st.lists(
        st.tuples(st.from_regex(r"0?[a-zéñ0-9][a-z,;]{0,5}", fullmatch=True), st.integers(0, 4)),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    spelling=st.sampled_from(["{}", "{}.0", "{},0"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Grades; May, 2024"], []]]),
)
def test_forms_combine(tmp_path_factory, rows, delimiter, encoding, spelling, quoting, title):
    path = tmp_path_factory.getbasetemp() / "combined.csv"
    body = [[i, image, spelling.format(grade)] for i, (image, grade) in enumerate(rows)]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([*title, ["", "Image ID", "LEVEL"], *body])
    table = read_table(path, ["image", "label"])
    assert list(zip(table.text("image"), table.grades("label"), strict=True)) == rows


@settings(max_examples=200)
@given(st.lists(st.text() | st.text("='+-@ \t\r\n\"a,;"), min_size=1))
def test_any_name_comes_back_and_is_no_formula(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, {"image": names, "label": [1] * len(names)})
    assert read_table(path, ["image", "label"]).text("image") == names
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(row[0].lstrip().startswith(tuple("=+-@")) for row in csv.reader(file))


@given(st.binary(max_size=60) | st.text('image,label;\n\r"1\t').map(str.encode))
def test_any_bytes_are_read_or_refused(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "junk.csv"
    path.write_bytes(b"image,label\n" + tail)
    try:
        table = read_table(path, ["image", "label"])
        assert len(table.grades("label")) == len(table.text("image")) == len(table.rows) > 0
    except UserError as error:
        assert "junk.csv" in str(error)


def test_values_are_written_plainly(tmp_path):
    write_table(
        tmp_path / "t.csv",
        {"a": [-1, None], "b": np.float32([0.1, np.nan]), "c": [True, "=1+1.jpg"]},
    )
    assert (tmp_path / "t.csv").read_text() == "a,b,c\n-1,0.1,1\n,,'=1+1.jpg\n"


def test_a_failed_write_leaves_the_old_table(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")

    def interrupted():
        yield 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(path, {"a": interrupted()})
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    rows = [["image", "label", "patient"], [], ["a", 0, "p1"], ["b", 1], ["c", 2], ["d", 3, "p2"]]
    book = workbook(tmp_path / "eyes.xlsx", eyes=[*rows, ["e"]])
    for cells in ("A1:A2", "C3:C4", "B6:B7", "C6:D7"):
        book["eyes"].merge_cells(cells)
    book.save(tmp_path / "eyes.xlsx")
    table = read_table(tmp_path / "eyes.xlsx", ["image", "label", "patient"])
    assert table.text("image") == list("abcde")
    assert table.grades("label") == [0, 1, 2, 3, 3]
    assert table.text("patient") == ["p1", "p1", "", "p2", "p2"]
