"""Preparing 4,000 and 40,000 generated images, and scoring 10,000 and 100,000 predictions."""

import os
import tempfile
from pathlib import Path

import numpy as np
from harness import UNCACHED, Work, contestant


def preparing() -> Work:
    from drjax import base_config, tune_process
    from drjax.runs.data import Sources, assemble, open_sets

    tune_process()
    config, table = base_config(), str(Path(os.environ["DRJAX_CACHE"], "set", "labels.csv"))
    config.data.train = config.data.validation = config.data.test = (table,)
    config.preprocessing.sizes = (64, 64)
    return {"run": lambda: assemble(config, open_sets(config, Sources()))}


def _write_images(folder: Path, count: int) -> None:
    from drjax.data.sets.synthetic import write_synthetic_set

    write_synthetic_set(folder / "set", count, size=96, seed=0)


def scoring() -> Work:
    from drjax.cli.main import main

    return {"run": lambda: main(["score", str(Path(os.environ["DRJAX_CACHE"], "predictions.csv"))])}


def _write_predictions(folder: Path, count: int) -> None:
    from drjax.data.tables import write_table

    rng = np.random.default_rng(0)
    labels = rng.integers(0, 5, count)
    severity = labels + rng.normal(0, 0.7, count)
    columns = {
        "image": [f"{row}.png" for row in range(count)],
        "patient": np.arange(count) // 2,
        "label": labels,
        "grade": np.rint(severity).clip(0, 4).astype(int),
        "p_referable": 1 / (1 + np.exp(1.5 - severity)),
    }
    write_table(folder / "predictions.csv", columns)


def measure() -> dict:
    results = {}
    for job, write, usual in (
        ("preparing", _write_images, 4000),
        ("scoring", _write_predictions, 10_000),
    ):
        runs = {}
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), count)
                with contestant(f"scale:{job}", DRJAX_CACHE=folder, **UNCACHED) as worker:
                    runs[str(count)] = worker.time("run")
        small, large = runs.values()
        results[job] = {
            "time_ratio": round(large["seconds"] / small["seconds"], 2),
            "memory_ratio": round(large["peak_gb"] / small["peak_gb"], 2),
            **runs,
        }
    return results
