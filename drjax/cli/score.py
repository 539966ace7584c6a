"""Computes kappa, sensitivity and other metrics, with 95% intervals, from a table of predictions.

The predictions may be a model's or a person's. No photographs and no model are needed.
"""

import argparse
import dataclasses
import json

from drjax.cli.flags.questions import add_question_flags, questions_of
from drjax.cli.flags.tables import add_column_flags, named_columns
from drjax.cli.flags.values import share, user_path
from drjax.report.scores import grades_summary, scores_summary
from drjax.report.sections import sections_summary
from drjax.workflows.score import score_file


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=user_path,
        metavar="PREDICTIONS",
        help="A table (CSV or xlsx) with the true grade in the column label and the predicted "
        "one in the column grade. For yes-or-no answers, the columns are referable_label "
        "and referable.",
    )
    parser.add_argument(
        "--json", action="store_true", help="Prints every metric as JSON, in place of the summary."
    )
    parser.add_argument(
        "--gap_to",
        type=user_path,
        metavar="TABLE",
        help="The predictions for another set. Also gives each metric of the first table minus "
        "that of this one.",
    )
    parser.add_argument(
        "--threshold",
        type=share,
        metavar="PROBABILITY",
        help="Refers each row whose p_referable is at least this, also in the table of --gap_to, "
        "but not in that of --against. Default: the table's own referrals.",
    )
    add_question_flags(parser)
    roles = ["label", "referable_label", "grade", "referable", "p_referable", "status"]
    add_column_flags(parser, [*roles, "image", "patient", "eye", "visit", "site"])


def run(flags: argparse.Namespace) -> None:
    options = dataclasses.replace(questions_of(flags), threshold=flags.threshold)
    score = score_file(flags.predictions, named_columns(flags), options, flags.gap_to)
    if flags.json:
        blocks = [json.dumps(score.to_json(), indent=2, allow_nan=False)]
    elif score.other and score.gap:
        sets = {f"A: {flags.predictions.name}": score, f"B: {flags.gap_to.name}": score.other}
        blocks = [scores_summary({**sets, "A - B": score.gap})]
        for side, own in zip("AB", sets.values(), strict=True):
            blocks += [f"Set {side}", grades_summary(own), sections_summary(own)]
    else:
        summary = scores_summary({flags.predictions.name: score})
        blocks = [summary, grades_summary(score), sections_summary(score)]
    print(*filter(None, blocks), sep="\n\n")
