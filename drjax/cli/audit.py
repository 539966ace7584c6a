"""`drjax audit DATA`"""

import argparse
import json
from collections.abc import Iterator
from typing import Any

import cv2

from drjax.cli.flags import add_set_flags, set_of
from drjax.grades import GRADE_NAMES
from drjax.report.text import printable
from drjax.workflows.audit import audit

SHOWN = 10  # entries of each list


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_set_flags(parser)
    parser.add_argument("--json", action="store_true", help="print every list whole, as JSON")


def run(flags: argparse.Namespace) -> None:
    cv2.setNumThreads(1)  # images are spread over threads instead
    found = audit(set_of(flags))
    if flags.json:
        print(json.dumps(found, indent=2))
    else:
        print(*map(printable, [*_counts(found), "", *_findings(found)]), sep="\n")


def _counts(found: dict[str, Any]) -> Iterator[str]:
    patients = f" of {found['patients']:,} patients" if found["patients"] else ""
    yield f"{found['name']}: {found['images']:,} usable images{patients}"
    if found["without_patient"]:
        yield f"{found['without_patient']:,} name no patient, so a split can part a patient's eyes."
    if answered := found["images"] - sum(found["grades"]):
        yield f"{answered:,} have only a yes or no. Of all, {found['referable']:,} are referable."
        if answered == found["images"]:
            return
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
