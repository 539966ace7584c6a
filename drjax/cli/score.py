"""`drjax score PREDICTIONS.csv`"""

import argparse
import json

from drjax.cli.columns import add_column_flags, named_columns
from drjax.cli.paths import user_path
from drjax.report.text import grades_table, results_table
from drjax.workflows.score import read_scorable, score_gap, score_predictions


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
    add_column_flags(
        parser, ["label", "grade", "image", "patient", "status", "referable", "p_referable"]
    )


def run(flags: argparse.Namespace) -> None:
    columns = named_columns(flags)
    predictions = read_scorable(flags.predictions, columns)
    other = read_scorable(flags.gap_to, columns) if flags.gap_to else None
    result = score_predictions(predictions)
    if other is not None:
        result |= {"other": score_predictions(other), "gap": score_gap(predictions, other)}

    if flags.json:
        print(json.dumps(result, indent=2, allow_nan=False))
    elif other is None:
        print(results_table({flags.predictions.name: result}), grades_table(result), sep="\n\n")
    else:
        first, second = f"A: {flags.predictions.name}", f"B: {flags.gap_to.name}"
        print(results_table({first: result, second: result["other"], "A - B": result["gap"]}))
