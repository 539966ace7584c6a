"""The terminal's summary, made from the results of a real run with one thing changed."""

import copy
import json
from pathlib import Path

import pytest

from drjax.report.run_text import gap_titles, run_summary
from drjax.scoring.run_metrics import RunMetrics

SAVED = json.loads((Path(__file__).parents[2] / "results/gpu/full/seed42/metrics.json").read_text())
TEST = SAVED["sets"]["messidor2_test"]
CLEAN = {key: value for key, value in TEST.items() if key != "leak_free"} | {"leaks": {}}
COLUMN = {"patient_source": "the column 'PID'", "without_patient": 0}


def summary(result=None, **origin):
    metrics = copy.deepcopy(SAVED) | origin
    if result is not None:
        metrics |= {"sets": {"clinic": result}, "gaps": {}}
    printed = run_summary(RunMetrics.from_json(metrics))
    assert max(map(len, printed.splitlines())) <= 100
    return " ".join(printed.split())


def test_a_released_run_has_its_sets_gap_and_leaks():
    text = summary()
    assert "0.695 (0.629 to 0.755)" in text
    assert "0.180 (0.116 to 0.253)" in text
    assert "(validation)" in text
    assert "by the percentile bootstrap" in text
    assert "same patient in training: 357" in text
    assert "grades 0 to 4 count 105/22/30/7/0" in text


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, "some of the run's images have no patient ID (aptos2019: 3,662)"),
        ({"without_patient": 524}, "the patient of 524 images is not named"),
        (COLUMN | {"seen": {"trained_on": 0, "tuned_on": 0}}, "a saved model does not store"),
    ],
)
def test_patients_that_could_not_be_checked_are_unknown(changes, why):
    text = summary(CLEAN | changes)
    assert f"cannot tell whether these patients were in the training set, because {why}" in text
    assert "no leak" not in text.casefold()


def test_a_run_that_knows_all_its_patients_cannot_know_its_starting_model_s():
    assert "the model that the run started from" in summary(CLEAN | COLUMN, without_patient={})


def test_no_leak_is_claimed_only_with_how_the_patients_were_known():
    text = summary(CLEAN | COLUMN | {"patient_leak": "none"})
    assert "No leak was found" in text
    assert "Patients were known from the column 'PID'." in text
    assert "unknown" not in text


FITTED = {
    "nothing": "was not calibrated",
    "no probability": "left the probabilities as they were",
    "boundaries": "refitted the grade boundaries",
    "head": "retrained the head",
    "cutpoints": "fitted cutpoints",
    "threshold": "which was fitted",
}


@pytest.mark.parametrize(
    ("how", "said"),
    [
        (None, {"nothing"}),
        ({"change": "unchanged", "threshold": 0.5}, {"no probability"}),
        ({"change": "unchanged", "threshold": 0.3}, {"no probability", "threshold"}),
        (
            {"change": "unchanged", "threshold": 0.5, "cutpoints": [0.4, 1.5, 2.5, 3.2]},
            {"no probability", "cutpoints"},
        ),
        ({"change": "boundaries", "threshold": 0.5}, {"boundaries"}),
        ({"change": "head", "threshold": 0.2}, {"head", "threshold"}),
    ],
)
def test_a_summary_says_exactly_what_was_fitted(how, said):
    text = summary(calibrated=how) if how else summary()
    assert {what for what, words in FITTED.items() if words in text} == said
    assert f"The referral threshold is {how['threshold'] if how else 0.5}," in text
    assert "recalibrated" not in text


def test_the_intervals_method_and_its_assumption_are_named():
    how = {"method": "new way", "by_image": "old way", "without_patient": 3, "design_effect": 2}
    text = summary(CLEAN | {"intervals": how})
    assert "95% confidence intervals, by the new way." in text
    assert "The patient of 3 images is unknown, so the intervals are widened" in text


def test_a_missing_file_is_not_counted_as_referred():
    refused = TEST["refused"] | {"n": 5, "unread": 3, "reasons": {"missing": 3, "blurred": 2}}
    text = summary(TEST["per_patient"] | {"role": "internal", "leaks": {}, "refused": refused})
    assert "count 2 patients as referred" in text
    assert "leaves out 3 patients with a missing or unreadable file" in text


def test_sites_and_tasks_have_their_tables():
    site = TEST | {"value": "north", "patients": 9, "diseased": 4, "refused": 0, "n": 17}
    more = {
        "by": {"site": [site | {"refusal_rate": None, "auc": None}]},
        "site_roles": {"north": "external"},
        "tasks": {"oedema": TEST | {"qwk": None, "refused": 2}},
    }
    text = summary(CLEAN | more)
    assert "north external 17 53 of 137 16 of 387" in text
    assert "north 0.613 (0.528 to 0.697) 0.959 (0.938 to 0.977) too few" in text
    assert "AUC 0.884 (0.846 to 0.919) Images 524 Missed 53 of 137" in text.split("Task: oedema")[1]


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in summary(name="\x1b[2J", sets={"\x1b[2J": TEST}, gaps={})


def test_a_gap_keeps_the_dashes_in_its_sets_names():
    assert gap_titles(["a - b", "c"])["a - b - c"] == "a - b minus c"
