"""The flags that say what to train on and where, shared by `train` and `study`."""

import argparse

from drjax.cli.columns import LABEL_ROLES, add_column_flags, named_columns
from drjax.cli.paths import user_path
from drjax.config import base_config, flatten
from drjax.workflows.run_data import Sources


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data_dir", type=user_path, default="data", help="holds aptos2019/, messidor2/ and so on"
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
    return Sources(flags.data_dir, flags.images, named_columns(flags))


def overrides_of(flags: argparse.Namespace) -> dict[str, str | tuple[str, ...]]:
    if flags.data is None:
        return flags.overrides
    own = dict.fromkeys(["data.train", "data.validation", "data.test"], (flags.data,))
    safe = {"data.split": "patient", "data.quality_check": "true"}
    shares = {"data.validation_share": "0.15", "data.test_share": "0.2"}
    return own | safe | shares | flags.overrides


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"a seed runs from 0 to {2**32 - 1}")
    return int(text)
