"""The flags that name one labelled set, shared by `audit` and `evaluate`."""

import argparse

from drjax.cli.columns import LABEL_ROLES, add_column_flags, named_columns
from drjax.cli.paths import user_path
from drjax.data.examples import LabelledSet
from drjax.data.sets import open_set


def add_set_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=user_path,
        help="a known set's folder or name, a label table, or a folder per grade",
    )
    parser.add_argument(
        "--images", type=user_path, help="the photographs' folder; default: the table's"
    )
    parser.add_argument("--data_dir", type=user_path, default="data", help="holds the known sets")
    add_column_flags(parser, LABEL_ROLES)


def set_of(flags: argparse.Namespace) -> LabelledSet:
    # A folder named like a known set is that folder.
    source = flags.data.absolute() if flags.data.exists() else flags.data
    return open_set(str(source), flags.data_dir, flags.images, named_columns(flags))
