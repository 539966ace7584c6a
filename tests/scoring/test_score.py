import dataclasses
import json

import numpy as np
import pytest
from scipy import stats

from drjax.data.examples import NO_GRADE
from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.scoring.comparisons import gap_between
from drjax.workflows.score import score_difference, score_predictions


def table(labels, grades, status=None, **columns):
    """Each row is another patient's, unless `patient` says otherwise."""
    columns.setdefault("patient", [f"p{i}" for i in range(len(labels))])
    return Predictions(
        image=np.array([f"{i}.jpg" for i in range(len(labels))]),
        status=np.array(status or ["ok"] * len(labels)),
        grade=np.array(grades),
        label=np.array(labels),
        **{name: np.array(column) for name, column in columns.items()},
    )


def with_accuracy(share, seed, n=400):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 5
    return table(labels, np.where(rng.random(n) < share, labels, (labels + 1) % 5))


def hits(predictions):
    return 1.0 * (predictions.label == predictions.grade)


def test_a_table_worked_out_by_hand():
    result = score_predictions(
        table(
            labels=[0, 0, 1, 2, 3, 4, 2, 0, NO_GRADE],
            grades=[0, 2, 1, 1, 3, 1, 0, 0, 4],
            status=["ok"] * 6 + ["blurred", "too dark", "ok"],
            referable=[0, 1, 0, 1, 1, 0, 0, 0, 1],
            p_referable=[0.1, 0.6, 0.2, 0.6, 0.9, 0.3, np.nan, np.nan, 0.9],
            patient=["a", "A", "007", "7", "", "", "c", "c", "d"],
        )
    )
    json.dumps(result, allow_nan=False)
    assert (result["rows"], result["n"], result["unlabelled"]) == (9, 6, 1)
    assert (result["resampled"], result["units"]) == ("patient", 4)
    assert result["grades"] == [2, 1, 1, 1, 1] and result["confusion"][4] == [0, 1, 0, 0, 0]
    assert result["referral"] == {
        "true_positive": 2,
        "false_negative": 1,
        "false_positive": 1,
        "true_negative": 2,
    }
    expected = {"accuracy": 3 / 6, "within_one": 4 / 6, "sensitivity": 2 / 3, "auc": 7.5 / 9}
    assert {name: result[name]["value"] for name in expected} == pytest.approx(expected)
    assert result["per_grade"][1]["precision"]["value"] == pytest.approx(1 / 3)
    assert result["per_grade"][4]["precision"]["value"] is None
    refused = result["refused"]
    assert (refused["n"], refused["reasons"]) == (2, {"blurred": 1, "too dark": 1})
    assert (refused["sensitivity"]["value"], refused["specificity"]["value"]) == (3 / 4, 2 / 4)


def test_patients_are_resampled_with_images_beside():
    once = with_accuracy(0.7, seed=0, n=100)
    twice = once.select(np.repeat(np.arange(100), 2))
    result, alone = score_predictions(twice), score_predictions(once)
    assert result["qwk"] == pytest.approx(alone["qwk"])
    assert width(result["by_image"]["qwk"]) == pytest.approx(width(alone["qwk"]) / 2**0.5, rel=0.1)


def width(metric):
    return metric["high"] - metric["low"]


def test_unknown_patients_widen_the_intervals_but_not_the_papers():
    known = with_accuracy(0.7, seed=0)
    ours, unknown = map(score_predictions, (known, dataclasses.replace(known, patient=None)))
    assert width(unknown["accuracy"]) == pytest.approx(1.5**0.5 * width(ours["accuracy"]), rel=0.01)
    assert width(unknown["qwk"]) == pytest.approx(1.5**0.5 * width(ours["qwk"]), rel=0.05)
    assert (ours["intervals"]["without_patient"], unknown["intervals"]["without_patient"]) == (
        0,
        400,
    )
    assert ours["by_image"] == unknown["by_image"]
    assert "percentile" in ours["intervals"]["by_image"]


@pytest.mark.parametrize("patients", [True, False])
def test_one_more_false_alarm_never_helps_the_benchmark(patients):
    labels, scores = np.repeat([2, 0], [30, 70]), []
    for alarms in range(3):
        rows = table(labels, np.repeat([2, 0], [30 + alarms, 70 - alarms]))
        scores.append(
            score_predictions(rows if patients else dataclasses.replace(rows, patient=None))
        )
    lows = [score["specificity"]["low"] for score in scores]
    assert lows[0] > lows[1] > lows[2] and scores[1]["benchmark"]["verdict"] == "inconclusive"


def test_undefined_metrics_are_null():
    healthy = table([0, 0], [0, 0], p_referable=[0.1, 0.2])
    result = score_predictions(healthy, replicates=10)
    for name in ("qwk", "sensitivity", "auc"):
        assert result[name] == {"value": None, "low": None, "high": None, "dropped": 10}
    empty = score_predictions(healthy.select(np.zeros(2, bool)), replicates=10)
    assert (empty["n"], empty["accuracy"]["value"]) == (0, None)
    assert empty["benchmark"]["verdict"] == "inconclusive"


def test_the_gap_matches_scipy():
    first, second = with_accuracy(0.8, seed=0), with_accuracy(0.6, seed=0)
    expected = stats.bootstrap(
        (hits(first), hits(second)),
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        method="percentile",
        rng=0,
    )
    gap = gap_between(first, second)
    for found in (gap.accuracy, gap.by_image.accuracy):
        assert found.value == pytest.approx(hits(first).mean() - hits(second).mean())
        assert found[1:3] == pytest.approx(
            tuple(expected.confidence_interval), abs=0.21 * expected.standard_error
        )


def test_a_gap_between_all_or_nothing_shares_keeps_its_width():
    gap = gap_between(table([0] * 10, [0] * 10), table([0] * 20, [0] * 20))
    ten, twenty = (stats.binomtest(n, n).proportion_ci(method="wilson").low for n in (10, 20))
    assert gap.by_image.accuracy[:3] == pytest.approx((0, ten - 1, 1 - twenty))
    assert gap.accuracy.low < -0.2 and gap.accuracy.high > 0.1


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_paired_difference_adds_the_variance_over_seeds(seeds):
    first = [with_accuracy(0.8 + 0.02 * seed, seed) for seed in range(seeds)]
    second = [with_accuracy(0.7, seed) for seed in range(seeds)]
    paired = np.array([hits(a) - hits(b) for a, b in zip(first, second, strict=True)])
    variance, quantile = paired.mean(0).var() / 400, stats.norm.ppf(0.975)
    if seeds > 1:
        variance += stats.sem(paired.mean(1)) ** 2
        quantile = stats.t.ppf(0.975, seeds - 1)

    shuffled = [run.select(np.random.default_rng(0).permutation(400)) for run in second]
    result = score_difference(first, shuffled)
    found = result["accuracy"]
    assert found["value"] == pytest.approx(paired.mean())
    assert width(found) / 2 == pytest.approx(quantile * variance**0.5, rel=0.04)
    assert result["covers"] == ("images only" if seeds == 1 else "images and seeds")
    assert not result["within_noise"]["accuracy"]


def test_two_found_against_none_is_within_noise():
    result = score_difference([table([2, 3], [2, 3])], [table([2, 3], [0, 0])])
    assert result["sensitivity"]["low"] < 0 and result["within_noise"]["sensitivity"]


def test_images_of_one_name_are_paired_by_patient():
    run = dataclasses.replace(with_accuracy(0.6, seed=0), image=np.full(400, "left.jpg"))
    backwards = run.select(np.arange(400)[::-1])
    assert width(score_difference([run], [backwards], 500)["accuracy"]) < 0.02


def test_a_run_is_within_noise_of_itself():
    run = with_accuracy(0.8, seed=0)
    assert all(score_difference([run], [run], replicates=20)["within_noise"].values())


def test_runs_on_other_images_or_seeds_are_not_paired():
    run = with_accuracy(0.8, seed=0)
    with pytest.raises(UserError, match=r"'399\.jpg'"):
        score_difference([run], [run.select(np.arange(399))])
    with pytest.raises(UserError, match="labelled differently"):
        score_difference([run], [dataclasses.replace(run, label=run.grade)])
    yes, no = (
        dataclasses.replace(run, label=None, referable_label=np.full(400, x)) for x in (1, 0)
    )
    with pytest.raises(UserError, match="labelled differently"):
        score_difference([yes], [no])
    with pytest.raises(UserError, match="same seeds"):
        score_difference([run, run], [run])
