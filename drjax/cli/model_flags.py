"""The flags that name a saved model, shared by every command that runs one."""

import argparse

from drjax.cli.paths import user_path
from drjax.workflows.loaded_model import BATCH_SIZE, Model, load_model


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=user_path,
        help="a finished run's folder, or its model/; default: the shipped model",
    )
    parser.add_argument(
        "--allow_import", action="store_true", help="run the code of the model's own head or fusion"
    )
    parser.add_argument(
        "--batch_size",
        type=int,
        help=f"over all devices; default: {BATCH_SIZE}, divided by the model's flips",
    )


def model_of(flags: argparse.Namespace) -> Model:
    return load_model(flags.model, flags.allow_import, flags.batch_size)
