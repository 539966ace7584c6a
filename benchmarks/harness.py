"""Times contestants in turn, each in its own process, so that none shares a heap or threads.

A contestant is a function that sets its work up and returns named callables to time. One that
returns a dict adds it to its figures.
"""

import contextlib
import importlib
import json
import os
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
    figures = {}
    for name, replies in calls.items():
        seconds = [round(reply["seconds"], 4) for reply in replies]
        figures[f"{name}_s"] = round(statistics.median(seconds[warm_up:]), 4)
        figures[name] = {
            "first_call_s": seconds[0],
            "rounds_s": seconds[warm_up:],
            "process_peak_gb": replies[-1]["peak_gb"],
        }
    return figures


def against_best_peer(figures: dict[str, Any]) -> dict[str, Any]:
    best = min(figures["torch_channels_last_s"], figures["torch_compiled_s"])
    return {"ratio": round(figures["drjax_s"] / best, 3), "torch_tuned_s": best, **figures}


def _serve(function: str, arguments: str) -> None:
    module, name = function.split(":")
    work = getattr(importlib.import_module(module), name)(*json.loads(arguments))
    print("\nreply", json.dumps(list(work)), flush=True)
    for line in sys.stdin:
        started = time.perf_counter()
        result = work[line.strip()]()
        seconds = time.perf_counter() - started
        # Not ru_maxrss, which starts at the parent's peak.
        status = Path("/proc/self/status").read_text()
        peak_gb = round(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9, 3)
        reply = {"seconds": seconds, "peak_gb": peak_gb}
        print(
            "\nreply", json.dumps(reply | (result if isinstance(result, dict) else {})), flush=True
        )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
