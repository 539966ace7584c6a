"""Times contestants in turn, each in its own process, so that none shares a heap or threads.

A contestant is a function that sets its work up and returns named callables to time. One that
returns a dict adds it to its results.
"""

import contextlib
import importlib
import importlib.metadata
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

Work = Mapping[str, Callable[[], Any]]
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)  # one with PyTorch and timm
FORMS = ("torch_channels_last", "torch_compiled")
UNCACHED = {"JAX_ENABLE_COMPILATION_CACHE": "false"}


class Contestant:
    def __init__(self, process: subprocess.Popen) -> None:
        self._process = process
        self.names = self._reply()

    def time(self, name: str) -> dict[str, Any]:
        print(name, file=self._process.stdin, flush=True)
        return self._reply()

    def _reply(self) -> Any:
        for line in self._process.stdout:
            if line.startswith("reply "):
                return json.loads(line.removeprefix("reply "))
        raise RuntimeError(f"{self._process.args} failed")


@contextlib.contextmanager
def contestant(
    function: str, *arguments: object, python: str = sys.executable, **variables: str
) -> Iterator[Contestant]:
    """Starts `module:function(*arguments)`, with further environment variables."""
    with subprocess.Popen(
        [python, __file__, function, json.dumps(arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    ) as process:
        yield Contestant(process)


def interleave(*contestants: Contestant, rounds: int, warm_up: int = 2) -> dict[str, Any]:
    """Each work's median seconds. Its first call, which compiles, is given apart."""
    turns = [(name, who) for who in contestants for name in who.names]
    calls: dict[str, list] = {name: [] for name, _ in turns}
    for _ in range(warm_up + rounds):
        for name, who in turns:
            calls[name].append(who.time(name))
            print(f"{name}: {calls[name][-1]['seconds']:.3f} s", file=sys.stderr)
    results = {}
    for name, replies in calls.items():
        seconds = [round(reply["seconds"], 4) for reply in replies]
        results[f"{name}_s"] = round(statistics.median(seconds[warm_up:]), 4)
        results[name] = {
            "first_call_s": seconds[0],
            "rounds_s": seconds[warm_up:],
            "cpu_s": round(statistics.median(r["cpu_seconds"] for r in replies[warm_up:]), 4),
            "process_peak_gb": replies[-1]["peak_gb"],
        }
    return results


def against_best_peer(results: dict[str, Any]) -> dict[str, Any]:
    best = min(value for name, value in results.items() if re.fullmatch("torch_.*_s", name))
    return {"ratio": round(results["drjax_s"] / best, 3), "torch_tuned_s": best, **results}


def machine() -> dict:
    peers = ("torch", "timm", "transformers")
    asked = f"from importlib.metadata import version; print(*map(version, {peers}))"
    theirs = subprocess.check_output([PEER_PYTHON, "-c", asked], text=True).split()
    packages = ("jax", "flax", "optax", "grain", "opencv-python-headless", "scikit-learn")
    cpu = dict(
        re.findall(r"^(model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    )
    return {
        "hardware": {"cpu": cpu, "cores": len(os.sched_getaffinity(0))},
        "versions": {"python": platform.python_version(), **dict(zip(peers, theirs, strict=True))}
        | {package: importlib.metadata.version(package) for package in packages},
    }


def _serve(function: str, arguments: str) -> None:
    module, name = function.split(":")
    work = getattr(importlib.import_module(module), name)(*json.loads(arguments))
    print("\nreply", json.dumps(list(work)), flush=True)
    for line in sys.stdin:
        started, cpu_started = time.perf_counter(), time.process_time()
        result = work[line.strip()]()
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        # Not ru_maxrss, which starts at the parent's peak.
        status = Path("/proc/self/status").read_text()
        peak_gb = round(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9, 3)
        reply = {"seconds": seconds, "cpu_seconds": cpu_seconds, "peak_gb": peak_gb}
        print(
            "\nreply", json.dumps(reply | (result if isinstance(result, dict) else {})), flush=True
        )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
