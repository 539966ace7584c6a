"""Times every command and the Python interface, from start to end, beside an earlier version.

python benchmarks/commands.py [ROW...] [--released=REVISION_OR_FOLDER]

Each row is timed once on a small input and once on a large one, after a small job has filled the
caches of compiled code. The photographs are generated, and their crops are not cached. `predict`
on full-size photographs and the training step have benchmarks of their own.
"""

import argparse
import os
import random
import runpy
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from predict import ROOT, checked_out, machine

from drjax.files import read_json, write_json

make_clinic = runpy.run_path(str(ROOT / "examples" / "make_clinic.py"))["make_clinic"]
_TRAIN = "-m drjax train --config=demo --data=labels.csv --config.epochs=1 --workdir=run"
_PYTHON = "-c 'import drjax; drjax.load_model().{}'"
# The arguments of Python, the small and the large size, and whether version 0.1.0 has it.
ROWS = {
    "help": ("-m drjax evaluate --help", (0,), True),
    "import": ("-c 'import drjax'", (0,), True),
    "python_predict": (_PYTHON.format('predict("photos")'), (2, 40), True),
    "python_explain": (
        "-c 'import drjax; [*drjax.load_model().explain(\"photos\")]'",
        (2, 10),
        True,
    ),
    "embed": ("-m drjax embed photos --output=features.npz", (2, 40), False),
    "export": ("-m drjax export --output=model.onnx", (0,), False),
    "audit": ("-m drjax audit labels.csv", (10, 400), True),
    "evaluate": ("-m drjax evaluate labels.csv --output=run", (10, 80), True),
    "calibrate": ("-m drjax calibrate labels.csv --output=run", (60,), True),
    "score": ("-m drjax score labels.csv", (100, 100_000), True),
    "train": (_TRAIN, (100, 400), True),
    "report": ("-m drjax report run --output=page.html", (100,), True),
    "study": ("-m drjax study --config=full,concat --dry_run", (0,), True),
}


def write_predictions(path: Path, count: int) -> None:
    rng, lines = random.Random(0), ["image,label,patient,grade,p_referable"]
    for row in range(count):
        label = row // 2 % 5
        grade = min(4, max(0, round(rng.gauss(label, 0.6))))
        lines.append(f"{row}.jpg,{label},P{row // 2},{grade},{(grade + rng.random()) / 5}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def seconds(name: str, package: Path, count: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sample")
        make_clinic(folder, 0 if name == "score" else count // 2)
        for file in folder.rglob("*.jpg"):  # so that its crop is in no cache
            file.write_bytes(file.read_bytes() + os.urandom(8))
        if name == "score":
            write_predictions(folder / "labels.csv", count)
        for arguments in [_TRAIN] * (name == "report") + [ROWS[name][0]]:
            started = time.perf_counter()
            done = subprocess.run(
                [sys.executable, *shlex.split(arguments)],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(package)},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise RuntimeError(f"{name} failed in {package}: {done.stderr}")
        return round(time.perf_counter() - started, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument("--released", default="607845f", help="a git revision, or a folder")
    parser.add_argument("--output", type=Path, default=ROOT / "results/benchmarks_commands.json")
    flags = parser.parse_args()
    results = read_json(flags.output) if flags.rows and flags.output.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        both = {"drjax": ROOT, "released": checked_out(flags.released, Path(scratch))}
        for name in flags.rows or ROWS:
            _, sizes, is_old = ROWS[name]
            packages = both if is_old else {"drjax": ROOT}
            for package in packages.values():
                seconds(name, package, sizes[0])
            row = {
                size: {f"{who}_s": seconds(name, at, size) for who, at in packages.items()}
                for size in sizes
            }
            print(name, row, flush=True)
            results |= {"machine": machine(), name: row}
            write_json(flags.output, results)


if __name__ == "__main__":
    main()
