"""Measures the worklist: its size and speed by number of photographs, and what it adds to predict.

python benchmarks/worklist.py PHOTOGRAPHS [--sizes 100 10000] [--rounds 3]

It grades the folder with the shipped model, with and without a page. The pages of each size repeat
those photographs, answers and maps under other names. It needs Chromium.
"""

import argparse
import dataclasses
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from drjax import load_model
from drjax.data.predictions import read_predictions
from drjax.data.tables import TEXT
from drjax.inference.photographs import find_photographs
from drjax.report.worklist.maps import Maps, summed_maps
from drjax.report.worklist.page import write_worklist

# The script's own time for a key, and the layout that follows it.
_PRESS = """key => {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    document.body.offsetHeight;
    return performance.now() - started;
}"""
_SEARCH = """() => {
    const [search, started] = [document.getElementById("search"), performance.now()];
    search.value = "1";
    search.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - started;
}"""


def seconds(work: Callable[[], Any]) -> dict[str, float]:
    """By the clock, and on the CPU with this process's children."""
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return {"wall_s": time.perf_counter() - started, "cpu_s": sum(os.times()[:4]) - cpu}


def report_share(photographs: Path, scratch: Path, rounds: int) -> dict[str, Any]:
    """The page lies apart from the photographs, so each of them is copied or converted."""
    command = [sys.executable, "-m", "drjax", "predict", photographs, f"--output={scratch}/t.csv"]

    def run(*flags: str) -> dict[str, float]:
        return seconds(lambda: subprocess.run([*command, *flags], check=True, capture_output=True))

    # The first round fills the caches.
    turns = [(run(), run(f"--report={scratch}/{turn}.html")) for turn in range(rounds + 1)][1:]
    results = {}
    for clock in ("wall_s", "cpu_s"):
        plain, paged = (statistics.median(turn[side][clock] for turn in turns) for side in (0, 1))
        results[clock] = {"predict": plain, "with_report": paged, "ratio": paged / plain}
    return results


def pages(photographs: Path, scratch: Path, sizes: list[int]) -> dict[int, Any]:
    model = load_model()
    found = find_photographs(shutil.copytree(photographs, scratch / "photographs")).photographs
    batches = [summed_maps(*evidence) for _, evidence in model.stream_evidence(found)]
    graded, maps = (
        read_predictions(scratch / "t.csv"),
        list(map(np.concatenate, zip(*batches, strict=True))),
    )

    def measure(size: int) -> dict[str, Any]:
        page, repeated = scratch / f"of_{size}.html", np.arange(size) % len(found)
        rows = dataclasses.replace(
            graded.select(repeated),
            image=np.array([f"{row}.jpg" for row in range(size)], TEXT),
            patient=np.array([f"P{row // 2}" for row in range(size)], TEXT),
            eye=np.resize(["left", "right"], size).astype(TEXT),
        )
        files = [Path(str(found[row].source)) for row in repeated]
        shown = Maps(*(column[repeated] for column in maps))
        made = seconds(
            lambda: write_worklist(page, rows, files, shown, model.saved.origin, {}, page.name)
        )
        return {"megabytes": page.stat().st_size / 1e6, "writing": made, **in_browser(page)}

    return {size: measure(size) for size in sizes}


def in_browser(page: Path) -> dict[str, float]:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.as_uri())
        opening = tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        tab.keyboard.press("Enter")
        steps, grades = [], []
        for _ in range(10):
            steps.append(tab.evaluate(_PRESS, "ArrowDown"))
            tab.locator("[aria-current=true] .viewer.shown").wait_for()
            grades.append(tab.evaluate(_PRESS, "2"))
        return {
            "opening_ms": opening,
            "next_patient_ms": statistics.median(steps),
            "grade_ms": statistics.median(grades),
            "search_ms": tab.evaluate(_SEARCH),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[100, 10_000])
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "report": report_share(flags.photographs, Path(scratch), flags.rounds),
            "pages": pages(flags.photographs, Path(scratch), flags.sizes),
        }
    rounded = json.loads(json.dumps(results), parse_float=lambda number: round(float(number), 2))
    print(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
