"""Where caches live, and how outputs are written whole or not at all."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drjax.errors import UserError


def cache_dir() -> Path:
    """The folder for crops, generated images and compiled code. Safe to delete."""
    return Path(os.environ.get("DRJAX_CACHE", "~/.cache/drjax")).expanduser().resolve()


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a draft's path. The file or folder made there becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def filled_whole(folder: Path) -> Iterator[Path]:
    """Yields a draft whose files move into `folder`. An empty one may be a mount, so it stays."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if there := sorted(entry.name for entry in folder.iterdir()):
            raise UserError(
                f"{folder} is not empty: it has {there[0]}. Name a new or empty folder (--output)."
            )
        with tempfile.TemporaryDirectory(prefix=".draft", dir=folder) as draft:
            yield Path(draft)
            for entry in list(Path(draft).iterdir()):
                entry.rename(folder / entry.name)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error}. Use another --output.") from error


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
