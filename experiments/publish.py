"""Copies what may be shared of finished runs into `results/CONFIG/seedSEED`.

python experiments/publish.py runs/full/seed42

The labels and the photographs belong to their publishers, so none is copied.
"""

import argparse
import csv
import shutil
from pathlib import Path

from drjax.files import atomic_write
from drjax.runs.folder import RunFolder

REFERENCES = ("label", "gradable")  # and every header that ends in _label


def publish(run: RunFolder, results: Path) -> Path:
    record = run.read_record()
    folder = results / record["name"] / f"seed{record['seed']}"
    with atomic_write(folder) as draft:
        RunFolder(draft).predictions.mkdir(parents=True)
        for file in (run.record_file, run.history_file, run.metrics_file):
            shutil.copyfile(file, draft / file.name)
        for table in [run.splits_file, *run.predictions.glob("*.csv")]:
            _copy_without_labels(table, draft / table.relative_to(run.path))
    return folder


def _copy_without_labels(source: Path, copy: Path) -> None:
    with (
        source.open(newline="", encoding="utf-8") as old,
        copy.open("w", newline="", encoding="utf-8") as new,
    ):
        rows = csv.DictReader(old)
        headers = rows.fieldnames or ()
        kept = [name for name in headers if name not in REFERENCES and not name.endswith("_label")]
        writer = csv.DictWriter(new, kept, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument(
        "--results", type=Path, default="results", help="results/gpu for a GPU's run"
    )
    flags = parser.parse_args()
    for run in flags.runs:
        print(publish(RunFolder(run), flags.results))
