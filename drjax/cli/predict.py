"""Grades fundus photographs for diabetic retinopathy, and writes a table with a row for each.

A photograph that cannot be graded gets a status that says why, and never ends the job. If the job
is stopped, run the same command to continue. The exit status is 0 if any photograph was graded. The
grades are for research, and are not a diagnosis.
"""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from drjax.cli.flags.model import add_model_flags, add_threshold_flag, model_of
from drjax.cli.flags.tables import add_column_flags, named_columns
from drjax.cli.flags.values import user_path
from drjax.data.tables.headers import setting_of
from drjax.errors import UserError
from drjax.inference.progress import progress_file
from drjax.report.audit_text import dirt_advisory
from drjax.report.review_text import grading_summary, patients_summary
from drjax.report.text import wrapped
from drjax.report.worklist import pictures_folder
from drjax.runtime.memory import explain_out_of_memory
from drjax.runtime.process import tune_process
from drjax.workflows.predict import PatientFiles, predict

DEFAULT_TABLE = Path("grades.csv")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument(
        "--output",
        type=user_path,
        metavar="FILE.csv",
        help="The CSV table to write. It never replaces a file of yours, or a table that you "
        f"have changed. Default: {DEFAULT_TABLE}, which must not exist yet.",
    )
    parser.add_argument(
        "--report",
        type=user_path,
        metavar="FILE.html",
        help="Also writes a worklist: a page on which a person can review and correct the "
        "grades, with the most urgent patients first.",
    )
    parser.add_argument(
        "--patients",
        type=user_path,
        metavar="TABLE",
        help="A table that says whose photograph is whose. It needs the columns image and "
        "patient, and may have eye, visit and site. Default: patients are found from DICOM "
        "tags or the files' names.",
    )
    parser.add_argument(
        "--patient_output",
        type=user_path,
        metavar="FILE.csv",
        help="Also writes a CSV table with one row for each patient.",
    )
    add_model_flags(parser)
    add_threshold_flag(parser)
    add_column_flags(parser, ["image", "patient", "eye", "visit", "site"])


def run(flags: argparse.Namespace) -> None:
    tune_process()
    patient_files = _patient_files(flags)
    table, page = flags.output or _unused_default(), flags.report
    model = model_of(flags, flags.threshold)
    with long_job(table, model.batch_size):
        job = predict(model, flags.paths, table, page, patient_files)
    origin = model.saved.origin
    print(grading_summary(job.rows, job.passed_over, origin, job.resumed, model.min_quality))
    if advice := dirt_advisory(job.camera_dirt):
        print(f"\n{wrapped([advice])}")
    print(f"\nThe table is {table}" + (f", and the page is {page}" if page else ""))
    if page and (pictures := pictures_folder(page)).exists():
        print(f"The page shows photographs from {pictures}, so keep the two together.")
    if job.patients is not None:
        print(f"\n{patients_summary(job.patients)}")
        print(f"The patients' table is {flags.patient_output}")
    if not job.rows.graded.any():
        raise UserError("Nothing could be graded. The table's status column says why.")


def add_paths(parser: argparse.ArgumentParser) -> None:
    """They stay text, since an empty one would become the working folder."""
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="The photographs, or folders of them. Folders are searched to any depth.",
    )


@contextlib.contextmanager
def long_job(output: Path, batch_size: int) -> Iterator[None]:
    """Says how to go on after Ctrl-C, or after running out of memory."""
    try:
        with explain_out_of_memory(batch_size):
            yield
    except KeyboardInterrupt:
        kept = "The finished rows are kept. " if progress_file(output).exists() else ""
        print(f"\ndrjax: Stopped. {kept}Run the same command to go on.", file=sys.stderr)
        raise


def _unused_default() -> Path:
    """It may hold another folder's grades, and nobody has asked to lose them."""
    stopped = progress_file(DEFAULT_TABLE).exists()  # perhaps after it wrote the table
    if os.path.lexists(DEFAULT_TABLE) and not stopped:
        raise UserError(
            f"{DEFAULT_TABLE} exists. Name another table with --output. To overwrite this one, add "
            f"--output={DEFAULT_TABLE}."
        )
    return DEFAULT_TABLE


def _patient_files(flags: argparse.Namespace) -> PatientFiles:
    if flags.patients and not (flags.patient_output or flags.report):
        raise UserError(
            "--patients says whose photograph is whose, which only the page and the table of "
            "patients show. Give --report or --patient_output too."
        )
    for role in () if flags.patients else named_columns(flags):
        raise UserError(
            f"--{setting_of(role)} names a column of the table that says whose photograph is "
            "whose. Give that table with --patients, or leave the flag out."
        )
    return PatientFiles(flags.patients, named_columns(flags), flags.patient_output)
