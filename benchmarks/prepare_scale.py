"""Time and peak memory of preparing a generated set, and one ten times its size.

python benchmarks/prepare_scale.py [--count=4000] [--size=300]
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from drjax.data.cache import prepare
from drjax.data.sets import open_set
from drjax.data.synthetic import write_synthetic_set

DRAWN = 100  # drawing is slower than preparing, so the other files are these with a new tail


def write_set(folder: Path, count: int, size: int) -> Path:
    write_synthetic_set(folder / "drawn", DRAWN, size, seed=0)
    drawn = [path.read_bytes() for path in sorted((folder / "drawn/images").iterdir())]
    (folder / "set/0").mkdir(parents=True)
    for index in range(count):
        (folder / f"set/0/{index}.png").write_bytes(drawn[index % DRAWN] + b"%d" % index)
    return folder / "set"


def measure(data: Path, size: int) -> dict[str, float]:
    os.environ["DRJAX_CACHE"] = str(data.with_name("cache"))
    start, start_cpu = time.perf_counter(), time.process_time()
    prepare(open_set(str(data), data).examples, size)
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - start_cpu,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4000)
    parser.add_argument("--size", type=int, default=300)
    flags = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    for count in (flags.count, 10 * flags.count):
        with tempfile.TemporaryDirectory() as folder:
            data = write_set(Path(folder), count, flags.size)
            for cache in ("cold", "warm"):
                with ProcessPoolExecutor(1, spawn) as fresh_process:
                    figures = fresh_process.submit(measure, data, flags.size).result()
                print(count, cache, *(f"{k}={v:.1f}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()
