"""`drjax predict PATH... --model=DIR --output=grades.csv`"""

import argparse

from drjax.cli.model_flags import add_model_flags, model_of
from drjax.cli.paths import user_path
from drjax.errors import UserError
from drjax.process import tune_process
from drjax.report.review_text import grading_summary
from drjax.training.devices import explain_out_of_memory
from drjax.workflows.predict import predict


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", type=user_path, nargs="+", metavar="PATH", help="photographs, or folders to search"
    )
    parser.add_argument("--output", type=user_path, required=True, help="the CSV table to write")
    parser.add_argument(
        "--report", type=user_path, help="an HTML page to review, highest risk first"
    )
    add_model_flags(parser)


def run(flags: argparse.Namespace) -> None:
    tune_process()
    model = model_of(flags)
    table, page = flags.output, flags.report
    with explain_out_of_memory(flags.batch_size, "--batch_size"):
        rows, passed_over = predict(model, flags.paths, table, page)
    print(grading_summary(rows, passed_over, model.saved.origin))
    print(f"\nThe table is {table}" + (f", and the page is {page}" if page else ""))
    if not rows.graded.any():
        raise UserError("Nothing could be graded. The table's status column says why.")
