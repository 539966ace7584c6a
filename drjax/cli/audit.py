"""Checks a set of photographs before you spend hours on it.

It finds bad files, copies, leaks between splits, dirt on the camera, and labels that can be guessed
without the retina. It needs no model, and labels are optional, so DATA may also be a plain folder
of photographs. The exit status is 0 whenever the set could be opened.
"""

import argparse
import json
import sys

import cv2

from drjax.cli.flags.tables import DATA_DIR, add_set_flags, named_columns, set_of
from drjax.cli.flags.values import user_path
from drjax.data.examples import LabelledSet
from drjax.data.sets.grade_folders import NoLabels
from drjax.errors import UserError
from drjax.report.audit_text import audit_summary
from drjax.report.text import wrapped
from drjax.workflows.audit import audit, unlabelled_folder


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_set_flags(parser)
    parser.add_argument(
        "--no_labels",
        action="store_true",
        help="Treats DATA as a plain folder of photographs, even if its subfolders look like "
        "grades.",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="Prints the findings as JSON, with every list in full. By default each list shows "
        "its first ten entries.",
    )
    parser.add_argument(
        "--output",
        type=user_path,
        metavar="FILE.png",
        help="Draws the dirt that is on the camera into this picture. It never replaces a file "
        "of yours.",
    )


def run(flags: argparse.Namespace) -> None:
    cv2.setNumThreads(1)  # images are spread over threads instead
    found = audit(_photographs(flags), flags.output)
    print(json.dumps(found.to_json(), indent=2) if flags.json else audit_summary(found))
    if flags.output and found.dirt is None:
        note = f"{flags.output} was not written, since the camera could not be checked."
    elif flags.output:
        note = f"The picture of what is on the camera is in {flags.output}"
    else:
        note = "To see the dirt, add --output=dirt.png" if found.dirt else ""
    if note:
        print(wrapped([note]), file=sys.stderr if flags.json else sys.stdout)


def _photographs(flags: argparse.Namespace) -> LabelledSet:
    if flags.no_labels:
        if flags.images or flags.data_dir != DATA_DIR or named_columns(flags):
            raise UserError(
                "--no_labels reads a plain folder of photographs, without any table. Leave out "
                "--images, --data_dir and the column flags."
            )
        return unlabelled_folder(flags.data)
    try:
        return set_of(flags)
    except NoLabels:
        return unlabelled_folder(flags.data)
    except UserError as error:
        if not flags.data.is_dir():
            raise
        raise UserError(f"{error}\nTo check the photographs alone, add --no_labels.") from None
