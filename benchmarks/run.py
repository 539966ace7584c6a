"""Measures every row, or the named ones, and writes them with the hardware and the versions."""

import argparse
import json
import os
from pathlib import Path

import bootstrap
import scale
import start
import train_step
from harness import PEER_PYTHON, Contestant, contestant, interleave, machine
from workload import BATCH, PAPER

from drjax.files import read_json, write_json


def epoch(steps: int = 30) -> dict:
    with contestant("ours:epoch", steps) as ours:
        return time_epoch(ours, steps)


def time_epoch(ours: Contestant, steps: int) -> dict:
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
            contestant("their_loader:loading", steps, python=PEER_PYTHON) as theirs,
        ):
            times = interleave(ours, theirs, rounds=5, warm_up=1)
    finally:
        os.sched_setaffinity(0, cores)
    rates = {
        f"{n}_images_per_s": round(steps * BATCH / times[f"{n}_s"]) for n in ("drjax", "torch")
    }
    return {"speed_up": round(times["torch_s"] / times["drjax_s"], 3), **rates, **times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="these replace their rows in the output")
    parser.add_argument("--output", type=Path, default=Path("results/benchmarks.json"))
    parser.add_argument("--precision", default="float32", help="for the step")
    parser.add_argument("--layout", default="auto", help="likewise: stock or tuned")
    flags = parser.parse_args()
    rows = {
        "train_step": lambda: train_step.measure(
            PAPER._replace(precision=flags.precision), flags.layout
        ),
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
