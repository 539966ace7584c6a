"""Writes the features that a model computes for each photograph, for use in your own analysis.

It finds, names and refuses photographs as drjax predict does. If it is stopped, run the same
command to continue.
"""

import argparse

from drjax.cli.flags.model import add_model_flags, model_of
from drjax.cli.flags.values import user_path
from drjax.cli.predict import add_paths, long_job
from drjax.errors import UserError
from drjax.report.review_text import embedding_summary
from drjax.runtime.process import tune_process
from drjax.status import Status
from drjax.workflows.embed import embed


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument(
        "--output",
        type=user_path,
        required=True,
        metavar="FILE.npz",
        help="The NumPy file to write. It gets the arrays image, status and features, with one "
        "row for each photograph.",
    )
    add_model_flags(parser)


def run(flags: argparse.Namespace) -> None:
    tune_process()
    model = model_of(flags)
    with long_job(flags.output, model.batch_size):
        rows, passed_over, resumed = embed(model, flags.paths, flags.output)
    print(embedding_summary(rows.status.tolist(), rows.features.shape[1], passed_over, resumed))
    print(f"\nThe features are in {flags.output}")
    if Status.OK not in rows.status:
        raise UserError("No photograph could be used. The file's array `status` says why.")
