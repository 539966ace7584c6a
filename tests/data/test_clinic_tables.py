"""Tables as clinics keep them: a row for each patient, the English codes, and their own words."""

import openpyxl
import pytest

from drjax.cli.main import main
from drjax.data.predictions import read_predictions
from drjax.data.roster import read_roster
from drjax.data.sets.opening import open_set
from drjax.errors import UserError


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    for name in "abcdefgh":
        (tmp_path / f"{name}.jpg").touch()
    return write


def opened(path, **columns):
    return open_set(str(path), path.parent, columns=columns)


def eyes(labelled):
    return [(e.image[0], e.patient, e.eye, e.label) for e in labelled.examples]


BOTH = [("a", "p1", "left", 0), ("b", "p1", "right", 3), ("c", "p2", "right", 2)]


@pytest.mark.parametrize(
    "headers",
    [
        "Patient ID,Right file,Right grade,Left file,Left grade",
        "ID,OD image,OD DR grade (0-4),OS image,OS DR grade (0-4)",
        "MRN,Photo (R),Grade (R),Photo (L),Grade (L)",
        "patient,RE_filename,RE_level,LE_filename,LE_level",
        "PID,RightEyeImage,RightEyeDiagnosis,LeftEyeImage,LeftEyeDiagnosis",
        "ID,Right-Fundus,right_eye_DR_Level,Left-Fundus,left_eye_DR_Level",
        "ID,Right,Right grade,Left,Left grade",
    ],
)
def test_a_row_for_each_patient(sheet, headers):
    path = sheet(f"Clinic list,March,,,\n{headers}\np1,b.jpg,3,a.jpg,0\np2,c.jpg,2,-,\n")
    assert eyes(opened(path)) == BOTH


def test_a_workbook_s_sheet_of_patients_is_found(sheet, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "by", "the", "clinic", "staff", "here"])
    patients = book.create_sheet("Patients")
    patients.append(["ID", "L file", "L grade", "R file", "R grade"])
    patients.append(["p1", "a", 0, "b", 3])
    book.save(tmp_path / "t.xlsx")
    assert eyes(opened(tmp_path / "t.xlsx")) == BOTH[:2]


def test_unusual_pairs_are_named_and_one_column_is_still_one(sheet):
    path = sheet("Nr,Rechts,GR,Links,GL,Right x,Left x\np1,b,3,a,0,4,1\np2,c,2,,,4,\n")
    pair = {"patient": "Nr", "image": "Links,Rechts"}
    assert eyes(opened(path, **pair, label="GL,GR")) == BOTH
    for label in ("x", "Right x,Left x"):
        assert [e.label for e in opened(path, **pair, label=label).examples] == [1, 4, 4]
    assert [e.label for e in opened(path, image="Rechts", label="GR").examples] == [3, 2]


def test_a_row_is_a_patient_and_an_eye_may_have_two_fields(sheet):
    headers = "Name,Left image 1,Left image 2,Right image 1,Right image 2,Left grade,Right grade"
    found = opened(sheet(f"{headers}\nAnn,a,b,,c,0,3\nBo,,,d,,,2\n"))
    assert eyes(found) == [
        ("a", "patient of a", "left", 0),
        ("b", "patient of a", "left", 0),
        ("c", "patient of a", "right", 3),
        ("d", "patient of d", "right", 2),
    ]
    assert found.patient_source == "the table's rows"


def test_a_patient_s_two_eyes_are_not_a_placeholder_s_two_rows(sheet):
    path = sheet("ID,L file,R file,L grade,R grade\n1,a,b,0,2\n2,c,d,0,2\nAnn,e,f,0,2\n")
    assert opened(path).examples[-1].patient == "Ann"


def test_what_is_said_of_the_patient_is_no_label_of_each_eye(sheet):
    with pytest.raises(UserError, match="worse eye alone"):
        opened(sheet("ID,Left file,Right file,Grade\np1,a,b,3\n"))
    path = sheet("ID,Left file,Right file,Left grade,Right grade,Grade,DME\np1,a,b,0,3,3,yes\n")
    assert eyes(opened(path)) == BOTH[:2]
    assert not any(example.task_labels for example in opened(path).examples)


def test_a_fault_names_the_column_as_it_is_written(sheet):
    with pytest.raises(UserError, match=r"row 2, column 'Right grade': '7'.*\n.*row 3.*no image"):
        opened(sheet("ID,Left file,Right file,Left grade,Right grade\n1,a,b,0,7\n2,c,,0,2\n"))


def test_a_roster_with_a_row_for_each_patient(sheet):
    path = sheet("ID,Visit date,OS,OD\np1,May,a.jpg,b.jpg\np2,May,,c.jpg\np3,May,,\n")
    roster = read_roster(path, {}, ["c.jpg", "a.jpg", "b.jpg", "d.jpg"])
    assert roster.rows.text("patient") == ["p2", "p1", "p1", "", "p3", "p3"]
    assert roster.rows.text("eye")[:4] == ["right", "left", "right", ""]
    assert roster.absent == 2


CODES = {
    ("R0", "M0"): False,
    ("R1", "M0"): False,
    ("R1", "M1"): True,
    ("R2", "M0"): True,
    ("R3A", "M1"): True,
    ("r3s", "m0"): True,
    ("U", ""): None,
    ("R1", "MU"): None,
}


@pytest.mark.parametrize(
    ("headers", "form"),
    [
        ("R,M", "{},{}"),
        ("Retinopathy,Maculopathy", "{},{}"),
        ("label,macula", "{},{}"),
        ("label", "{}{}"),
        ("True grade", "{} {}"),
    ],
)
def test_the_english_codes_decide_the_referral_and_never_a_grade(sheet, capsys, headers, form):
    rows = [f"{name},{form.format(*code)}" for name, code in zip("abcdefgh", CODES, strict=True)]
    found = opened(sheet("\n".join([f"image,{headers}", *rows])))
    every = [*found.examples, *found.unreferenced]
    assert [example.diseased for example in every] == list(CODES.values())
    assert {example.label for example in every} == {-1}
    assert [example.ungradable for example in found.unreferenced] == [True, True]
    assert [example.task_labels["oedema"] for example in found.examples] == [0, 0, 1, 0, 1, 0]
    assert "R2, R3 and any M1 count as referable" in capsys.readouterr().err

    text = "\n".join([f"image,{headers},prediction", *(f"{row},2" for row in rows)])
    table = read_predictions(sheet(text), need_labels=True)
    assert table.reference.tolist() == [0, 0, 1, 1, 1, 1, -1, -1]
    assert not table.on_five_grades


def test_the_english_codes_of_each_eye(sheet):
    path = sheet("NHS number,R image,R R,R M,L image,L R,L M\n1,b,R1,M1,a,R1,M0\n")
    found = [(e.eye, e.diseased, dict(e.other)["english_code"]) for e in opened(path).examples]
    assert found == [("left", False, "R1M0"), ("right", True, "R1M1")]


def test_a_second_grader_may_use_the_codes(sheet, capsys):
    table = read_predictions(sheet("image,grade\na,R1\nb,R2\nc,U\n"))
    assert (table.referred.tolist(), table.graded.tolist()) == ([0, 1, 1], [1, 1, 0])
    assert "maculopathy is not counted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\na,R1M0\nb,R1\n", "row 3.*neither M0 nor M1"),
        ("image,label\na,R1\nb,R2\nc,2\nd,R4\n", r"row 4.*programme's codes.*row 5 \('R4'\)"),
        ("image,label\na,0\nb,2\nc,R1\n", "row 4.*not a grade"),
        ("image,R,M\na,1,0\nb,2,0\n", "values=label:0=R0"),
        ("image,grade,M\na,1,M0\nb,2,M0\n", "may be the English R0 to R3"),
        ("image,R,M,Final M\na,R1,M0,M1\n", "maculopathy_column"),
        ("image,grade,Final grade\na,R1M0,R2M0\n", "could each hold the true grades"),
        ("image,label,referable_label\na,R1M1,no\n", "contradicts its row's code"),
        ("image,L grade,R grade\na,R1,R2\n", "no label column"),
    ],
)
def test_codes_that_are_unclear_are_refused(sheet, text, message):
    with pytest.raises(UserError, match=message):
        opened(sheet(text))


def test_values_translate_a_column_by_header_or_role(sheet):
    path = sheet('image,level,side,Quality\na,1,1,Adequate\nb,3.0,2,adequate\nc,5,2,"Poor, dark"\n')
    rules = "label:1=0,2=1,3=2,4=3,5=4\nSide:1=right,2=left\nquality:Adequate=yes,Poor, dark=no"
    found = opened(path, gradable="Quality", values=rules)
    assert [(e.label, e.eye) for e in found.examples] == [(0, "right"), (2, "left")]
    assert found.ungraded == ("c.jpg",)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("1=right", "cannot read"),
        ("label:2=1,3", "cannot read"),
        ("colour:1=2", "no column 'colour'"),
        ("label:9=4", "holds none of the values"),
        ("label:2=1,2=3", "two meanings"),
        ("label:1=0,2=1", "row 2.*not on the scale"),
    ],
)
def test_values_that_would_do_nothing_or_harm_are_refused(sheet, rule, message):
    with pytest.raises(UserError, match=message):
        opened(sheet("image,label\na,0\nb,2\n"), values=rule)


@pytest.mark.parametrize("command", ["score", "audit"])
def test_the_flag_reaches_the_table(sheet, capsys, command):
    path = sheet("image,label,prediction\na,x,0\nb,y,2\n")
    assert main([command, str(path), "--values=label:x=0", "--values=label:y=z"]) == 1
    error = capsys.readouterr().err
    assert "row 3, column 'label': 'z'" in error
    assert "row 2" not in error
    assert "--values=COLUMN:OLD=NEW" in error


def faults_of(read, *arguments, **options):
    with pytest.raises(UserError) as refusal:
        read(*arguments, **options)
    return str(refusal.value)


def test_a_label_table_s_faults_of_every_kind_come_at_once(sheet):
    rows = [
        "a,7,1,",
        "b,0,2,,x",
        "c,0,3,yes",
        ",2,4,",
        "d,0,5,",
        "d,2,5,",
        "e,0,1E+11,",
        "f,0,6,,y",
    ]
    said = faults_of(opened, sheet("\n".join(["image,label,patient,referable_label", *rows])))
    assert [row for row in range(2, 10) if f"t.csv, row {row}" not in said] == [6]
    assert len(said.splitlines()) == 7


def test_a_predictions_table_s_faults_of_every_kind_come_at_once(sheet):
    rows = ["a,x,0,.1,", "b,0,0,7,", "c,0,0,.1,seen", "d,0,0,.1,", "d,0,0,.1,", "d,2,2,.9,"]
    said = faults_of(
        read_predictions, sheet("\n".join(["image,label,grade,p_referable,status", *rows]))
    )
    assert [row for row in range(2, 8) if f"t.csv, row {row}" not in said] == [5]


def test_a_roster_s_faults_and_a_header_s_come_at_once(sheet):
    path = sheet("image,patient,eye\na,1,1\nb,2,L\nb,3,L\nc,4,2\n")
    said = faults_of(read_roster, path, {}, ["a.jpg", "b.jpg", "c.jpg"])
    assert all(part in said for part in ("row 2, column 'eye'", "row 5 ('2')", "row 4, column 'im"))
    said = faults_of(opened, sheet("x,level,grade\na,0,0\n"))
    assert all(part in said for part in ("no image column", "could each be the label"))


def test_many_faults_are_all_listed_by_value(sheet):
    rows = [f"{n},0,{'Poor' if n == 30 else 'Adequate'}" for n in range(2, 500)]
    said = faults_of(opened, sheet("\n".join(["image,label,gradable", *rows])))
    assert "rows 3 to 29, 31 to 499 ('Adequate'), 30 ('Poor')" in said


def test_the_table_that_the_worklist_saves_is_read_as_it_is(sheet):
    rows = [
        "\ufeffimage,patient,eye,label,oedema_label,gradable,blind,note,entered,checksum",
        '"a.jpg","p1","left","Mild","1","1","1","\'=1+1, ""or""\nso","2027-01-02T09:00Z","1e5"',
        '"b.jpg","p1","right","0","","1","0","","2027-01-02T09:01Z","ab"',
        '"c.jpg","","","","","0","0","","2027-01-02T09:02Z","cd"',
        '"d.jpg","p2","left","","","","","R2M1?","2027-01-02T09:03Z","ef"',
    ]
    found = opened(sheet("\r\n".join(rows)))
    assert eyes(found) == [("a", "p1", "left", 1), ("b", "p1", "right", 0)]
    assert found.examples[0].task_labels == {"oedema": 1}
    assert dict(found.examples[0].other)["note"] == '=1+1, "or"\nso'
    assert [row.ungradable for row in found.unreferenced] == [True, False]
