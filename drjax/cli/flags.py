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
_ONE_SET_SHARES = {"data.validation_share": 0.15, "data.test_share": 0.2}


def with_flags(message: str, flags: argparse.Namespace) -> str:
    """Spells each setting that a message names in backticks as this command's flag."""

    def spelled(setting: re.Match[str]) -> str:
        return f"--{setting[1]}" if setting[2] in flags else setting[0]

    return re.sub(r"`((\w+)[\w.]*(=[^`]*)?)`", spelled, message)


def user_path(text: str) -> Path:
    """Shells leave the ~ of `--flag=~/x` as it is."""
    if not text:  # as from an unset variable. It would mean the working folder
        raise argparse.ArgumentTypeError("the path is empty. Name a file or a folder.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on a file named ~x)


LABEL_ROLES = (
    *("image", "label", "referable_label", "gradable"),
    *("patient", "eye", "visit", "site", "split"),
)
_COLUMN_CONTENTS = {
    "image": "each photograph's file name",
    "label": "the true grade, from 0 to 4",
    "referable_label": "the true referral, as yes or no",
    "gradable": "whether the human grader could grade the photograph",
    "patient": "the patient's ID",
    "eye": "which eye was photographed",
    "visit": "the visit's ID or date",
    "site": "the site where the photograph was taken",
    "split": "each photograph's split: train, validation or test",
    "oedema": "the label for macular oedema, if the model predicts it",
    "grade": "the predicted grade, from 0 to 4",
    "referable": "the decision to refer, as yes or no",
    "p_referable": "the predicted probability of referable disease",
    "status": "ok, or the reason why a row has no grade",
}


def add_column_flags(parser: argparse.ArgumentParser, roles: Sequence[str]) -> None:
    group = parser.add_argument_group(
        "columns",
        "By default drjax finds each column of a table by its usual headers, so you need these "
        "flags only for unusual ones. An empty value turns an optional column off. If each eye "
        "has a column of its own, name both as LEFT,RIGHT.",
    )
    for role in roles:
        meaning = f"The column that holds {_COLUMN_CONTENTS[role]}."
        group.add_argument(f"--{role}_column", metavar="HEADER", help=meaning)
    group.add_argument(
        "--values",
        action="append",
        metavar="COLUMN:OLD=NEW,...",
        help="Translates a column's own words or codes before they are read, as in "
        "--values=eye:1=right,2=left. Repeat the flag for more columns.",
    )
    if "label" in roles:
        group.add_argument(
            "--maculopathy_column",
            metavar="HEADER",
            help="The column of the codes M0 and M1, in a table whose labels are the English "
            "programme's R0 to R3.",
        )
        group.add_argument(
            "--fallback_label_column",
            metavar="HEADER",
            help="The column that gives the label where the label column is blank, as the "
            "model's grade does beside a column of corrections. Give an empty value to "
            "leave those rows out.",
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
        metavar="DATA",
        help="The labelled photographs: a label table (CSV or xlsx), a folder with one subfolder "
        "for each grade, or the name or folder of a known public set such as idrid.",
    )
    parser.add_argument(
        "--images",
        type=user_path,
        metavar="DIR",
        help="The folder that holds a label table's photographs. Default: the table's own folder.",
    )
    parser.add_argument(
        "--data_dir",
        type=user_path,
        default=DATA_DIR,
        metavar="DIR",
        help=f"The folder that holds the known public sets. Default: {DATA_DIR}.",
    )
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
            f"No row of {found.name} has a grade, or a yes or no for referral. A set that has "
            "only other labels can be used for training, but not here."
        )
    return found


def add_model_flags(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    """`runs` adds the flags of a command that runs the model, and does not only read it."""
    from drjax.fundus.gradability import MIN_QUALITY
    from drjax.inference.engines import BATCH_SIZE, ENGINES

    parser.add_argument(
        "--model",
        type=user_path,
        metavar="DIR",
        help="The model to use: a finished run's folder, or the model/ folder in it. A damaged "
        "model, or one of a newer format, is refused. Default: the model that ships with "
        "drjax.",
    )
    parser.add_argument(
        "--allow_import",
        action="store_true",
        help="Allows drjax to import and run the code of a model's custom backbone, fusion or "
        "head. Use it only if you trust that code.",
    )
    if runs:
        parser.add_argument(
            "--batch_size",
            type=int,
            metavar="N",
            help="The largest number of photographs that go through the network at once. Lower "
            f"it if memory runs out. Default: one for each core, up to {BATCH_SIZE}. The JAX "
            f"engine takes {BATCH_SIZE} divided by the model's number of test-time flips.",
        )
        parser.add_argument(
            "--engine",
            choices=ENGINES,
            default="auto",
            help="What runs the network: onnx is ONNX Runtime on the CPU, and jax is JAX on "
            "every device. Default: auto, which takes the one that should finish first.",
        )
        parser.add_argument(
            "--min_quality",
            type=float,
            metavar="QUALITY",
            help="The lowest quality, from 0 to 1, at which a photograph can be cleared. A "
            f"poorer one is refused, unless disease is plain in it. Default: {MIN_QUALITY}.",
        )


def add_threshold_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=share,
        metavar="PROBABILITY",
        help="Refers each photograph whose p_referable is at least this. It changes no grade and "
        "no probability. Default: the model's own threshold.",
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
        metavar="DIR",
        help="The folder that holds the known public sets, such as aptos2019/ and messidor2/. "
        f"Default: {DATA_DIR}.",
    )
    parser.add_argument(
        "--data",
        metavar="DATA",
        help="Trains, validates and tests on this one set, which is a label table or a folder "
        "with one subfolder for each grade. It is split by patient. Default: the sets that "
        "the config names.",
    )
    parser.add_argument(
        "--images",
        type=user_path,
        metavar="DIR",
        help="The folder that holds a label table's photographs. Default: the table's own folder.",
    )
    add_column_flags(parser, LABEL_ROLES)
    keys = ", ".join(flatten(base_config().to_dict()))
    parser.epilog = f"The keys that --config.KEY=VALUE can change are: {keys}."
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
        raise UserError(
            f"--data would not be used, because you have also set {', '.join(roles)}. Leave it out."
        )
    for key in safe.keys() & flags.overrides.keys():
        only_own = is_own(Path(flags.data).name) and not roles.keys() & flags.overrides.keys()
        if only_own and KEYS[key].parse(flags.overrides[key]) != safe[key]:
            raise UserError(
                f"--config.{key}={flags.overrides[key]} applies only to the public sets. Your own "
                "sets are always split by patient and checked for quality. Leave it out."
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
    from drjax.config import find_config, load_config, other_defaults

    with other_defaults(_ONE_SET_SHARES):
        config = load_config(find_config(name))
    data, fitted = config.data, {key: config[key] for key in _ONE_SET_SHARES}
    # The draws and the split of the sets that --data replaces go with them.
    sites = tuple(entry for entry in data.site_shares if entry.split("=")[0] not in data.train)
    return fitted | {"data.site_shares": sites, "data.split_file": ""}


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"a seed must be between 0 and {2**32 - 1}.")
    return int(text)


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
    columns = headers | _values(flags.against_values)
    try:
        against = read_grader(flags.against, columns) if flags.against else None
    except UserError as error:
        raise UserError(str(error).replace(f"`{VALUES}", "`against_values")) from None
    return ScoreOptions(flags.unit, tuple(dict.fromkeys(flags.by or ())), flags.prevalence, against)


def _headers(text: str) -> list[str]:
    if headers := [header.strip() for header in text.split(",") if header.strip()]:
        return headers
    raise argparse.ArgumentTypeError("name a column, as in --by=camera.")


def share(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    number /= 100 if "%" in text else 1
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1. Write 0.05 or 5%.")
    return number
