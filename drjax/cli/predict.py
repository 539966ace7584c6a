"""`drjax predict PATH... [--model=DIR] [--output=grades.csv]`"""

import argparse
import os
from pathlib import Path

from drjax.cli.flags import add_column_flags, add_model_flags, model_of, named_columns, user_path
from drjax.errors import UserError
from drjax.report.review_text import grading_summary, patients_summary
from drjax.runtime.devices import explain_out_of_memory
from drjax.runtime.process import tune_process
from drjax.workflows.predict import PatientFiles, predict

DEFAULT_TABLE = Path("grades.csv")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", type=user_path, nargs="+", metavar="PATH", help="photographs, or folders to search"
    )
    parser.add_argument(
        "--output", type=user_path, help=f"the CSV table; default: a new {DEFAULT_TABLE}"
    )
    parser.add_argument(
        "--report", type=user_path, help="an HTML page to review, highest risk first"
    )
    parser.add_argument(
        "--patients",
        type=user_path,
        metavar="TABLE",
        help="says whose photograph is whose: image, patient, and optionally eye and visit",
    )
    parser.add_argument(
        "--patient_output",
        type=user_path,
        metavar="FILE.csv",
        help="with --patients: the CSV table to write, with a row for each patient",
    )
    add_model_flags(parser)
    add_column_flags(parser, ["image", "patient", "eye", "visit"])


def run(flags: argparse.Namespace) -> None:
    tune_process()
    patient_files = _patient_files(flags)
    table, page = flags.output or _unused_default(), flags.report
    model = model_of(flags)
    with explain_out_of_memory(model.batch_size, "--batch_size"):
        rows, passed_over, patients = predict(model, flags.paths, table, page, patient_files)
    print(grading_summary(rows, passed_over, model.saved.origin))
    print(f"\nThe table is {table}" + (f", and the page is {page}" if page else ""))
    if patients is not None:
        print(f"\n{patients_summary(patients, len(rows))}")
        print(f"The patients' table is {flags.patient_output}")
    if not rows.graded.any():
        raise UserError("Nothing could be graded. The table's status column says why.")


def _unused_default() -> Path:
    """It may hold another folder's grades, and nobody has asked to lose them."""
    if os.path.lexists(DEFAULT_TABLE):
        raise UserError(
            f"{DEFAULT_TABLE} exists. Name another table with --output, or replace it with "
            f"--output={DEFAULT_TABLE}."
        )
    return DEFAULT_TABLE


def _patient_files(flags: argparse.Namespace) -> PatientFiles | None:
    if flags.patients and flags.patient_output:
        return PatientFiles(flags.patients, named_columns(flags), flags.patient_output)
    if flags.patients or flags.patient_output:
        raise UserError(
            "--patients names the table that says whose photograph is whose, and --patient_output "
            "the table to write. Give both."
        )
    return None
