"""`drjax report FOLDER`"""

import argparse

from drjax.cli.flags import user_path
from drjax.workflows.report import report


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=user_path, help="the folder of a run, an evaluation or a study"
    )
    parser.add_argument(
        "--shareable", action="store_true", help="leave out photographs and file names"
    )
    parser.add_argument(
        "--output",
        type=user_path,
        metavar="FILE.html",
        help="write only this file; default: FOLDER/report.html, or report_shareable.html",
    )


def run(flags: argparse.Namespace) -> None:
    path = report(flags.folder, shareable=flags.shareable, output=flags.output)
    print(f"The report is in {path}")
