"""Studies of runs whose predictions are made up, so that nothing is trained."""

import csv
import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from browser import check_layout, opened
from sklearn.metrics import cohen_kappa_score

from drjax.cli.main import main
from drjax.data.predictions import read_predictions, write_predictions
from drjax.files import read_json, write_json
from drjax.report import study_page
from drjax.runs import study_results
from drjax.workflows import study as workflow
from drjax.workflows.report import report
from drjax.workflows.score import score_predictions

TEST = "synthetic_other_site_test"
ODD = "<b>&_$x$"  # a config's name


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The cells that the study tries to train. They all fail."""
    monkeypatch.chdir(tmp_path)
    for name in ("good", "poor", ODD):
        shutil.copy(tiny.__file__, f"{name}.py")
    tried = []
    monkeypatch.setattr(workflow, "train_apart", lambda c, _: tried.append(str(c)) or "No luck.")
    return tried


@pytest.fixture
def make_run(tiny_run):
    def make(name, seed, wrong, rows=slice(None), **record):
        """A finished run that gives grade 0 to its first `wrong` diseased images. Returns kappa."""
        folder = Path("runs", name, f"seed{seed}")
        shutil.copytree(tiny_run, folder, ignore=shutil.ignore_patterns("checkpoints"))
        write_json(
            folder / "config.json", read_json(folder / "config.json") | {"seed": seed} | record
        )
        path = folder / "predictions" / f"{TEST}.csv"
        table = read_predictions(path).select(rows)
        grade = table.label.copy()
        grade[np.flatnonzero(grade >= 2)[:wrong]] = 0
        table = dataclasses.replace(table, grade=grade, referable=grade >= 2)
        write_predictions(path, table)
        metrics = read_json(folder / "metrics.json")
        metrics["sets"][TEST] |= score_predictions(table, 200)
        write_json(folder / "metrics.json", metrics)
        return cohen_kappa_score(table.label, grade, labels=range(5), weights="quadratic")

    return make


def rows_of(name, **wanted):
    with Path("runs/study", name).open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def test_tables_give_means_deviations_and_paired_differences(make_run, trained):
    # With so few patients, it takes five seeds to show even this large a difference.
    good = [make_run("good", seed, wrong) for seed, wrong in enumerate((0, 1, 0, 0, 0), 1)]
    poor = [make_run(ODD, seed, wrong) for seed, wrong in enumerate((9, 9, 8, 9, 9), 1)]
    assert main(["study", "--config=good.py", f"--config={ODD}.py", "--seeds=1,2,3,4,5"]) == 0
    assert trained == []

    (row,) = rows_of("summary.csv", variant=ODD, set=TEST, figure="qwk")
    expected = np.mean(poor), np.std(poor, ddof=1)
    assert (float(row["mean"]), float(row["sd"])) == pytest.approx(expected, abs=1e-6)
    assert (row["seeds"], row["role"], row["synthetic"]) == ("1 2 3 4 5", "internal", "1")
    cell = "{:.3f} ± {:.3f}".format(*expected)
    assert cell.replace("-", "−") in Path("runs/study/summary.md").read_text("utf-8")
    assert (
        cell.replace("-", "$-$").replace("±", r"$\pm$")
        in Path("runs/study/summary.tex").read_text()
    )

    differences = {row["figure"]: row for row in rows_of("differences.csv", set=TEST)}
    kappa = differences["qwk"]
    assert float(kappa["value"]) == pytest.approx(np.mean(poor) - np.mean(good), abs=1e-6)
    assert (kappa["reference"], kappa["covers"]) == ("good", "images and seeds")
    assert kappa["reading"] == "lower"
    assert float(differences["sensitivity"]["value"]) == pytest.approx(-43 / 45)
    assert differences["specificity"]["reading"] == "within noise"

    with opened(Path("runs/study/report.html").resolve()) as page:
        check_layout(page)
        assert "These metrics are synthetic" in page.locator("header").inner_text()
        answer = page.locator("#answer .table", has_text=f"{TEST} (internal").first
        assert answer.locator("tr td:last-child").all_inner_texts() == ["inconclusive", "not met"]
        assert f"{ODD}, seed 2" in page.locator("a").all_inner_texts()
        links = page.evaluate("[...document.links].map(a => decodeURIComponent(a.pathname))")
        assert len(set(links)) == 10
        assert all(Path(link).is_file() for link in links)


def test_a_failed_run_is_named_and_the_rest_are_paired_by_seed(make_run, trained, capsys):
    make_run("good", 1, 0)
    expected = make_run("poor", 2, 5) - make_run("good", 2, 2)
    Path("broken.py").write_text("raise ValueError('a typo')")
    assert main(["study", "--config=good.py,broken.py,poor.py", "--seeds=1,2"]) == 1
    assert trained == ["poor, seed 1"]
    assert "poor, seed 1 failed. No luck." in capsys.readouterr().err

    (row,) = rows_of("differences.csv", set=TEST, figure="qwk")
    assert float(row["value"]) == pytest.approx(expected, abs=1e-6)
    assert (row["seeds"], row["covers"]) == ("2", "images only")
    assert rows_of("summary.csv", variant="poor")[0]["sd"] == ""
    for name in ("summary.md", "differences.tex", "report.html"):
        text = Path("runs/study", name).read_text("utf-8")
        assert "Left out: poor, seed 1. No luck." in text
        assert "a typo" in text


def test_runs_on_other_images_or_settings_are_not_mixed(make_run):
    make_run("good", 1, 0)
    make_run("good", 2, 0, data_fingerprint="other")
    make_run("poor", 1, 3, rows=slice(1, None))
    make_run("poor", 2, 3, config=tiny.get_config().to_dict() | {"epochs": 5})
    make_run(ODD, 1, 3, data_fingerprint="other")
    assert (
        main(["study", f"--config=good.py,poor.py,{ODD}.py", "--seeds=1,2", "--tables_only"]) == 1
    )

    assert {row["seeds"] for row in rows_of("summary.csv")} == {"1"}
    paired = {(row["variant"], row["set"]) for row in rows_of("differences.csv")}
    assert paired == {("poor", "synthetic_validation")}
    page = Path("runs/study/report.html").read_text("utf-8")
    for reason in (
        "cannot be paired",
        "site1_0",
        "data differ from those of seed 1",
        "epochs is 5",
    ):
        assert reason in page
    shared = report(Path("runs/study"), shareable=True).read_text("utf-8")
    assert f"Not paired: poor with good on {TEST}." in shared
    assert "site1_0" not in shared
    assert "seed1/" not in shared


def test_a_dry_run_lists_the_cells_and_one_cell_writes_no_tables(make_run, trained, capsys):
    make_run("good", 1, 0)
    make_run("poor", 1, 0)
    Path("runs/poor/seed1/metrics.json").unlink()
    study = ["study", "--config=good.py,poor.py", "--seeds=1,2"]
    before = set(Path("runs").rglob("*"))

    assert main([*study, "--dry_run"]) == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ["0", "runs/good/seed1", "finished"],
        ["1", "runs/poor/seed1", "started"],
        ["2", "runs/good/seed2", "new"],
        ["3", "runs/poor/seed2", "new"],
    ]
    assert [main([*study, f"--cell={cell}"]) for cell in (0, 2)] == [0, 1]
    assert trained == ["good, seed 2"]
    assert set(Path("runs").rglob("*")) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config=good.py,good.py"], "config name good is given 2 times"),
        (["--config=good.py", "--seeds=1,1"], "seed 1 is given 2 times"),
        (["--config=good.py,absent"], "There is no config absent"),
        (["--config=good.py", "--cell=3"], "cells 0 to 2"),
        (["--config=good.py", "--cell=-1"], "cells 0 to 2"),
        (["--config=good.py", "--output=good.py"], "other than a study"),
        (["--config=good.py", "--tables_only"], "No run has finished"),
        (["--config=good.py", "--config.epoch=1"], "Did you mean epochs?"),
        (["--config=good.py", "--cell=0", "--output=out"], "--cell writes no tables"),
        (["--config=good.py", "--dry_run", "--tables_only"], "Give one"),
        (["--config=good.py", "--folds=1"], "Give 2 or more"),
        (["--config=good.py", "--folds=0"], "Give 2 or more"),
        (["--config=good.py", "--folds=2", "--config.data.folds=3"], "chooses each run's test"),
        (["--config=good.py", "--folds=2", "--config.data.test_share=0.1"], "has no use"),
        (["--config=good.py", "--folds=2", "--config.runtime.score_test=false"], "pools the tests"),
        (
            ["--config=good.py", "--leave_one_site_out", "--config.data.train=synthetic"],
            "two or more",
        ),
    ],
)
def test_mistakes_are_explained_before_any_training(flags, message, trained, capsys):
    assert main(["study", *flags]) == 1
    assert message in capsys.readouterr().err
    assert trained == []


def test_a_finished_study_is_refused_on_other_data(make_run, trained, capsys):
    make_run("good", 1, 0, data_fingerprint="of other labels")
    assert main(["study", "--config=good.py", "--seeds=1,2"]) == 1
    assert "its data differ" in capsys.readouterr().err
    assert trained == [] and not Path("runs/study").exists()
    assert (
        main(["study", "--config=good.py", "--seeds=1", "--tables_only", "--label_column=x"]) == 1
    )


@pytest.mark.parametrize("name", ["summary.md", "differences.csv", "study.json", "report.html"])
def test_a_users_file_is_never_replaced(make_run, trained, capsys, name):
    make_run("good", 1, 0)
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert main(["study", "--config=good.py", "--seeds=1,2", "--output=out"]) == 1
    assert name in capsys.readouterr().err and trained == []
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [(name, "mine")]


def test_its_own_tables_are_replaced_until_they_are_edited(make_run):
    make_run("good", 1, 0)
    study, table = ["study", "--config=good.py", "--seeds=1"], Path("runs/study/summary.md")
    assert [main(study), main(study)] == [0, 0]
    table.write_text(edited := table.read_text("utf-8") + "A remark.", "utf-8")
    assert main(study) == 1 and table.read_text("utf-8") == edited


def test_the_papers_metric_stands_beside_each_run_that_has_its_protocol(make_run, monkeypatch):
    theirs = {TEST: {"qwk": {"value": 0.679, "low": 0.613, "high": 0.735}}}
    monkeypatch.setattr(study_page, "TEST", TEST)
    make_run("good", 1, 0)
    for published in ({}, theirs):
        monkeypatch.setattr(study_results, "published_metrics", lambda *_, p=published: p)
        assert main(["study", "--config=good.py", "--seeds=1"]) == 0
        page = Path("runs/study/report.html").read_text("utf-8")
        assert ("(0.613 to 0.735)" in page) == bool(published)
