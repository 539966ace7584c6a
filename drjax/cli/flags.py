"""The flags that several commands share.

Each group imports what it needs when it is used, so that a command pays only for its own imports.
"""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drjax.errors import UserError

if TYPE_CHECKING:
    from drjax.data.examples import LabelledSet
    from drjax.inference.model import Model
    from drjax.runs.data import Sources
    from drjax.scoring.score import ScoreOptions

DATA_DIR = Path("data")


def with_flags(message: str, flags: argparse.Namespace) -> str:
    """Spells each setting that a message names in backticks as this command's flag."""

    def spelled(setting: re.Match[str]) -> str:
        return f"--{setting[1]}" if setting[2] in flags else setting[0]

    return re.sub(r"`((\w+)[\w.]*(=[^`]*)?)`", spelled, message)


def user_path(text: str) -> Path:
    """Shells leave the ~ of `--flag=~/x` as it is."""
    if not text:  # as from an unset variable. It would mean the working folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on a file named ~x)


LABEL_ROLES = (
    *("image", "label", "referable_label", "gradable"),
    *("patient", "eye", "visit", "site", "split"),
)


def add_column_flags(parser: argparse.ArgumentParser, roles: Sequence[str]) -> None:
    group = parser.add_argument_group(
        "columns",
        "Only for unusual headers. An empty value turns an optional column off. "
        "LEFT,RIGHT names a column for each eye.",
    )
    for role in roles:
        group.add_argument(f"--{role}_column", metavar="HEADER")
    group.add_argument(
        "--values",
        action="append",
        metavar="COLUMN:OLD=NEW,...",
        help="translates a column's own words or codes, as in eye:1=right,2=left; may be repeated",
    )
    if "label" in roles:
        group.add_argument(
            "--maculopathy_column", metavar="HEADER", help="M0 and M1, beside labels of R0 to R3"
        )
        group.add_argument(
            "--fallback_label_column",
            metavar="HEADER",
            help="gives the label where that is blank, as the grade does beside a column of "
            "corrections; if empty, those rows are left out",
        )


def named_columns(flags: argparse.Namespace) -> dict[str, str]:
    """The headers that the user named, by role, and the values, as `read_table` takes them."""
    headers = {
        flag.removesuffix("_column"): header
        for flag, header in vars(flags).items()
        if flag.endswith("_column") and header is not None
    }
    return headers | _values(flags.values)


def _values(rules: Sequence[str] | None) -> dict[str, str]:
    from drjax.data.tables.headers import VALUES

    return {VALUES: "\n".join(rules)} if rules else {}


def add_set_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=user_path,
        help="a known set's folder or name, a label table, or a folder per grade",
    )
    parser.add_argument(
        "--images", type=user_path, help="the photographs' folder; default: the table's"
    )
    parser.add_argument("--data_dir", type=user_path, default=DATA_DIR, help="holds the known sets")
    add_column_flags(parser, [*LABEL_ROLES, "oedema"])


def set_of(flags: argparse.Namespace, tasks: Sequence[str] = ()) -> LabelledSet:
    """The set that the flags name, with the labels of a model's further `tasks`."""
    from drjax.data.examples import OEDEMA
    from drjax.data.sets.opening import open_set

    # A folder named like a known set is that folder, unless --data_dir says where the set is.
    by_name = flags.data_dir != DATA_DIR or not flags.data.exists()
    source = flags.data if by_name else flags.data.absolute()
    columns = named_columns(flags)
    if columns.get(OEDEMA) and OEDEMA not in tasks:
        raise UserError(
            "--oedema_column is for evaluating a model that predicts oedema. Leave it out."
        )
    found = open_set(str(source), flags.data_dir, flags.images, columns, dict.fromkeys(tasks, ""))
    if not found.examples:
        raise UserError(
            f"No row of {found.name} has a grade. Only training takes other labels alone."
        )
    return found


def add_model_flags(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    """`runs` adds the flags of a command that runs the model, and does not only read it."""
    from drjax.fundus.gradability import MIN_QUALITY
    from drjax.inference.engines import ENGINES

    parser.add_argument(
        "--model",
        type=user_path,
        help="a finished run's folder, or its model/; default: the shipped model",
    )
    parser.add_argument(
        "--allow_import",
        action="store_true",
        help="run the code of the model's own backbone, fusion or head",
    )
    if runs:
        parser.add_argument(
            "--batch_size", type=int, help="the most photographs in the network at once"
        )
        parser.add_argument(
            "--engine",
            choices=ENGINES,
            default="auto",
            help="onnx: ONNX Runtime on the CPU; jax: JAX on every device; "
            "default: whichever finishes first",
        )
        parser.add_argument(
            "--min_quality",
            type=float,
            help="from 0 to 1: a photograph of lower quality is refused, unless disease is plain "
            f"in it; default: {MIN_QUALITY}",
        )


def add_threshold_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=share,
        metavar="PROBABILITY",
        help="refer from this p_referable up; default: the model's own threshold",
    )


def model_of(flags: argparse.Namespace, threshold: float | None = None) -> Model:
    from drjax.inference.model import load_model

    return load_model(
        flags.model,
        flags.allow_import,
        flags.batch_size,
        flags.engine,
        flags.min_quality,
        threshold,
    )


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    from drjax.config import base_config, flatten

    parser.add_argument(
        "--data_dir",
        type=user_path,
        default=DATA_DIR,
        help="holds aptos2019/, messidor2/ and so on",
    )
    parser.add_argument(
        "--data",
        help="train, validate and test on this set alone: a label table or a folder per grade",
    )
    parser.add_argument(
        "--images", type=user_path, help="the folder of a label table's photographs"
    )
    add_column_flags(parser, LABEL_ROLES)
    keys = ", ".join(flatten(base_config().to_dict()))
    parser.epilog = f"--config.KEY=VALUE changes one key of the config: {keys}."
    parser.set_defaults(overrides={})  # filled by `main`


def sources_of(flags: argparse.Namespace) -> Sources:
    from drjax.runs.data import Sources

    return Sources(flags.data_dir, flags.images, named_columns(flags))


def overrides_of(flags: argparse.Namespace) -> dict[str, Any]:
    """The config keys that the command line sets: each --config.KEY, and what --data stands for."""
    if flags.data is None:
        return flags.overrides
    from drjax.config import KEYS
    from drjax.data.sets.opening import is_own

    if not flags.data:
        raise UserError("--data is empty. Name a set, or leave it out.")
    roles = dict.fromkeys(["data.train", "data.validation", "data.test"], (flags.data,))
    safe = {"data.split": "patient", "data.quality_check": True}
    if roles.keys() <= flags.overrides.keys():
        raise UserError(f"--data has no role left beside {', '.join(roles)}. Leave it out.")
    for key in safe.keys() & flags.overrides.keys():
        only_own = is_own(Path(flags.data).name) and not roles.keys() & flags.overrides.keys()
        if only_own and KEYS[key].parse(flags.overrides[key]) != safe[key]:
            raise UserError(
                f"--config.{key}={flags.overrides[key]} applies to the public sets alone. Your own "
                "are always split by patient and checked for quality. Leave it out."
            )
    first, *others = (_fitted_to_one_set(path) | flags.overrides for path in _configs(flags))
    for key in (key for other in others for key in other if other[key] != first[key]):
        raise UserError(
            f"The configs differ in {key}, so they would split {flags.data} in different ways. "
            f"Give them one value with --config.{key}=VALUE."
        )
    return roles | safe | first


def _configs(flags: argparse.Namespace) -> list[Path]:
    return flags.config if isinstance(flags.config, list) else [flags.config]


def _fitted_to_one_set(name: Path) -> dict[str, Any]:
    """The shares of a config under --data: its own where it sets them, and else smaller ones."""
    from drjax.config import KEYS, find_config, load_config

    path = find_config(name)
    data, code = load_config(path).data, re.sub(rb"#.*", b"", path.read_bytes())
    fitted: dict[str, Any] = {}
    for key, smaller in (("validation_share", 0.15), ("test_share", 0.2)):
        chosen = data[key] != KEYS[f"data.{key}"].default or key.encode() in code
        fitted[f"data.{key}"] = data[key] if chosen else smaller
    # The draws and the split of the sets that --data replaces go with them.
    sites = tuple(entry for entry in data.site_shares if entry.split("=")[0] not in data.train)
    return fitted | {"data.site_shares": sites, "data.split_file": ""}


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"a seed runs from 0 to {2**32 - 1}")
    return int(text)


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    from drjax.scoring.units import IMAGE, UNITS

    group = parser.add_argument_group("the programme's view")
    group.add_argument(
        "--unit", choices=UNITS, default=IMAGE, help="score each by its worst image; default: image"
    )
    group.add_argument(
        "--by",
        type=_headers,
        action="extend",
        metavar="COLUMN,...",
        help="also give the metrics for each value of these columns, such as camera,sex",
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
    group.add_argument(
        "--against_values",
        action="append",
        metavar="COLUMN:OLD=NEW,...",
        help="as --values, for that table",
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
    columns = headers | _values(flags.against_values)
    try:
        against = read_grader(flags.against, columns) if flags.against else None
    except UserError as error:
        raise UserError(str(error).replace(f"`{VALUES}", "`against_values")) from None
    return ScoreOptions(flags.unit, tuple(dict.fromkeys(flags.by or ())), flags.prevalence, against)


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
