"""`drjax score PREDICTIONS.csv`"""

import argparse
import dataclasses
import json

from drjax.cli.flags import (
    add_column_flags,
    add_question_flags,
    named_columns,
    questions_of,
    user_path,
)
from drjax.report.sections_text import programme_tables
from drjax.report.text import grades_table, results_table
from drjax.scoring.score import read_scorable, score_gap, score_predictions


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=user_path,
        help="a table in which label is the truth, grade the prediction",
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    parser.add_argument(
        "--gap_to",
        type=user_path,
        metavar="TABLE",
        help="another set's predictions: also give each figure of the first minus this set's",
    )
    add_question_flags(parser)
    roles = ["label", "referable_label", "grade", "referable", "p_referable", "status"]
    add_column_flags(parser, [*roles, "image", "patient", "eye", "visit"])


def run(flags: argparse.Namespace) -> None:
    columns = named_columns(flags)
    predictions = read_scorable(flags.predictions, columns)
    other = read_scorable(flags.gap_to, columns) if flags.gap_to else None
    questions = questions_of(flags)
    result = score_predictions(predictions, questions=questions)
    if other is not None:
        # The second grader has graded the first set only.
        alone = dataclasses.replace(questions, against=None)
        result["other"] = score_predictions(other, questions=alone)
        result["gap"] = score_gap(predictions, other, unit=questions.unit)

    if flags.json:
        print(json.dumps(result, indent=2, allow_nan=False))
    elif other is None:
        tables = [results_table({flags.predictions.name: result}), grades_table(result)]
        print(*filter(None, [*tables, programme_tables(result)]), sep="\n\n")
    else:
        sets = {f"A: {flags.predictions.name}": result, f"B: {flags.gap_to.name}": result["other"]}
        print(results_table(sets | {"A - B": result["gap"]}))
        for side, figures in zip("AB", sets.values(), strict=True):
            print(f"\nSet {side}\n\n{programme_tables(figures)}")
