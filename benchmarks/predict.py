"""Times inference beside its peers, in turns within one run, and writes the ratios as JSON.

python benchmarks/predict.py [ROW...] [--released=REVISION_OR_FOLDER] [--images=FOLDER]

The commands are timed with their caches warm. `network` and `paper_model` need PyTorch, in this
Python or in the one that PEER_PYTHON names. Without `--images`, the JPEGs are generated.
"""

import argparse
import csv
import dataclasses
import functools
import importlib.metadata
import itertools
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import PEER_PYTHON, Work, contestant, interleave

from drjax.files import cache_dir, read_json, write_json

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT = 4288, 2848
TARGETS = {"one_photograph": 0.33, "folder": 0.5, "network": 1.05, "paper_model": 0.75}
MOST_GB = 1.5
CORES = len(os.sched_getaffinity(0))

# This process imports little, since a child's peak memory starts at its parent's. The functions
# that return Work run in processes of their own.


def jpegs(folder: str) -> Work:
    """One of each grade, with a sensor's noise, which is what makes a JPEG slow to decode."""
    import numpy as np
    from PIL import Image

    from drjax.data.sets.synthetic import draw_fundus

    rng = np.random.default_rng(0)
    for grade in range(5):
        eye = Image.fromarray(draw_fundus(grade, rng, HEIGHT // 4, site=1)[0])
        frame = Image.new("RGB", (WIDTH, HEIGHT))
        frame.paste(eye.resize((4 * eye.width, HEIGHT)), (WIDTH // 2 - 2 * eye.width, 0))
        noise = rng.integers(4, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
        Image.fromarray(np.minimum(frame, 250) + noise).save(f"{folder}/{grade}.jpg", quality=92)
    return {}


def graphs() -> Work:
    """One pass of the shipped network, without its flips. Both graphs run with the same options."""
    import numpy as np

    from drjax.inference.engines.onnx_runtime import open_session
    from drjax.inference.export import to_onnx
    from drjax.inference.saved_model import SHIPPED, read_model

    saved = read_model(SHIPPED)
    once = dataclasses.replace(saved, architecture=dataclasses.replace(saved.architecture, flips=1))
    (backbone,), ((_, side),) = saved.architecture.backbones, saved.preprocessing.views
    theirs = cache_dir() / "benchmarks" / f"torch_{backbone}_{side}.onnx"
    if not theirs.exists():
        theirs.parent.mkdir(parents=True, exist_ok=True)
        script = ROOT / "benchmarks" / "peer_export.py"
        subprocess.run([PEER_PYTHON, script, backbone, str(side), theirs], check=True)
    view = np.random.default_rng(0).integers(0, 256, (1, side, side, 3), np.uint8)
    both = {"drjax": to_onnx(once, saved.calibration), "torch_export": theirs.read_bytes()}
    return {
        name: functools.partial(open_session(graph, CORES, 1).run, None, {"view0": view})
        for name, graph in both.items()
    }


def default_engine() -> Work:
    """The paper's model with random weights, on the batch that PyTorch gets."""
    from ours import paper_model
    from workload import BATCH, random_batch

    from drjax.inference.engines.onnx_engine import OnnxEngine

    engine = OnnxEngine(paper_model(), False, BATCH, CORES)
    rows = list(zip(*random_batch()["views"], strict=True))
    return {"drjax": lambda: list(engine.infer(lambda row: (None, row), rows))}


def network() -> dict[str, Any]:
    with contestant("predict:graphs") as both:
        times = interleave(both, rounds=60, warm_up=5)
    return {"ratio": times["drjax_s"] / times["torch_export_s"], **times}


def paper_model() -> dict[str, Any]:
    with (
        contestant("predict:default_engine") as ours,
        contestant("theirs:inference", "float32", python=PEER_PYTHON) as theirs,
    ):
        times = interleave(ours, theirs, rounds=7, warm_up=2)
    best = min(times["torch_compiled_s"], times["torch_channels_last_s"])
    return {"ratio": times["drjax_s"] / best, "torch_best_s": best, **times}


def commands(released: Path, files: Sequence[Path], count: int, rounds: int) -> dict[str, Any]:
    """`drjax predict` from start to end, each version with its own shipped model."""
    packages = {"drjax": ROOT, "released": released}
    for package in packages.values():  # the released version compiles for each batch size up to 4
        predict(package, files, min(count, 4))
    runs: dict[str, list] = {name: [] for name in packages}
    for _, (name, package) in itertools.product(range(rounds), packages.items()):
        runs[name].append(predict(package, files, count))
        print(name, runs[name][-1], file=sys.stderr)
    median = {f"{name}_s": statistics.median(run["seconds"] for run in runs[name]) for name in runs}
    return {
        "ratio": median["drjax_s"] / median["released_s"],
        "photographs": count,
        **median,
        **{f"{name}_peak_gb": max(run["peak_gb"] for run in runs[name]) for name in runs},
        **runs,
    }


def predict(package: Path, files: Sequence[Path], count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "photographs")).mkdir()
        for index, file in zip(range(count), itertools.cycle(files)):
            (folder / f"{index}.jpg").symlink_to(file.resolve())
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "drjax", "predict", folder],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(package)},
            stdout=subprocess.DEVNULL,
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise RuntimeError(f"predict failed in {package}")
        with Path(scratch, "grades.csv").open(encoding="utf-8") as table:
            graded = sum(row["status"] == "ok" for row in csv.DictReader(table))
    return {
        "seconds": round(seconds, 3),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 3),
        "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 3),
        "graded": graded,  # a refused photograph skips the network
    }


def checked_out(released: str, scratch: Path) -> Path:
    if Path(released, "drjax").is_dir():
        return Path(released).resolve()
    archive = scratch / "released.tar"
    subprocess.run(
        ["git", "archive", f"--output={archive}", released, "drjax"], cwd=ROOT, check=True
    )
    subprocess.run(["tar", "--extract", f"--file={archive}"], cwd=scratch, check=True)
    return scratch


def machine() -> dict[str, Any]:
    cpu = Path("/proc/cpuinfo").read_text()
    return {
        "cpu": re.findall(r"^model name\s*: (.*)", cpu, re.M)[:1],
        "cores": CORES,
        "instructions": sorted(set(re.findall(r"\b(?:avx2|avx512f|avx512_bf16|amx_bf16)\b", cpu))),
        "python": platform.python_version(),
        **{package: importlib.metadata.version(package) for package in ("jax", "onnxruntime")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(TARGETS)}; default: all")
    parser.add_argument("--released", default="607845f", help="a git revision, or a folder")
    parser.add_argument("--images", type=Path, help="a folder with .jpg files, at any depth")
    parser.add_argument("--count", type=int, default=200, help="photographs in the folder")
    parser.add_argument("--rounds", type=int, default=1, help="turns of each version on the folder")
    parser.add_argument("--output", type=Path, default=ROOT / "results/benchmarks_predict.json")
    flags = parser.parse_args()
    if unknown := set(flags.rows) - set(TARGETS):
        parser.error(f"there is no row {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        if not flags.images:
            with contestant("predict:jpegs", scratch):
                pass
        if not (files := sorted(Path(flags.images or scratch).rglob("*.jpg"))):
            parser.error(f"{flags.images} holds no .jpg file")
        released = checked_out(flags.released, Path(scratch))
        rows = {
            "one_photograph": lambda: commands(released, files, count=1, rounds=3),
            "folder": lambda: commands(released, files, flags.count, flags.rounds),
            "network": network,
            "paper_model": paper_model,
        }
        results = read_json(flags.output) if flags.rows and flags.output.exists() else {}
        results |= {
            "machine": machine(),
            "shipped": read_json(ROOT / "drjax/shipped_model/model.json")["architecture"],
            "jpegs": {
                "synthetic": not flags.images,
                "mean_mb": round(statistics.mean(file.stat().st_size for file in files) / 1e6, 2),
            },
        }
        for name in flags.rows or rows:
            row = rows[name]()
            met = row["ratio"] <= TARGETS[name] and row.get("drjax_peak_gb", 0) < MOST_GB
            results[name] = {"target": TARGETS[name], "met": met, **row}
            write_json(flags.output, results)
            print(name, json.dumps({k: v for k, v in results[name].items() if _is_number(v)}))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


if __name__ == "__main__":
    main()
