"""A report's first page, and the part in which a reader moves the threshold."""

import dataclasses
import datetime
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import check_layout, opened

from drjax.cli.main import main
from drjax.data.predictions import Predictions
from drjax.data.tables import TEXT
from drjax.report.overview import to_settle
from drjax.runs.folder import RunFolder
from drjax.scoring.arrays import score_arrays
from drjax.scoring.missed import missed_rows
from drjax.scoring.operating_points import at_threshold, operating_points
from drjax.scoring.score import score_table, score_units
from drjax.workflows.report import report

RELEASED = Path(__file__).parents[1] / "released" / "finished"
SET, PATIENTS = "clinic_test", 120


def made_up():
    """Two eyes for each patient, of which the first patient's left one is refused."""
    rng, eyes = np.random.default_rng(3), 2 * PATIENTS
    label = np.repeat(rng.choice(5, PATIENTS, p=[0.6, 0.15, 0.15, 0.05, 0.05]), 2)
    risk = 1 / (1 + np.exp(np.where(label >= 2, -1.3, 4) + rng.normal(0, 1.7, eyes)))
    return Predictions(
        image=np.array([f"secret{row}<b>.jpg" for row in range(eyes)], TEXT),
        status=np.array(["too_dark"] + ["ok"] * (eyes - 1), TEXT),
        grade=2 * (risk >= 0.5),
        referable=risk >= 0.5,
        p_referable=risk.astype(np.float32),
        label=label,
        patient=np.array([f"secret{row // 2}" for row in range(eyes)], TEXT),
        eye=np.array(["left", "right"] * PATIENTS, TEXT),
    )


def save_results(path, table, **origin):
    folder = RunFolder(shutil.copytree(RELEASED, path, ignore=shutil.ignore_patterns("model")))
    folder.write_predictions(SET, table)
    table, metrics = folder.read_predictions(SET), folder.read_metrics()
    metrics["sets"][SET] |= score_table(table).to_json()
    if table.patient is not None:
        metrics["sets"][SET]["per_patient"] = score_units(table, "patient", 5000).to_json()
    folder.write_metrics(metrics | origin)
    rows = missed_rows(table)[:6]
    crops = np.full((len(rows), 8, 8, 3), 99, np.uint8)
    pictures = {"missed_rows": rows, "missed_crops": crops}
    folder.write_details(SET, pictures | {"worst_rows": rows[:0], "worst_crops": crops[:0]})
    return folder.path


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("drjax.runs.report.run_figures", lambda _: {})


def numbers(text):
    return [float(number) for number in re.findall(r"\d+\.?\d*", text.replace(",", ""))]


def text_of(path):
    return " ".join(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")).split())


def test_the_keyboard_moves_the_threshold_and_the_command_gives_the_same_numbers(
    tmp_path, monkeypatch, capsys
):
    table = made_up()
    monkeypatch.chdir(run := save_results(tmp_path / "run", table))
    with opened(report(run)) as page:
        check_layout(page)
        rows = page.locator(".choice", has_text=SET).locator("tbody tr:has(td)")

        def column(index):
            return {
                row.locator("th").inner_text().partition(":")[0]: numbers(
                    row.locator("td").nth(index).inner_text()
                )
                for row in rows.all()
            }

        in_use = column(0)
        assert column(1) == in_use
        assert "--threshold" not in page.inner_text("#apply")
        page.get_by_role("link", name="See what another threshold").press("Enter")
        for key in ("Tab", *["ArrowLeft"] * 6):
            page.keyboard.press(key)
        assert page.get_attribute("#slider", "aria-valuetext") == "0.2"
        assert (
            page.inner_text("#apply") == "drjax predict PHOTOGRAPHS --model=MODEL --threshold=0.2"
        )
        lower, command = column(1), page.locator(".rescore", has_text=SET).inner_text()
        assert column(0) == in_use
        for key in ("Tab", "ArrowDown", "ArrowDown"):
            page.keyboard.press(key)
        assert "where 5% have" in page.locator(".choice", has_text=SET).inner_text()
        rarer = column(1)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.locator("#chosen", has_text="0.5").wait_for(timeout=60_000)
        assert column(1) == in_use
        assert page.get_by_text("its results on this set are optimistic").is_visible()
        assert page.locator(".missed-cases .name").all_inner_texts() == (
            table.image[missed_rows(table)[:6]].tolist()
        )

    sick = table.label[::2] >= 2
    for shown, threshold in ((in_use, 0.5), (lower, 0.2)):
        referred = ((table.p_referable >= threshold) | ~table.graded).reshape(-1, 2).any(1)
        counted = {"Referred": referred, "Missed": sick & ~referred, "without it": referred & ~sick}
        for title, patients in counted.items():
            assert shown[title][0] == round(1000 * patients.mean())
        assert shown["Missed referrals"] == [np.sum(sick & ~referred), sick.sum()]
    assert lower["Referred"][0] > in_use["Referred"][0]

    assert main([*shlex.split(command)[1:], "--prevalence=5%", "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    ends = ("value", "low", "high")
    for title in ("Sensitivity", "Specificity"):
        assert rarer[title] == [round(100 * scored[title.lower()][end], 1) for end in ends]
    assert rarer["Referred"] == [round(1000 * scored["at_prevalence"]["referred"][e]) for e in ends]
    assert rarer["Missed"][2] == round(50 * (1 - scored["sensitivity"]["low"]))


def test_the_first_page_is_dated_and_one_for_sharing_names_and_shows_nobody(tmp_path):
    table = made_up()
    run, before = save_results(tmp_path / "run", table), datetime.date.today()
    private, shared = report(run), report(run, shareable=True)
    sick = table.label[::2] >= 2
    missed = np.sum(sick & ~table.referred.reshape(-1, 2).any(1))
    for path in (private, shared):
        first = text_of(path).partition("Choosing a threshold")[0]
        assert any(f"Report of {day}" in first for day in (before, datetime.date.today()))
        assert f"Of {sick.sum()} patients with referable disease" in first
        assert f"and missed {missed}." in first
        assert re.search(
            rf"About [\d,]+ more patients like these {PATIENTS} would give the verdict", first
        )
        assert "Counted as referred, as the model could not grade them: 1 patient." in first
        assert "clinic_validation" not in first
    assert f"did not refer: {np.sum(table.diseased & ~table.referred)}." in text_of(private)
    for word in ("secret", "image/jpeg"):
        assert word in private.read_text(encoding="utf-8")
        assert word not in shared.read_text(encoding="utf-8")
    assert str(tmp_path) not in shared.read_text(encoding="utf-8")


def test_without_patients_it_counts_images_and_a_given_threshold_is_the_one_in_use(tmp_path):
    table = made_up()
    table = dataclasses.replace(
        table, patient=None, eye=None, referable=table.p_referable >= 0.1234
    )
    text = text_of(report(save_results(tmp_path / "run", table, threshold=0.1234)))
    for said in ("For each 1,000 images", "In use: 0.1234", "MODEL --threshold=0.1234"):
        assert said in text
    assert "from p_referable 0.1234 up, the threshold that was given" in text
    assert "Left out, as the model could not grade them: 1 image." in text


@pytest.mark.parametrize("unit", ["image", "eye", "patient"])
def test_each_threshold_has_exactly_the_intervals_of_scoring_at_it(unit):
    table, thresholds = made_up(), [0.01, None, 0.9]
    points = operating_points(table, unit, thresholds, [0.05], 200)
    for threshold, point in zip(thresholds, points, strict=True):
        score = score_units(at_threshold(table, threshold), unit, 200, prevalence=0.05)
        assert point[:3] == (score.referral, score.sensitivity, score.specificity)
        assert point.workloads[0].referred == score.at_prevalence.referred


def test_a_folder_of_the_first_release_shows_the_missed_cases_that_it_has(tmp_path):
    page = report(RELEASED, output=tmp_path / "page.html").read_text(encoding="utf-8")
    shown = re.findall(r'class="name">(\w+)', page.partition("Choosing a threshold")[0])
    assert shown[:3] == ["21_left", "24_left", "27_left"]  # the proliferative ones
    assert len(shown) == 7


def test_a_patient_whom_nothing_refers_comes_before_a_worse_eye():
    table = dataclasses.replace(
        made_up().select(np.arange(2, 8)),
        label=np.array([4, 4, 2, 0, 0, 3]),
        referable=np.array([0, 1, 0, 0, 0, 0], bool),
    )
    assert missed_rows(table).tolist() == [5, 2, 0]


@pytest.mark.parametrize(
    ("found", "cases", "said"),
    [
        (18, 20, "would give the verdict “met”"),
        (14, 20, "would give the verdict “not met”"),
        (16, 20, "no study of a practical size"),
        (0, 0, "needs patients with referable disease"),
    ],
)
def test_the_patients_that_are_asked_for_do_settle_it(found, cases, said):
    def scored(times):
        rows = np.tile(np.arange(cases + 100), times)
        return score_arrays(rows < cases, rows < found, patients=range(len(rows)), replicates=10)

    sentence = to_settle(scored(1))
    assert said in sentence
    if sentence.startswith("About"):
        larger = scored(1 + int(np.ceil(numbers(sentence)[0] / (cases + 100))))
        assert f"verdict “{larger.benchmark.verdict}”," in sentence
        assert to_settle(larger) == ""
