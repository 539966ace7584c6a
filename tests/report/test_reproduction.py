"""Holds docs/reproduction.md to the runs in results/, and those runs to their predictions."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

ROOT = Path(__file__).parents[2]
SETS = VALIDATION, TEST = "aptos2019_validation", "messidor2_test"
TITLES = {
    "b0_softmax": "B0, softmax",
    "b0_ordinal": "B0, ordinal",
    "concat": "B0 + B3, concatenated",
    "gate_one_view": "B0 + B3, gate, one view",
    "full": "Full",
}
FOLDERS = {
    (config, device, int(folder.name[4:])): folder
    for config in TITLES
    for device, under in (("GPU", "results/gpu"), ("CPU", "results"))
    for folder in sorted((ROOT / under / config).glob("seed*"))
}
RUNS = {key: json.loads((folder / "metrics.json").read_text()) for key, folder in FOLDERS.items()}
PAGE = " ".join((ROOT / "docs" / "reproduction.md").read_text(encoding="utf-8").split())
PAGE = PAGE.replace("−", "-")


def scores(config, name=TEST, device="GPU", seed=42):
    return RUNS[config, device, seed]["sets"][name]


def by_image(result, key):
    """A set without patients was resampled by image to begin with."""
    return ranged(result.get("by_image", result)[key])


def ranged(metric):
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**metric)


def kappas(config, name=TEST):
    seeds = [seed for seed in (42, 1, 2) if (config, "GPU", seed) in RUNS]
    return np.array([scores(config, name, seed=seed)["qwk"]["value"] for seed in seeds])


def row(*entries):
    return f"| {' | '.join(map(str, entries))} |"


def table_rows():
    for name in SETS:
        for key in ("qwk", "accuracy", "within_one", "sensitivity", "specificity"):
            yield row(*(by_image(scores("full", name, d), key) for d in ("GPU", "CPU")))
    gaps = (RUNS["full", device, 42]["gaps"][" - ".join(SETS)] for device in ("GPU", "CPU"))
    yield row(*(by_image(gap, "qwk") for gap in gaps))
    for config, title in TITLES.items():
        yield row(title, *(by_image(scores(config, name), "qwk") for name in SETS))
    for config in ("concat", "full"):
        both = (kappas(config, name) for name in SETS)
        yield row(TITLES[config], *(f"{k.mean():.3f} ± {k.std(ddof=1):.3f}" for k in both))
    for (config, device, seed), run in RUNS.items():
        found = (f"{run['sets'][name]['qwk']['value']:.3f}" for name in SETS)
        missed = run["sets"][TEST]["referral"]["false_negative"]
        yield row(f"`{config}`", device, seed, run["epoch"], *found, missed)
    for name in SETS:
        clean = scores("full", name)["leak_free"]
        metrics = (by_image(clean, key) for key in ("qwk", "sensitivity", "specificity"))
        yield row(clean["n"], "/".join(map(str, clean["grades"])), *metrics)


def test_the_tables_give_the_saved_numbers():
    assert len(RUNS) == 14
    assert [line for line in table_rows() if line not in PAGE] == []


def test_the_findings_follow_from_the_saved_numbers():
    def listed(values, pattern="+.3f"):
        *most, last = (format(value, pattern) for value in values)
        return f"{', '.join(most)} and {last}"

    def kappa(key):
        return RUNS[key]["sets"][TEST]["qwk"]["value"]

    def falls(key):
        sets = (run["sets"] for (config, *_), run in RUNS.items() if config == "full")
        points = [100 * (s[VALIDATION][key]["value"] - s[TEST][key]["value"]) for s in sets]
        return f"{min(points):.1f} to {max(points):.1f} points"

    gate, head = kappas("full") - kappas("concat"), kappas("b0_ordinal") - kappas("b0_softmax")
    low, high = stats.ttest_1samp(gate, 0).confidence_interval()
    single, dual = ([kappa(k) for k in RUNS if k[0].startswith("b0") == b0] for b0 in (True, False))
    on_cpu = {key[0]: kappa(key) for key in RUNS if key[1] == "CPU"}
    missed = [run["sets"][TEST]["referral"]["false_negative"] for run in RUNS.values()]
    claims = [
        f"is {listed(gate)}",
        ranged({"value": gate.mean(), "low": low, "high": high}),
        f"is {listed(head)} on the GPU, and {on_cpu['b0_ordinal'] - on_cpu['b0_softmax']:+.3f}",
        f"{len(dual)} runs with two backbones score {min(dual):.3f} to {max(dual):.3f}",
        f"{len(single)} with one score {min(single):.3f} to {max(single):.3f}",
        f"by {listed((kappas(config)[0] - on_cpu[config] for config in on_cpu), '.3f')}",
        f"accuracy falls by {falls('accuracy')}",
        f"falls by {falls('within_one')}",
        f"miss {min(missed)} to {max(missed)} of",
    ]
    assert [claim for claim in claims if claim not in PAGE] == []
    assert {run["sets"][TEST]["benchmark"]["verdict"] for run in RUNS.values()} == {"not met"}


@pytest.mark.parametrize("key", RUNS, ids=str)
def test_a_run_agrees_with_its_predictions_and_names_no_machine(key):
    """The labels may not be shared, but the confusion matrix holds all that kappa needs."""
    labels, grades = np.indices((5, 5)).reshape(2, -1)
    for name, saved in RUNS[key]["sets"].items():
        with (FOLDERS[key] / "predictions" / f"{name}.csv").open(newline="") as file:
            given = [int(line["grade"]) for line in csv.DictReader(file)]
        counts = np.array(saved["confusion"])
        assert np.bincount(given, minlength=5).tolist() == counts.sum(axis=0).tolist()
        kappa = cohen_kappa_score(labels, grades, weights="quadratic", sample_weight=counts.ravel())
        assert saved["qwk"]["value"] == pytest.approx(kappa, abs=1e-9)
    assert not re.search(r'"/\w', (FOLDERS[key] / "config.json").read_text(encoding="utf-8"))
