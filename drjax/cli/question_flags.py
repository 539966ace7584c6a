"""The flags with which a screening programme asks more, shared by `score` and `evaluate`."""

import argparse
import math

from drjax.cli.columns import named_columns
from drjax.cli.paths import user_path
from drjax.data.units import IMAGE, UNITS
from drjax.workflows.score import Questions
from drjax.workflows.second_grader import read_grader


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the programme's view")
    group.add_argument(
        "--unit", choices=UNITS, default=IMAGE, help="score each by its worst image; default: image"
    )
    group.add_argument(
        "--by",
        type=_headers,
        action="extend",
        metavar="COLUMN,...",
        help="also give the figures for each value of these columns, such as camera,sex",
    )
    group.add_argument(
        "--prevalence",
        type=share,
        metavar="SHARE",
        help="also give predictive values where this share has referable disease: 0.05 or 5%%",
    )
    group.add_argument(
        "--against",
        type=user_path,
        metavar="TABLE",
        help="a second grader's grades for the same images: also give paired differences",
    )
    group.add_argument(
        "--against_grade_column", metavar="HEADER", help="that table's grades, if headed unusually"
    )


def questions_of(flags: argparse.Namespace) -> Questions:
    against = read_grader(flags.against, named_columns(flags)) if flags.against else None
    return Questions(flags.unit, tuple(dict.fromkeys(flags.by or ())), flags.prevalence, against)


def _headers(text: str) -> list[str]:
    if headers := [header.strip() for header in text.split(",") if header.strip()]:
        return headers
    raise argparse.ArgumentTypeError("name a column, such as --by=camera")


def share(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    number /= 100 if "%" in text else 1
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1. Write 0.05 or 5%")
    return number
