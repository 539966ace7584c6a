"""The flags that name a table's columns, shared by every command that reads one."""

import argparse
from collections.abc import Sequence

LABEL_ROLES = ("image", "label", "patient", "split", "gradable", "referable_label", "eye", "visit")


def add_column_flags(parser: argparse.ArgumentParser, roles: Sequence[str]) -> None:
    group = parser.add_argument_group(
        "columns", "Only for unusual headers. An empty value turns an optional column off."
    )
    for role in roles:
        group.add_argument(f"--{role}_column", metavar="HEADER")


def named_columns(flags: argparse.Namespace) -> dict[str, str]:
    """The headers that the user named, by role, as `read_table` takes them."""
    return {
        flag.removesuffix("_column"): header
        for flag, header in vars(flags).items()
        if flag.endswith("_column") and header is not None
    }
