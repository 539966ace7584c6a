"""Measures every row, or the named ones, and writes them with the hardware and the versions."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
from pathlib import Path

import bootstrap
import scale
import start
import train_step
from harness import PEER_PYTHON, UNCACHED, against_best_peer, contestant, interleave
from workload import BATCH

from drjax.files import read_json, write_json


def inference(precision: str, layout: str) -> dict:
    with (
        contestant("ours:inference", precision, layout, **UNCACHED) as ours,
        contestant("theirs:inference", precision, python=PEER_PYTHON) as theirs,
    ):
        return against_best_peer(interleave(ours, theirs, rounds=9, warm_up=3))


def epoch(steps: int = 30) -> dict:
    with contestant("ours:epoch", steps) as ours:
        both = ours.time("both")
    bare = both["bare_steps_s"]
    return {
        "ratio": round((both["seconds"] - bare) / bare, 3),
        "steps": steps,
        "with_loader_s": round(both["seconds"] - bare, 2),
        "bare_steps_s": round(bare, 2),
        "process_peak_gb": both["peak_gb"],
    }


def loader(steps: int = 20) -> dict:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with (
            contestant("ours:loading", steps) as ours,
            contestant("theirs:loading", steps, python=PEER_PYTHON) as theirs,
        ):
            figures = interleave(ours, theirs, rounds=5, warm_up=1)
    finally:
        os.sched_setaffinity(0, cores)
    rates = {
        f"{n}_images_per_s": round(steps * BATCH / figures[f"{n}_s"]) for n in ("drjax", "torch")
    }
    return {"speed_up": round(figures["torch_s"] / figures["drjax_s"], 3), **rates, **figures}


def machine() -> dict:
    asked = "from importlib.metadata import version; print(version('torch'), version('timm'))"
    torch, timm = subprocess.check_output([PEER_PYTHON, "-c", asked], text=True).split()
    packages = ("jax", "flax", "optax", "grain", "opencv-python-headless", "scikit-learn")
    cpu = dict(
        re.findall(r"^(model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    )
    return {
        "hardware": {"cpu": cpu, "cores": len(os.sched_getaffinity(0))},
        "versions": {"python": platform.python_version(), "torch": torch, "timm": timm}
        | {package: importlib.metadata.version(package) for package in packages},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="these replace their rows in the output")
    parser.add_argument("--output", type=Path, default=Path("results/benchmarks.json"))
    parser.add_argument("--precision", default="float32", help="for the step and inference")
    parser.add_argument("--layout", default="auto", help="likewise: stock or tuned")
    flags = parser.parse_args()
    rows = {
        "train_step": lambda: train_step.measure(flags.precision, flags.layout),
        "inference": lambda: inference(flags.precision, flags.layout),
        "bootstrap": bootstrap.measure,
        "epoch": epoch,
        "loader": loader,
        "start": start.measure,
        "scale": scale.measure,
    }
    results = read_json(flags.output) if flags.rows and flags.output.exists() else {}
    results |= machine() | {"precision": flags.precision, "layout": flags.layout}
    for name in flags.rows or rows:
        results[name] = rows[name]()
        print(name, json.dumps(results[name]), flush=True)
        write_json(flags.output, results)


if __name__ == "__main__":
    main()
