"""The flags that say what a score counts, and what it adds to the usual metrics."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from drjax.cli.flags.tables import named_columns, translations
from drjax.cli.flags.values import share, user_path
from drjax.errors import UserError

if TYPE_CHECKING:
    from drjax.scoring.score import ScoreOptions


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    from drjax.scoring.units import IMAGE, UNITS

    group = parser.add_argument_group(
        "scoring", "These flags choose what is counted, and add results to the usual metrics."
    )
    group.add_argument(
        "--unit",
        choices=UNITS,
        default=IMAGE,
        help="What the metrics count. An eye or a patient is scored by its worst image. Default: "
        f"{IMAGE}.",
    )
    group.add_argument(
        "--by",
        type=_headers,
        action="extend",
        metavar="COLUMN,...",
        help="Also gives the counts, metrics and refusal rates for each value of these columns, "
        "as in --by=camera,sex.",
    )
    group.add_argument(
        "--prevalence",
        type=share,
        metavar="SHARE",
        help="Also gives the predictive values and the share referred, for a population in which "
        "this share has referable disease. Write it as 0.05 or 5%%.",
    )
    group.add_argument(
        "--against",
        type=user_path,
        metavar="TABLE",
        help="A table of a second grader's grades for the same images. The two graders are then "
        "compared, with paired intervals.",
    )
    group.add_argument(
        "--against_grade_column",
        metavar="HEADER",
        help="The header of the grades in the second grader's table, if it is not a usual one.",
    )
    group.add_argument(
        "--against_values",
        action="append",
        metavar="COLUMN:OLD=NEW,...",
        help="Translates words or codes in the second grader's table, as --values does in the "
        "first table.",
    )


def questions_of(flags: argparse.Namespace) -> ScoreOptions:
    from drjax.data.tables.headers import VALUES
    from drjax.scoring.score import ScoreOptions
    from drjax.scoring.second_grader import read_grader

    for flag in ("against_grade_column", "against_values"):
        if flags.against is None and getattr(flags, flag) is not None:
            raise UserError(
                f"--{flag} names a column of the second grader's table. "
                "Give that table with --against=TABLE."
            )
    # Two graders may use the same codes for other things, so each table has its own values.
    headers = {role: header for role, header in named_columns(flags).items() if role != VALUES}
    columns = headers | translations(flags.against_values)
    try:
        against = read_grader(flags.against, columns) if flags.against else None
    except UserError as error:
        raise UserError(str(error).replace(f"`{VALUES}", "`against_values")) from None
    return ScoreOptions(flags.unit, tuple(dict.fromkeys(flags.by or ())), flags.prevalence, against)


def _headers(text: str) -> list[str]:
    if headers := [header.strip() for header in text.split(",") if header.strip()]:
        return headers
    raise argparse.ArgumentTypeError("name a column, as in --by=camera.")
