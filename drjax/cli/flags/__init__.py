"""The flags that several commands share.

Each group imports what it needs when it is used, so that a command pays only for its own imports.
"""

import argparse
import re


def with_flags(message: str, flags: argparse.Namespace) -> str:
    """Spells each setting that a message names in backticks as this command's flag."""

    def spelled(setting: re.Match[str]) -> str:
        return f"--{setting[1]}" if setting[2] in flags else setting[0]

    return re.sub(r"`((\w+)[\w.]*(=[^`]*)?)`", spelled, message)
