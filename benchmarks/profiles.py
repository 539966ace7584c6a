"""Shows where the time goes, by kind of operation.

python benchmarks/profiles.py [ROW...]

Inference runs on one core with ONNX Runtime's profiler. The step runs on all cores with XLA's.
"""

import argparse
import collections
import gzip
import json
import re
import tempfile
from pathlib import Path

import jax
import numpy as np
import ours
from predict import machine
from workload import PAPER

from drjax.files import read_json, write_json
from drjax.inference.engines.onnx_engine import cached_graph
from drjax.inference.engines.onnx_runtime import onnxruntime, run
from drjax.inference.saved_model import SHIPPED, SavedModel, read_model

OUTPUT = Path(__file__).parents[1] / "results" / "profiles.json"
PASSES, STEPS = 20, 2


def inference(saved: SavedModel, folder: Path) -> collections.Counter:
    """Milliseconds for each photograph."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    options.profile_file_prefix = str(folder / "profile")
    options.add_free_dimension_override_by_name("batch", 1)
    session = onnxruntime.InferenceSession(cached_graph(saved), options, ["CPUExecutionProvider"])
    rng, sides = np.random.default_rng(0), [side for _, side in saved.preprocessing.views]
    for _ in range(PASSES):
        run(session, [rng.integers(0, 256, (1, side, side, 3), np.uint8) for side in sides])
    times: collections.Counter = collections.Counter()
    for event in read_json(Path(session.end_profiling())):
        if event["cat"] == "Node":
            times[_onnx_kind(event["args"])] += event["dur"] / 1000 / PASSES
    return times


def _onnx_kind(node: dict) -> str:
    if node["op_name"] != "Conv":
        return node["op_name"]
    maps, kernel = (next(iter(shape.values())) for shape in node["input_type_shape"][:2])
    if kernel[2] == 1:
        return "Conv 1x1"
    return "Conv depthwise" if kernel[1] == 1 < maps[1] else "Conv full"


def train_step(folder: Path) -> collections.Counter:
    """Milliseconds for each step. Operations that run side by side each count in full."""
    step = ours.training(PAPER)["drjax"]
    for _ in range(3):  # until the heap has stopped growing
        step()
    with jax.profiler.trace(folder):
        for _ in range(STEPS):
            step()
    times: collections.Counter = collections.Counter()
    trace = json.loads(gzip.decompress(next(folder.rglob("*.trace.json.gz")).read_bytes()))
    for event in trace["traceEvents"]:
        if "dur" in event and (operation := event.get("args", {}).get("hlo_op")):
            times[re.sub(r"\.(\d+|clone)", "", operation)] += event["dur"] / 1000 / STEPS
    return times


def main() -> None:
    rows = {
        "shipped_model": lambda folder: inference(read_model(SHIPPED), folder),
        "paper_model": lambda folder: inference(ours.paper_model(), folder),
        "train_step": train_step,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(rows)}; default: all")
    results = read_json(OUTPUT) if OUTPUT.exists() else {}
    for name in parser.parse_args().rows or rows:
        with tempfile.TemporaryDirectory() as folder:
            times = rows[name](Path(folder))
        shown = {kind: round(ms, 1) for kind, ms in times.most_common() if ms >= 0.05}
        results |= {"machine": machine(), name: {"total_ms": round(times.total(), 1), "ms": shown}}
        print(name, json.dumps(results[name]))
        write_json(OUTPUT, results)


if __name__ == "__main__":
    main()
