"""Copies what may be shared of finished runs into `results/CONFIG/seedSEED`.

python experiments/publish.py runs/full/seed42

The labels and the photographs belong to their publishers, so none is copied.
"""

import argparse
import csv
import shutil
from pathlib import Path

from drjax.files import atomic_write
from drjax.runs.folder import read_record

REFERENCES = ("label", "referable_label", "gradable")


def publish(run: Path, results: Path) -> Path:
    record = read_record(run)
    folder = results / record["name"] / f"seed{record['seed']}"
    with atomic_write(folder) as draft:
        (draft / "predictions").mkdir(parents=True)
        for name in ("config.json", "history.csv", "metrics.json"):
            shutil.copyfile(run / name, draft / name)
        for table in [run / "splits.csv", *run.glob("predictions/*.csv")]:
            _copy_without_labels(table, draft / table.relative_to(run))
    return folder


def _copy_without_labels(source: Path, copy: Path) -> None:
    with (
        source.open(newline="", encoding="utf-8") as old,
        copy.open("w", newline="", encoding="utf-8") as new,
    ):
        rows = csv.DictReader(old)
        kept = [header for header in rows.fieldnames or () if header not in REFERENCES]
        writer = csv.DictWriter(new, kept, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--results", type=Path, default="results")
    flags = parser.parse_args()
    for run in flags.runs:
        print(publish(run, flags.results))
