"""What the terminal shows of a scored model."""

import itertools
from collections.abc import Mapping
from typing import Any

from drjax.report.text import results_table, wrapped


def run_summary(metrics: Mapping[str, Any]) -> str:
    """Every set, the gaps between them, and the figures on the images that do not leak."""
    sets = metrics["sets"]
    columns = {f"{name} ({figures['role']})": figures for name, figures in sets.items()}
    columns |= {f"gap: {pair}": figures for pair, figures in metrics["gaps"].items()}
    notes = []
    for name, figures in sets.items():
        if not figures["leaks"]:
            continue
        leaks = ", ".join(f"{reason}: {count:,}" for reason, count in figures["leaks"].items())
        if clean := figures.get("leak_free"):
            columns[f"{name} without leaks"] = clean
            grades = "/".join(map(str, clean["grades"] or ()))
            left = f"Without them, grades 0 to 4 count {grades}." if grades else ""
        else:
            left = "No image is left without them, so these figures flatter the model."
        notes.append(f"{name} leaks ({leaks}). {left}")
    if caveat := patients_caveat(metrics):
        notes.append(caveat)
    if metrics["synthetic"]:
        notes.append("SYNTHETIC figures: generated images say nothing about real eyes.")
    title = f"{metrics['name']}, seed {metrics['seed']}, epoch {metrics['epoch']}"
    title += ", recalibrated\n" if "calibrated" in metrics else "\n"
    return "\n".join(filter(None, [title, results_table(columns), wrapped(notes)]))


def patients_caveat(metrics: Mapping[str, Any]) -> str:
    """Why a leak of patients may have gone unfound, or "" if all could be checked."""
    if any("seen" in figures for figures in metrics["sets"].values()):  # an evaluation
        return "A model stores no patients, so other images of its own patients may leak unseen."
    if unnamed := metrics.get("without_patient"):
        counts = ", ".join(f"{name}: {count:,}" for name, count in unnamed.items())
        return f"Some images name no patient ({counts}), so a patient's other eye may leak unseen."
    return ""


def gap_titles(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Each key of `gaps` in words. A set's own name may hold a dash."""
    return {f"{a} - {b}": f"{a} minus {b}" for a, b in itertools.permutations(metrics["sets"], 2)}
