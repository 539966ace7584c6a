"""What the terminal shows of a scored model."""

import textwrap
from collections.abc import Mapping
from typing import Any

from drjax.report.text import WIDTH, results_table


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
            left = f"Without them, grades 0 to 4 count {'/'.join(map(str, clean['grades']))}."
        else:
            left = "No image is left without them, so these figures flatter the model."
        notes.append(f"{name} leaks ({leaks}). {left}")
    if metrics["synthetic"]:
        notes.append("SYNTHETIC figures: generated images say nothing about real eyes.")
    title = f"{metrics['name']}, seed {metrics['seed']}, epoch {metrics['epoch']}\n"
    wrapped = (textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in notes)
    return "\n".join([title, results_table(columns), *wrapped])
