"""`drjax audit DATA`"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from drjax.cli.columns import add_column_flags, named_columns
from drjax.data.sets import open_set
from drjax.grades import GRADE_NAMES
from drjax.workflows.audit import audit

SHOWN = 10  # entries of each list


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", help="a known set's folder or name, a label table, or a folder per grade"
    )
    parser.add_argument("--images", type=Path, help="the photographs' folder; default: the table's")
    parser.add_argument("--data_dir", type=Path, default="data", help="holds the known sets")
    parser.add_argument("--json", action="store_true", help="print every list whole, as JSON")
    add_column_flags(parser, ["image", "label", "patient", "split", "gradable"])


def run(flags: argparse.Namespace) -> None:
    cv2.setNumThreads(1)  # images are spread over threads instead
    here = Path(flags.data)  # a folder named like a known set is that folder
    source = str(here.absolute()) if here.exists() else flags.data
    found = audit(open_set(source, flags.data_dir, flags.images, named_columns(flags)))
    if flags.json:
        print(json.dumps(found, indent=2))
    else:
        print(*map(_printable, [*_counts(found), "", *_findings(found)]), sep="\n")


def _counts(found: dict[str, Any]) -> Iterator[str]:
    patients = f" of {found['patients']:,} patients" if found["patients"] else ""
    yield f"{found['name']}: {found['images']:,} usable images{patients}"
    if found["without_patient"]:
        yield f"{found['without_patient']:,} name no patient, so a split can part a patient's eyes."
    columns = {"all": found["grades"], **found["splits"]}
    yield ""
    yield f"{'Grade':<16}" + "".join(f"{name:>12}" for name in columns)
    for grade, name in enumerate(GRADE_NAMES):
        yield f"{grade} {name:<14}" + "".join(f"{row[grade]:>12,}" for row in columns.values())


def _findings(found: dict[str, Any]) -> Iterator[str]:
    def with_reasons(key: str) -> list[str]:
        return [f"{image}: {found['reasons'][image]}" for image in found[key]]

    def joined(key: str) -> list[str]:
        return [", ".join(group) for group in found[key]]

    sections = {
        "Missing files": found["missing"],
        "Unreadable files": with_reasons("unreadable"),
        "Ungradable": with_reasons("ungradable"),
        "Photographs without a label": found["unlabelled"],
        "Repeated rows, counted once": found["repeated_rows"],
        "Groups of identical files": joined("identical"),
        "Groups of near-identical photographs": joined("near_identical"),
        "Copies with conflicting grades": [
            ", ".join(f"{image} ({grade})" for image, grade in group.items())
            for group in found["conflicting_grades"]
        ],
    }
    if found["splits"]:
        sections["Patients on both sides of the split"] = list(found["patients_across_splits"])
        sections["Copies on both sides of the split"] = joined("copies_across_splits")
    for title, entries in sections.items():
        yield f"{title}: {len(entries):,}"
        yield from (f"  {entry}" for entry in entries[:SHOWN])
        if len(entries) > SHOWN:
            yield f"  and {len(entries) - SHOWN:,} more, which --json lists"


def _printable(line: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
