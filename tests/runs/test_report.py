import base64
import dataclasses
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import check_layout, opened
from ml_collections import ConfigDict

from drjax.cli.main import main
from drjax.data.predictions import NO_GRADE, TaskColumns, read_predictions, write_predictions
from drjax.errors import UserError
from drjax.files import companion, read_json, write_json
from drjax.report import paper, plots, run_page
from drjax.report.page import svg_uri
from drjax.runs.config import views_of
from drjax.workflows.report import report
from drjax.workflows.score import score_predictions

TEST = "synthetic_other_site_test"
TODAY = r"Report of <time>[^<]*"
MARKUP = "<img src=x>.png"


@pytest.fixture
def run(tiny_run, tmp_path):
    ignored = shutil.ignore_patterns("model", "checkpoints", "tensorboard", "figures", "*.html*")
    return shutil.copytree(tiny_run, tmp_path / "run", ignore=ignored)


def change_predictions(run, change):
    path = run / "predictions" / f"{TEST}.csv"
    write_predictions(path, change(read_predictions(path)))
    metrics = read_json(run / "metrics.json")
    metrics["sets"][TEST] |= score_predictions(read_predictions(path), 200)
    write_json(run / "metrics.json", metrics)


def text_of(path):
    return " ".join(
        re.sub(
            r"<wbr>|<style>.*</style>|<script.*</script>|<[^>]*>", "", path.read_text(), flags=re.S
        ).split()
    )


def test_a_browser_shows_the_answer_offline_and_names_as_text(run):
    worst = np.load(run / "details" / f"{TEST}.npz")["worst_rows"]
    refused = min(set(range(15)) - set(worst))

    def rename(table):
        table.image[[worst[0], refused]] = MARKUP, '"><script>alert(1)</script>'
        table.status[refused] = "too dark"
        return table

    change_predictions(run, rename)
    scores = read_json(run / "metrics.json")["sets"][TEST]
    with opened(report(run)) as page:
        check_layout(page)
        assert page.get_by_text(MARKUP, exact=True).last.is_visible()
        assert page.locator("img[src=x], script:not([type=module])").count() == 0
        assert "<script>alert(1)</script>" in page.locator("details").text_content()
        header = page.locator("header").text_content()
        assert "for research, not for diagnosis" in header
        assert "These metrics are synthetic" in header

        card = page.locator(".card", has_text=TEST)
        shown = card.locator(".headline").inner_text().replace("−", "-")
        kappa = [scores["qwk"][end] for end in ("value", "low", "high")]
        assert list(map(float, re.findall(r"-?\d\.\d+", shown))) == pytest.approx(kappa, abs=5e-4)
        assert card.locator(".verdict").first.inner_text() == scores["benchmark"]["verdict"]
        table = read_predictions(run / "predictions" / f"{TEST}.csv")
        counts = [
            np.sum(
                table.graded & ((table.label >= 2) == diseased) & ((table.grade >= 2) == referred)
            )
            for diseased in (True, False)
            for referred in (True, False)
        ]
        assert [int(cell.split()[0]) for cell in card.locator("td").all_inner_texts()] == counts
        assert "Left out 1 refused image" in card.inner_text()


def test_a_run_ends_with_its_page_and_figures_which_can_be_made_again(tiny_run, run, capsys):
    assert main(["report", str(run)]) == 0
    assert str(run / "report.html") in capsys.readouterr().out
    page = (run / "report.html").read_text()
    first, again = ((folder / "report.html").read_text() for folder in (tiny_run, run))
    assert re.sub(TODAY, "", again) == re.sub(TODAY, "", first)
    kinds = ("confusion", "roc", "reliability", "gate")
    stems = {f"{kind}_{name}" for kind in kinds for name in ("synthetic_validation", TEST)}
    assert {path.stem for path in run.glob("figures/*.svg")} == stems | {"loss", "kappa"}
    assert all(base64.b64encode(p.read_bytes()).decode() in page for p in run.glob("figures/*"))
    assert "Beside the paper" not in page


def test_an_evaluations_page_explains_english_codes_and_shares_no_site_of_the_model(run):
    how = {
        "sites": ["Hidden Clinic"],
        "change": "head",
        "threshold": 0.2,
        "target": {"figure": "sensitivity", "value": 0.9},
        "target_proved": False,
        "shortfall": "The hardest site is Hidden Clinic.",
    }
    origin = {"sites": ["Hidden Clinic", "synthetic"], "calibrated": how}
    write_json(run / "metrics.json", read_json(run / "metrics.json") | origin)
    record = read_json(run / "config.json")
    views = views_of(ConfigDict(record.pop("config")))
    write_json(run / "config.json", record | {"model": {"views": views, "origin": origin}})

    def coded(table):
        codes = np.where(table.diseased, "R2M0", "R0M0")
        return dataclasses.replace(table, other={"english_code": codes})

    change_predictions(run, coded)
    own, shared = (text_of(report(run, shareable=shareable)) for shareable in (False, True))
    assert "The hardest site is Hidden Clinic" in own and "Hidden Clinic" not in shared
    for text in (own, shared):
        assert "retrained the head" in text and "NOT PROVED" in text
        assert text.count("R2, R3 and any M1 count as referable") == 1


def test_a_page_for_sharing_holds_no_photograph_name_or_path(tiny_run, run, tmp_path):
    record = read_json(run / "config.json")
    record["config"]["data"]["train"] = ["synthetic", "secret.csv"]
    record["config"]["model"]["weights"] = ["/home/secret/model"]
    record["config"]["data"] |= {"split_file": "secret.csv", "site_shares": ["secret=0.5"]}
    record["config"]["loss"] = "C:\\secret\\losses:focal"
    write_json(run / "config.json", record)

    def refuse(table):
        table.status[0] = "too dark"
        return table

    change_predictions(run, refuse)
    before = set(run.rglob("*"))
    page = report(run, shareable=True, output=tmp_path / "out.html").read_text()
    assert set(run.rglob("*")) == before
    for private in ("image/jpeg", "site1_0", "_left.png"):
        assert private in (tiny_run / "report.html").read_text()
        assert private not in page
    assert "secret" not in page
    assert record["data_fingerprint"] in page


def test_a_set_without_disease_has_a_page_that_claims_nothing(run):
    change_predictions(run, lambda table: dataclasses.replace(table, label=0 * table.label))
    text = text_of(report(run))
    assert "Sensitivity undefined" in text
    assert f"{TEST} has too few different labels" in text
    assert not (run / "figures" / f"roc_{TEST}.svg").exists()


def test_released_results_stand_beside_the_papers_with_its_intervals(run, monkeypatch):
    released = (Path(__file__).parents[2] / "results/gpu/full/seed42/metrics.json").read_text()
    names = {paper.VALIDATION: "synthetic_validation", paper.TEST: TEST}

    def renamed(text):
        return re.sub("|".join(names), lambda name: names[name[0]], text)

    (run / "metrics.json").write_text(renamed(released))
    theirs = {renamed(name): metrics for name, metrics in paper._FULL.items()}
    monkeypatch.setattr(run_page, "published_metrics", lambda config, rows: theirs)
    text = text_of(report(run))
    assert "0.695 (0.629 to 0.755)" in text  # with patients resampled
    assert "0.695 (0.632 to 0.753)0.679 (0.613 to 0.735)" in text
    assert "0.180 (0.118 to 0.250)0.202 (0.142 to 0.273)" in text
    assert "percentile bootstrap intervals that resample images" in text
    assert "no leak" not in text.casefold()


def test_a_yes_or_no_model_with_a_task_and_sites_has_them_on_its_page(run):
    def change(table):
        second = np.arange(len(table)) % 2
        oedema = TaskColumns(second, 0.2 + 0.6 * second, second)
        return dataclasses.replace(
            table,
            grade=np.full(len(table), NO_GRADE),
            p_grade=None,
            tasks={"oedema": oedema},
            site=np.array(["<north>", "south"])[second],
        )

    change_predictions(run, change)
    metrics = read_json(run / "metrics.json")
    metrics["sets"][TEST]["site_roles"] = {"<north>": "external", "south": "internal"}
    write_json(run / "metrics.json", metrics)
    text = text_of(report(run))
    assert f"&lt;north&gt; in {TEST}external" in text
    assert re.search(r"Task: oedema.*Sensitivity1\.000.*Missed0 of", text)
    assert "other than retinopathy and macular oedema are not looked for" in text
    assert "graded -1" not in text
    assert "north" not in text_of(report(run, shareable=True))


@pytest.mark.parametrize("name", ["report.html", "figures/loss.svg", "../mine.html"])
def test_no_file_of_the_users_is_replaced(run, tiny_run, monkeypatch, name):
    loss = (tiny_run / "figures" / "loss.svg").read_bytes()
    monkeypatch.setattr("drjax.runs.report.run_figures", lambda _: {"loss": loss, "kappa": loss})
    path, output = run / name, run / name if "mine" in name else None
    report(run, output=output)
    report(run, output=output)
    for theirs in (path.read_text().replace("Epoch", "Round") + " ", "my notes"):
        path.write_text(theirs)
        with pytest.raises(UserError, match=f"{path.name} already exists.*It is kept"):
            report(run, output=output)
        assert path.read_text() == theirs
        companion(path, "sha256").unlink(missing_ok=True)


def test_a_page_of_the_first_release_is_replaced_with_its_figures(run):
    (run / "figures").mkdir()
    (run / "figures" / "loss.svg").write_bytes(b"<svg/>")
    old = f'''<img src="{svg_uri(b"<svg/>")}"><footer>Made by drjax. For research.</footer>'''
    (run / "report.html").write_text(old)
    assert "Every metric" in text_of(report(run))
    assert b"Epoch" in (run / "figures" / "loss.svg").read_bytes()


def test_the_confusion_matrix_has_labels_down_and_grades_across():
    counts = np.zeros((5, 5), int)
    counts[4, 1] = 7

    def draw(axes):
        plots.confusion(axes, counts)
        assert [t.get_position() for t in axes.texts if t.get_text() == "7"] == [(1, 4)]
        assert (axes.get_ylabel(), axes.yaxis_inverted()) == ("Label", True)

    plots.svg(draw)


def test_what_cannot_be_reported_is_explained(run, tmp_path):
    with pytest.raises(UserError, match="holds no run"):
        report(tmp_path)
    with pytest.raises(UserError, match=r"ends in \.html"):
        report(run, output=run / "metrics.json")
    assert json.loads((run / "metrics.json").read_text())
    (run / "details" / f"{TEST}.npz").write_bytes(b"")
    with pytest.raises(UserError, match=r"incomplete.*checkpoints are gone"):
        report(run)
    (run / "checkpoints" / "9").mkdir(parents=True)
    with pytest.raises(UserError, match=r"Delete its metrics\.json"):
        report(run)
    write_json(run / "config.json", {"format": 1})
    with pytest.raises(UserError, match="Run `drjax evaluate` again"):
        report(run)
    (run / "metrics.json").unlink()
    with pytest.raises(UserError, match="not finished"):
        report(run)
