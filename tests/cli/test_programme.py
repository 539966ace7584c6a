"""`score` as a screening programme uses it."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from drjax.cli.main import main

# Each patient's last row says what the patient comes to.
CLINIC = """\
image,patient,eye,label,status,grade,p_referable,camera,by hand
a1,A,L,0,ok,0,0.1,Topcon
a2,a,R,0,ok,1,0.2,topcon,true negative: label 0 grade 1
b1,B,OS,3,ok,1,0.4,Topcon
b2,B,OD,0,ok,2,0.6,Canon,true positive by the other eye: label 3 grade 2
c1,C,left,2,blurred,,,Canon
c2,C,Right,0,ok,0,0.1,,true positive: an eye has no gradable image
d1,D,l,0,too_dark,,,Canon
d2,D,l,0,ok,0,0.1,Canon
d3,D,r,1,ok,0,0.3,Canon,true negative: the second photograph serves. label 1 grade 0
e1,E,L,2,ok,1,0.45,,false negative on the only eye: label 2 grade 1
f1,F,L,0,ok,0,0.1,Canon
f2,F,R,0,too_dark,,,Canon,false positive: an eye has no gradable image
g1,G,L,0,ok,0,0.1,Canon
g2,G,R,ungradable,ok,0,0.1,Canon,left out: the grader could not clear the right eye
h1,H,L,4,ok,1,0.25,Canon
h2,H,R,,ok,3,0.8,Canon,false negative: the unlabelled eye earns nothing. label 4 grade 1
i1,I,L,0,ok,2,0.7,Canon
i2,I,R,0,ok,0,0.1,Canon,false positive: label 0 grade 2
j1,J,L,0,ok,0,0.1,Canon
j2,J,R,,ok,0,0.1,Canon,left out: the right eye has no label
k1,K,L,4,ok,4,0.9,Canon
k2,K,R,2,ok,2,0.8,Canon,true positive: label 4 grade 4
"""


@pytest.fixture
def score(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def score(text, *flags, against=None, status=0, as_json=True):
        (tmp_path / "a.csv").write_text(text)
        if against:
            (tmp_path / "b.csv").write_text(against)
            flags += ("--against=b.csv",)
        assert main(["score", "a.csv", *flags, *["--json"] * as_json]) == status
        printed = capsys.readouterr()
        if status:
            return printed.err
        return json.loads(printed.out) if as_json else " ".join(printed.out.split())

    return score


def counts(result):
    """True positives, false negatives, false positives, true negatives."""
    return tuple(result["referral"].values())


def values(result, *names):
    return pytest.approx([result[name]["value"] for name in names])


def flow_of(result):
    for stage, following in itertools.pairwise(result["flow"]):
        assert stage["n"] - sum(stage["less"].values()) == following["n"]
    return [stage["n"] for stage in result["flow"]]


def test_patients_match_the_table_worked_out_by_hand(score):
    result = score(CLINIC, "--unit=patient", "--prevalence=10%")
    assert (result["n"], counts(result)) == (9, (3, 2, 2, 2))
    assert values(result, "sensitivity", "specificity", "auc") == [3 / 5, 2 / 4, 8 / 12]
    assert values(result["graded"], "sensitivity", "specificity") == [2 / 4, 2 / 3]
    labels, grades = [0, 3, 1, 2, 4, 0, 4], [1, 2, 0, 1, 1, 2, 4]
    kappa = cohen_kappa_score(labels, grades, labels=range(5), weights="quadratic")
    assert values(result, "qwk") == [kappa]
    errors = np.array([0.2, 0.4, 0.3, 0.55, 0.75, 0.7, 0.1])
    assert values(result["calibration"], "brier") == [np.mean(errors**2)]
    assert values(result["at_prevalence"], "ppv", "npv") == [0.06 / 0.51, 0.45 / 0.49]
    assert result["refused"]["reasons"] == {"blurred": 1, "too_dark": 1}
    assert flow_of(result) == [22, 11, 9, 7]
    assert (result["incomplete"]["one_eye"], result["incomplete"]["partly_referenced"]) == (1, 1)
    assert result["human_ungradable"]["units_passed"] == 1


def test_eyes_and_images_match_it_too(score):
    eyes, images = score(CLINIC, "--unit=eye"), score(CLINIC)
    assert (counts(eyes), flow_of(eyes), eyes["units"]) == ((3, 3, 3, 9), [22, 21, 18, 16], 11)
    assert (counts(images), flow_of(images)) == ((2, 3, 2, 9), [22, 16])


def test_the_terminal_tells_each_rule_that_it_used(score):
    said = score(CLINIC, "--unit=patient", "--by=camera", "--prevalence=0,1", as_json=False)
    for words in (
        "Patients 9",
        "count 2 patients as referred",
        "On the other 7, sensitivity is 0.500",
        "one eye in the table, judged on that eye: 1",
        "Caught by the quality check 0 of 1",
        "Topcon too few",
        "prevalence of 10%",
        "Brier score 0.23",
    ):
        assert words in said


def test_without_eyes_any_refused_image_refers(score):
    result = score(CLINIC, "--unit=patient", "--eye_column=")
    assert counts(result) == (3, 2, 3, 1) and result["incomplete"]["without_eye"] == 22


def test_visits_are_units_and_patients_are_resampled(score):
    rows = "patient,visit_id,visit_date,label,grade\n"
    rows += "7,1,x,2,2\n007,1,y,0,0\n7,2,z,2,0\n7,,,0,0\n,1,,0,0\n,1,,0,2\n"
    result = score(rows, "--unit=patient")
    assert (counts(result), result["units"]) == ((1, 1, 1, 2), 3)
    assert result["unit_name"] == "patient visit"
    assert (result["incomplete"]["without_patient"], result["incomplete"]["without_visit"]) == (
        2,
        1,
    )


def test_a_tuned_threshold_decides_and_not_the_grade(score):
    rows = "patient,label,grade,referable\nA,2,1,1\nA,0,0,0\nB,2,2,0\nC,0,2,0\n"
    result = score(rows, "--unit=patient")
    assert (counts(result), result["own_threshold"]) == ((1, 1, 0, 1), 3)


def test_yes_or_no_gives_the_same_referral_metrics_and_no_kappa(score):
    words = {"0": "No", "1": "non-referable", "2": "Refer", "3": "YES", "4": "1.0"}
    rows = [line.split(",") for line in CLINIC.replace(",label,", ",Referable label,").splitlines()]
    table = "\n".join(",".join([*r[:3], words.get(r[3], r[3]), *r[4:]]) for r in rows)
    for unit in ("--unit=image", "--unit=patient"):
        found, graded = score(table, unit), score(CLINIC, unit)
        for name in ("sensitivity", "specificity", "auc", "refused", "flow", "calibration"):
            assert found[name] == graded[name]
        assert [found[name] for name in ("qwk", "accuracy", "per_grade", "confusion")] == [None] * 4
    said = score(table, as_json=False)
    assert "Kappa is left out" in said and "Quadratic" not in said and "Precision" not in said


def test_a_unit_belongs_to_the_group_that_its_images_agree_on(score):
    groups = score(CLINIC, "--unit=patient", "--by=Camera")["by"]["Camera"]
    assert [(g["value"], g["rows"], g["n"], g["refused"]) for g in groups] == [
        ("Canon", 8, 6, 2),
        ("Topcon", 1, 1, 0),
        ("(blank)", 1, 1, 0),
        ("(mixed)", 1, 1, 0),
    ]
    assert {g[name] for g in groups for name in ("sensitivity", "qwk", "refusal_rate")} == {None}


def test_a_group_has_the_metrics_of_its_rows_alone_if_there_are_enough(score):
    rows = [f"{n % 5},{'' if n % 11 == 0 else n % 4},{'x' if n < 60 else 'y'}" for n in range(75)]
    x, y = score("\n".join(["label,grade,site", *rows]), "--by=site")["by"]["site"]
    alone = score("\n".join(["label,grade,site", *rows[:60]]))
    assert all(x[name] == alone[name] for name in ("n", "qwk", "sensitivity", "specificity"))
    assert x["refusal_rate"]["value"] == pytest.approx(6 / 60)
    assert y["qwk"] and (y["diseased"], y["sensitivity"]) == (9, None)


def test_a_paired_difference_matches_scipy(score):
    rng = np.random.default_rng(0)
    ours = rng.random(400) < 0.8
    theirs = ours ^ (rng.random(400) < 0.2)
    first = ["image,patient,label,grade"]
    first += [f"x/{n:04}.jpg,{n},2,{2 * hit}" for n, hit in enumerate(ours)]
    second = ["image,refer", *(f"{n},{theirs[n]}" for n in rng.permutation(400))]
    found = score("\n".join(first), against="\n".join(second))["against"]["all"]
    expected = stats.bootstrap((1.0 * ours - theirs,), np.mean, method="percentile", rng=0)
    difference = found["difference"]["sensitivity"]
    assert difference["value"] == pytest.approx(ours.mean() - theirs.mean())
    ends = difference["low"], difference["high"]
    assert ends == pytest.approx(expected.confidence_interval, abs=0.21 * expected.standard_error)
    assert list(found["found_only_by"].values()) == [sum(ours & ~theirs), sum(theirs & ~ours)]


def test_refusing_hard_cases_wins_no_comparison(score):
    first = "image,Arzt,grade\na,2,2\nb,2,\nc,0,\nd,0,0\n"
    second = "image,level\na,2\nb,0\nc,0\nd,0\n"
    flags = "--label_column=Arzt", "--against_grade_column=level"
    found = score(first, *flags, against=second)["against"]
    names = "sensitivity", "specificity"
    assert values(found["all"]["difference"], *names, "refusal_rate") == [0.5, -0.5, 0.5]
    assert values(found["both_graded"]["difference"], *names, "qwk") == [0, 0, 0]
    assert "Both graded: 2" in score(first, *flags, against=second, as_json=False)


PAIR = "image,label,grade\na,0,0\nb,2,2\n"
MANY = "label,grade,age\n" + "".join(f"0,0,{n}\n" for n in range(101))


@pytest.mark.parametrize(
    ("text", "flags", "against", "message"),
    [
        (PAIR, ["--unit=patient"], None, "the column 'patient'"),
        (CLINIC, ["--unit=eye", "--eye_column="], None, "the column 'eye'"),
        (CLINIC.replace("OD", "OU"), ["--unit=patient"], None, "'b2' is 'OU'"),
        (CLINIC, ["--by=camera,sex"], None, "'sex', which is missing. Choose from 'camera'"),
        (MANY, ["--by=age"], None, "101 groups"),
        ("label,grade\nyes,1\n", [], None, "--referable_label_column"),
        ("label,referable_label,grade\n1,yes,1\n", [], None, "contradicts the grade 1"),
        (PAIR, [], "image,grade\na,0\nc,2\n", "lacks 1, such as 'b', and adds 1, such as 'c'"),
        (PAIR, [], "grade\n0\n2\n", "must name its image"),
        (PAIR, [], "image,grade\na,0\nb,2\nB.jpg,1\n", "also matches another row"),
        (PAIR, [], "image,label,grade\na,1,0\nb,2,2\n", "a different label"),
        (PAIR, [], "image,referable_label,grade\na,no,0\nb,no,2\n", "a different label"),
        (PAIR, [], "image,level\na,0\nb,2\n", "--against_grade_column"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(score, text, flags, against, message):
    assert message in score(text, *flags, against=against, status=1)


@pytest.mark.parametrize("share", ["5", "0", "100%", "nan", "some"])
def test_a_prevalence_is_a_share(score, share, capsys):
    with pytest.raises(SystemExit):
        score(PAIR, f"--prevalence={share}")
    assert "Write 0.05 or 5%" in capsys.readouterr().err


def test_two_eyes_photographed_minutes_apart_are_one_visit(score):
    rows = "patient,exam_date,label,grade\nA,2024-03-01 10:02,2,2\nA,2024-03-01T10:04:30,0,0\n"
    assert counts(score(rows + "A,2025-03-01 9:00,0,0\n", "--unit=patient")) == (1, 0, 0, 1)


def test_a_second_graders_own_kind_of_status_is_not_taken_for_refusals(score):
    ours, theirs = "image,label,grade\na,0,0\nb,2,2\n", "image,grade,status\na,0,Final\nb,2,Final\n"
    assert "'Final' is not a status that drjax knows" in score(ours, against=theirs, status=1)


def test_two_graders_may_have_filled_in_one_template(score):
    ours, theirs = "image,Befund,grade\na,0,0\nb,2,2\n", "image,Befund\na,0\nb,1\n"
    result = score(ours, "--label_column=Befund", "--against_grade_column=Befund", against=theirs)
    assert result["against"]["all"]["found_only_by"] == {"first": 1, "second": 0}


UNREAD = """\
image,patient,eye,label,status,grade,camera
a1,A,L,3,missing,,x
a2,A,R,3,unreadable,,x
b1,B,L,4,truncated,,x
b2,B,R,2,ok,2,x
c1,C,L,2,ok,0,x
c2,C,L,2,missing,,x
d1,D,L,2,missing,,x
d2,D,L,2,too_dark,,x
e1,E,L,0,blurred,,x
e2,E,R,0,missing,,x
f1,F,L,0,ok,0,x
"""


@pytest.mark.parametrize(
    ("unit", "expected", "unread", "with_refusals"),
    [
        ("image", (1, 1, 0, 1), 6, [2 / 3, 1 / 2]),
        ("eye", (2, 1, 1, 1), 4, [2 / 3, 1 / 2]),
        ("patient", (1, 1, 0, 1), 3, [1 / 2, 1]),
    ],
)
def test_a_file_that_was_not_read_is_no_finding(score, unit, expected, unread, with_refusals):
    everyone = "\n".join(["image,referable", *(f"{row[:2]},1" for row in UNREAD.split()[1:])])
    result = score(UNREAD, f"--unit={unit}", "--by=camera", against=everyone)
    assert counts(result) == counts(result["by"]["camera"][0]) == expected
    assert result["refused"]["unread"] == unread and result["n"] in flow_of(result)
    for part in (result["refused"], result["against"]["all"]["first"]):
        assert values(part, "sensitivity", "specificity") == with_refusals
    assert result["by"]["camera"][0]["refused"] == result["refused"]["n"] - unread
    assert f"leaves out {unread} {unit}s" in score(UNREAD, f"--unit={unit}", as_json=False)


def test_a_file_that_the_second_grader_lacked_counts_for_neither(score):
    theirs = "image,status,grade\na,ok,0\nb,missing,\n"
    assert score(PAIR, against=theirs)["against"]["all"]["n"] == 1


OEDEMA = """\
patient,eye,status,referable_label,referable,p_referable,oedema,p_oedema,oedema_label
A,L,ok,1,1,0.9,1,0.8,1
A,R,ok,1,0,0.4,0,0.3,1
B,L,ok,1,0,0.3,0,0.4,1
B,R,ok,0,0,0.1,1,0.9,
C,L,ok,0,1,0.6,1,0.6,0
C,R,ok,0,0,0.2,0,0.1,0
D,L,too_dark,1,,,,,1
E,L,ok,0,0,0.1,0,0.2,0
"""


@pytest.mark.parametrize(
    ("unit", "referrals", "oedema", "auc"),
    [
        ("image", (1, 2, 1, 3), (1, 2, 1, 2), 7 / 9),
        ("eye", (2, 2, 1, 3), (1, 2, 1, 2), 7 / 9),
        ("patient", (2, 1, 1, 1), (1, 1, 1, 1), 3 / 4),
    ],
)
def test_a_yes_or_no_model_with_a_further_task(score, unit, referrals, oedema, auc):
    result = score(OEDEMA, f"--unit={unit}")
    task = result["tasks"]["oedema"]
    assert counts(result) == referrals and result["qwk"] is task["qwk"] is None
    assert (counts(task), task["refused"]) == (oedema, 1) and values(task, "auc") == [auc]
    assert "oedema" in score(OEDEMA, f"--unit={unit}", as_json=False).lower()


def test_a_task_of_several_levels_has_a_kappa(score):
    labels, answers = [0, 0, 1, 2, 2, 3], [0, 1, 2, 2, 0, 3]
    rows = [f"{n // 2},2,2,{answers[n]},{labels[n]}" for n in range(6)]
    text = "\n".join(["patient,label,grade,haze,haze_label", *rows])
    task = score(text)["tasks"]["haze"]
    kappa = cohen_kappa_score(labels, answers, weights="quadratic")
    assert values(task, "qwk", "sensitivity", "specificity") == [kappa, 3 / 4, 1 / 2]
    assert values(score(text, "--unit=patient")["tasks"]["haze"], "accuracy") == [2 / 3]


def test_sites_are_scored_apart_unasked_and_number_their_own_patients(score):
    text = "site,patient,label,grade\nNorth,1,2,0\nSouth,1,2,2\nSouth,2,0,0\n"
    result = score(text, "--unit=patient")
    assert counts(result) == (1, 1, 0, 1)
    by_site = {group["value"]: counts(group) for group in result["by"]["site"]}
    assert by_site == {"North": (0, 1, 0, 0), "South": (1, 0, 0, 1)}
    assert list(score(text, "--by=Site")["by"]) == ["Site"]
    assert "by" not in score(text.replace("North", "south"))


def test_fellow_eyes_are_known_by_their_names(score):
    result = score("image,label,grade\n10_left.jpeg,2,2\n10_right.jpeg,2,0\n13_left.jpeg,0,0\n")
    assert (result["units"], result["patient_source"]) == (2, "the file names")
