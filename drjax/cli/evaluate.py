"""Grades a labelled set with a model, and writes the metrics and a report.

Every row that has a grade, or a yes or no for referral, is scored, whatever split it names. Each
metric comes with its 95% interval.
"""

import argparse

from drjax.cli.flags.model import add_model_flags, add_threshold_flag, model_of
from drjax.cli.flags.questions import add_question_flags, questions_of
from drjax.cli.flags.tables import add_set_flags, set_of
from drjax.cli.flags.values import user_path
from drjax.report.evaluation_text import evaluation_summary
from drjax.runs.folder import RunFolder
from drjax.runtime.memory import explain_out_of_memory
from drjax.runtime.process import tune_process
from drjax.workflows.evaluate import evaluate


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_set_flags(parser)
    parser.add_argument(
        "--output",
        type=user_path,
        required=True,
        metavar="DIR",
        help="The folder for the report, the metrics and the predictions. It must be new or empty.",
    )
    add_model_flags(parser)
    add_threshold_flag(parser)
    parser.add_argument(
        "--steadiness",
        type=_count,
        nargs="?",
        const=200,
        default=0,
        metavar="IMAGES",
        help="Checks robustness, by grading this many images again with changed sharpness, "
        "noise, colour, brightness and crop. The flag without a number takes %(const)s "
        "images. Default: no check.",
    )
    add_question_flags(parser)


def run(flags: argparse.Namespace) -> None:
    tune_process()
    options, model = questions_of(flags), model_of(flags, flags.threshold)
    tasks = [task for task, _ in model.saved.architecture.tasks]
    labelled = set_of(flags, tasks)
    with explain_out_of_memory(model.batch_size):
        metrics = evaluate(
            model, labelled, flags.output, options=options, robustness_images=flags.steadiness
        )
    print(evaluation_summary(metrics, tasks))
    print(f"\nThe report is {RunFolder(flags.output).report_file}")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of images. Write --steadiness=200, for example."
        )
    return int(text)
