from drjax.report.run_text import gap_titles, run_summary
from drjax.report.text import results_table


def figure(value, low=None, high=None, dropped=0):
    return {"value": value, "low": low, "high": high, "dropped": dropped}


def test_many_sets_with_long_names_stay_within_the_width():
    sets = {
        f"set{i} of a hospital with a long name (external)": {"qwk": figure(-i / 10, -0.9, -0.05)}
        for i in range(1, 8)
    }
    printed = results_table(sets)
    assert max(map(len, printed.splitlines())) <= 100
    for i in range(1, 8):
        assert printed.count(f"set{i} ") == printed.count(f"-0.{i}00 (-0.900 to -0.050)") == 1


def test_undefined_figures_and_dropped_replicates_are_shown():
    printed = results_table({"a": {"qwk": figure(None, dropped=9), "auc": figure(1, 0.5, 1, 12)}})
    assert "Quadratic kappa  undefined" in printed
    assert printed.endswith("Replicates dropped as undefined: Referable AUC 12.")


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in results_table({"\x1b[2J": {"qwk": figure(0.5, 0.4, 0.6)}})


def test_a_header_never_breaks_a_name():
    name = "synthetic_other_site_north-east_test"
    assert name in results_table({f"{name} (internal)": {"qwk": figure(0.5, 0.4, 0.6)}})


def test_a_gap_keeps_the_dashes_in_its_sets_names():
    assert gap_titles({"sets": {"a - b": {}, "c": {}}})["a - b - c"] == "a - b minus c"


def test_patients_that_could_not_be_checked_are_owned_up_to():
    run = {"name": "a", "seed": 1, "epoch": 1, "synthetic": False, "gaps": {}}
    run["sets"] = {"clinic_test": {"qwk": figure(0.5), "role": "internal", "leaks": {}}}
    assert "patient" not in run_summary(run | {"without_patient": {}})
    assert "no patient (clinic: 3)" in run_summary(run | {"without_patient": {"clinic": 3}})
    run["sets"]["clinic_test"]["seen"] = {"trained_on": 0, "tuned_on": 0}
    assert "stores no patients" in run_summary(run)
