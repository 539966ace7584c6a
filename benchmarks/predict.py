"""`predict` on 4288×2848 JPEGs, against the model's own time plus a reduced-size decode.

python benchmarks/predict.py [--model=RUN] [--images=FOLDER] [--timed=96] [--files 500 5000]

By default the model is the paper's with random weights, and the JPEGs are generated.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from joblib import cpu_count
from PIL import Image

from drjax import base_config, load_model, tune_process
from drjax.data.sets.synthetic import draw_fundus
from drjax.fundus.pipeline import Preprocessing
from drjax.inference.engines import BATCH_SIZE
from drjax.inference.forward import compile_inference
from drjax.inference.saved_model import ImageSet, SavedModel, write_model
from drjax.model.grader import Architecture, Compute
from drjax.runs.config import views_of
from drjax.runs.starting_point import first_variables
from drjax.runtime.devices import replicate
from drjax.workflows.predict import predict

WIDTH, HEIGHT = 4288, 2848
ROUNDS = 3


def write_jpegs(folder: Path) -> list[Path]:
    """One of each grade, with a sensor's noise, which is what makes a JPEG slow to decode."""
    rng, paths = np.random.default_rng(0), [folder / f"{grade}.jpg" for grade in range(5)]
    for grade, path in enumerate(paths):
        eye = Image.fromarray(draw_fundus(grade, rng, HEIGHT // 4, site=1)[0])
        frame = Image.new("RGB", (WIDTH, HEIGHT))
        frame.paste(eye.resize((4 * eye.width, HEIGHT)), (WIDTH // 2 - 2 * eye.width, 0))
        noise = rng.integers(4, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
        Image.fromarray(np.minimum(frame, 250) + noise).save(path, quality=92)
    return paths


def write_random_model(folder: Path) -> Path:
    ramp = np.tile(np.linspace(0, 1, 256), (3, 1))
    unseen = ImageSet(np.empty((0, 32), np.uint8), np.empty((0, 64), np.uint8))
    model = SavedModel(
        Architecture(),
        Preprocessing(views_of(base_config()), reference=ramp),
        first_variables(Architecture(), ("random",), jax.random.key(0)),
        trained_on=unseen,
        tuned_on=unseen,
        origin={"name": "random", "seed": 0, "epoch": 0, "sites": [], "synthetic": True},
    )
    write_model(folder, model)
    return folder


def linked(folder: Path, jpegs: Sequence[Path], count: int) -> Path:
    folder.mkdir()
    for index, jpeg in zip(range(count), itertools.cycle(jpegs)):
        (folder / f"{index}.jpg").symlink_to(jpeg.resolve())
    return folder


def whole_command(model: Path, photographs: Path) -> dict[str, float]:
    flags = [str(photographs), f"--model={model}", f"--output={photographs}.csv"]
    command = [sys.executable, "-m", "drjax", "predict", *flags]
    started, to_stderr = time.perf_counter(), [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawn(sys.executable, command, os.environ, file_actions=to_stderr)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": time.perf_counter() - started, "peak_gb": usage.ru_maxrss * unit / 1e9}


def speed(model_folder: Path, photographs: Path) -> dict[str, Any]:
    """Median seconds an image, after a round that compiles. The bare decode has one thread."""
    tune_process()
    model, paths = load_model(model_folder), list(photographs.iterdir())
    saved, table = model.saved, photographs.with_suffix(".csv")
    inference = compile_inference(saved.architecture, Compute())
    variables = replicate(saved.variables)
    views = [np.zeros((model.batch_size, s, s, 3), np.uint8) for _, s in saved.preprocessing.views]

    def run_model() -> None:
        for _ in range(0, len(paths), model.batch_size):
            jax.block_until_ready(inference(variables, views))

    def decode() -> None:
        for path in paths:
            with Image.open(path) as jpeg:
                jpeg.draft(None, (saved.preprocessing.crop_size,) * 2)
                jpeg.load()

    work: dict[str, Callable[[], Any]] = {
        "model_s": run_model,
        "decode_s": decode,
        "predict_s": lambda: predict(model, [photographs], table, page=None),
    }
    rounds: dict[str, list[float]] = {name: [] for name in work}
    for _, (name, call) in itertools.product(range(1 + ROUNDS), work.items()):
        started = time.perf_counter()
        call()
        rounds[name].append((time.perf_counter() - started) / len(paths))
    median = {name: statistics.median(seconds[1:]) for name, seconds in rounds.items()}
    ratio = median["predict_s"] / (median["model_s"] + median["decode_s"])
    return {"ratio": ratio, "target": 1.5, **median, "images": len(paths)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--images", type=Path, help="a folder with .jpg files, at any depth")
    parser.add_argument("--timed", type=int, default=96, help="images in a timed round")
    parser.add_argument("--files", type=int, nargs=2, default=[500, 5000], help="for peak memory")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jpegs = sorted(flags.images.rglob("*.jpg")) if flags.images else write_jpegs(folder)
        model = flags.model or write_random_model(folder / "model")
        # Before this process grows, since a child's peak starts at its parent's.
        whole_command(model, linked(folder / "compile", jpegs, BATCH_SIZE))
        few, many = (whole_command(model, linked(folder / f"{n}", jpegs, n)) for n in flags.files)
        timed = -(-flags.timed // BATCH_SIZE) * BATCH_SIZE
        with Image.open(jpegs[0]) as first:
            size = first.size
        figures = {
            **speed(model, linked(folder / "timed", jpegs, timed)),
            "memory_ratio": many["peak_gb"] / few["peak_gb"],
            "whole_command": dict(zip(flags.files, (few, many), strict=True)),
            "model": "given" if flags.model else "B0 and B3, random weights",
            "jpegs": {
                "synthetic": not flags.images,
                "size": size,
                "mean_mb": statistics.mean(jpeg.stat().st_size for jpeg in jpegs) / 1e6,
            },
            "hardware": f"{cpu_count()} cores, {jax.devices()[0].device_kind}",
        }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
