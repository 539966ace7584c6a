"""Checks a GPU's results against the CPU's, and times it beside PyTorch with CUDA graphs.

python benchmarks/gpu.py [--output=gpu.json]

It exits with 1 if the results differ. `--toy` runs the checks and a tiny step on any device.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import run
import train_step
from harness import contestant, machine
from workload import PAPER, Job

from drjax.files import write_json

PROBABILITY_TOLERANCE = 1e-4
STEP_TOLERANCE = 1e-2  # relative, and in full float32


def on_both(function: str, *arguments: object) -> tuple[dict, dict]:
    """One call's results on the default device, and on the CPU."""
    replies = []
    for variables in ({}, {"JAX_PLATFORMS": "cpu"}):
        with contestant(function, *arguments, **variables) as ours:
            replies.append(ours.time("drjax"))
    return replies[0], replies[1]


def agreement(job: Job, photographs: int) -> dict:
    """The shipped model's probabilities, and a step's loss and gradient in both layouts."""
    here, cpu = on_both("ours:grading", photographs)
    gap = float(np.abs(np.subtract(here["probabilities"], cpu["probabilities"])).max())
    step, cpu_step = on_both("ours:exact_step", job)
    gaps = {name: abs(step[name] / cpu_step[name] - 1) for name in ("loss", "gradient_norm")}
    agrees = gap <= PROBABILITY_TOLERANCE and all(g <= STEP_TOLERANCE for g in gaps.values())
    return {"device": here["device"], "agrees": agrees, "probability_gap": gap, "step_gaps": gaps}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu.json"))
    parser.add_argument("--toy", action="store_true")
    flags = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the device
    if not flags.toy:
        os.environ["JAX_PLATFORMS"] = "cuda,cpu"  # JAX then fails at once without a GPU

    checked = Job(("tiny",), (32,), 2) if flags.toy else PAPER
    results = machine() | {"toy": flags.toy, "check": agreement(checked, 1 if flags.toy else 10)}
    print("check", results["check"], flush=True)
    write_json(flags.output, results)

    timed = Job(("b0",), (32,), 2, steps=2) if flags.toy else PAPER._replace(steps=50)
    forms = ["torch_channels_last" if flags.toy else "torch_cuda_graphs"]
    for precision in ("float32",) if flags.toy else ("float32", "bfloat16"):
        row = train_step.measure(timed._replace(precision=precision), "stock", forms)
        results[f"train_step_{precision}"] = {"target": 0.9, "steps_a_call": timed.steps, **row}
        print(precision, f"{row['ratio']}× PyTorch's time", flush=True)
        write_json(flags.output, results)
    if not flags.toy:
        results["epoch"] = {"target": 1.1, **run.epoch(steps=259)}
        write_json(flags.output, results)
    return int(not results["check"]["agrees"])


if __name__ == "__main__":
    sys.exit(main())
