"""Turns a flag's text into its value."""

import argparse
import math
import os
from pathlib import Path


def user_path(text: str) -> Path:
    """Shells leave the ~ of `--flag=~/x` as it is."""
    if not text:  # as from an unset variable. It would mean the working folder
        raise argparse.ArgumentTypeError("the path is empty. Name a file or a folder.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on a file named ~x)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"a seed must be between 0 and {2**32 - 1}.")
    return int(text)


def share(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    number /= 100 if "%" in text else 1
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1. Write 0.05 or 5%.")
    return number
