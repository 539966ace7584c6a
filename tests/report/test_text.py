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
