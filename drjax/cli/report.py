"""Makes the HTML report of a run, an evaluation or a study again, from the results in its folder.

By default it writes FOLDER/report.html, and each figure as SVG under FOLDER/figures/.
"""

import argparse

from drjax.cli.flags.values import user_path
from drjax.workflows.report import report


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=user_path,
        metavar="FOLDER",
        help="The folder of a run, an evaluation or a study.",
    )
    parser.add_argument(
        "--shareable",
        action="store_true",
        help="Leaves out photographs, file names, paths, and groups of fewer than 20 patients, "
        "and writes FOLDER/report_shareable.html instead.",
    )
    parser.add_argument(
        "--output",
        type=user_path,
        metavar="FILE.html",
        help="Writes only this file, so that FOLDER may be read-only.",
    )


def run(flags: argparse.Namespace) -> None:
    path = report(flags.folder, shareable=flags.shareable, output=flags.output)
    print(f"The report is in {path}")
