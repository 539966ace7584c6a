"""The type of every flag that names a file or a folder."""

import os
from pathlib import Path


def user_path(text: str) -> Path:
    """Shells leave the ~ of `--flag=~/x` as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on a file named ~x)
