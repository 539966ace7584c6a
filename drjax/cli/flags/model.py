"""The flags that choose a saved model, and say how to run it."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from drjax.cli.flags.values import share, user_path

if TYPE_CHECKING:
    from drjax.inference.model import Model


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
