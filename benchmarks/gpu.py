"""Checks a GPU's results against the CPU's, and times training on it.

python benchmarks/gpu.py [ROW...] [--data_dir=data] [--output=results/benchmarks_gpu.json]

It exits with 1 if the results differ. `--toy` runs the checks and a tiny step on any device.
"""

import argparse
import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import run
import start
from harness import PEER_PYTHON, against_best_peer, contestant, interleave, machine
from workload import PAPER, Job

from drjax.files import read_json, write_json

PROBABILITY_TOLERANCE = 1e-4
STEP_TOLERANCE = 1e-2  # relative, and in full float32
PAPER_STEPS_AN_EPOCH = 259

Measure = Callable[[], dict]  # what a row has left to do once it is compiled


def on_both(function: str, *arguments: object) -> tuple[dict, dict]:
    """One call's results on the default device, and on the CPU."""
    replies = []
    for variables in ({}, {"JAX_PLATFORMS": "cpu"}):
        with contestant(function, *arguments, **variables) as ours:
            replies.append(ours.time("drjax"))
    return replies[0], replies[1]


def agreement(job: Job, photographs: int) -> Measure:
    """The shipped model's probabilities, and a step's loss and gradient in both layouts."""
    here, cpu = on_both("ours:grading", photographs)
    gap = float(np.abs(np.subtract(here["probabilities"], cpu["probabilities"])).max())
    step, cpu_step = on_both("ours:exact_step", job)
    gaps = {name: abs(step[name] / cpu_step[name] - 1) for name in ("loss", "gradient_norm")}
    agrees = gap <= PROBABILITY_TOLERANCE and all(g <= STEP_TOLERANCE for g in gaps.values())
    found = {"device": here["device"], "agrees": agrees, "probability_gap": gap, "step_gaps": gaps}
    return lambda: found


def step(running: contextlib.ExitStack, job: Job, form: str) -> Measure:
    ours = running.enter_context(contestant("ours:training", job, "stock"))
    theirs = running.enter_context(contestant("theirs:training", job, [form], python=PEER_PYTHON))
    with ThreadPoolExecutor() as pool:
        for compiling in (pool.submit(ours.time, "drjax"), pool.submit(theirs.time, form)):
            compiling.result()
    size = {"steps_a_call": job.steps}
    return lambda: size | against_best_peer(interleave(ours, theirs, rounds=5))


def epoch(running: contextlib.ExitStack) -> Measure:
    ours = running.enter_context(contestant("ours:epoch", PAPER_STEPS_AN_EPOCH))
    return functools.partial(run.time_epoch, ours, PAPER_STEPS_AN_EPOCH)


def whole_run(data: Path) -> Measure:
    """The paper's run from its command to its report, with the crops and the programs cached."""

    def train(*flags: str) -> dict:
        command = [sys.executable, "-m", "drjax", "train", "--config=full", f"--data_dir={data}"]
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            subprocess.run([*command, f"--workdir={folder}/run", *flags], check=True)
            return {"seconds": round(time.perf_counter() - started, 1)}

    train("--config.epochs=1")
    return train


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="these replace their rows in the output")
    parser.add_argument("--data_dir", type=Path, default=Path("data"), help="for whole_run")
    parser.add_argument("--output", type=Path, default=Path("results/benchmarks_gpu.json"))
    parser.add_argument("--toy", action="store_true")
    flags = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the contestants share the device
    if not flags.toy:
        os.environ["JAX_PLATFORMS"] = "cuda,cpu"  # JAX then fails at once without a GPU

    running, timed = contextlib.ExitStack(), PAPER._replace(steps=50)
    rows: dict[str, Callable[[], Measure]] = {
        "check": lambda: agreement(PAPER, 10),
        "float32": lambda: step(running, timed, "torch_cuda_graphs"),
        "bfloat16": lambda: step(
            running, timed._replace(precision="bfloat16"), "torch_cuda_graphs"
        ),
        "epoch": lambda: epoch(running),
        "whole_run": lambda: whole_run(flags.data_dir),
        "start": lambda: start.measure,
    }
    if flags.toy:
        rows = {
            "check": lambda: agreement(Job(("tiny",), (32,), 2), 1),
            "float32": lambda: step(running, Job(("b0",), (32,), 2), "torch_channels_last"),
        }
    results = read_json(flags.output) if flags.rows and flags.output.exists() else {}
    results |= machine() | {"toy": flags.toy}
    with running:
        with ThreadPoolExecutor(len(rows)) as pool:  # compiling takes minutes, and is not timed
            compiled = {name: pool.submit(rows[name]) for name in flags.rows or rows}
        print("The rows are compiled, and are now timed one at a time.", flush=True)
        for name, row in compiled.items():
            results[name] = row.result()()
            print(name, results[name], flush=True)
            write_json(flags.output, results)
    return int("check" in compiled and not results["check"]["agrees"])


if __name__ == "__main__":
    sys.exit(main())
