"""From the files, folders and arrays that a user names to photographs with distinct names."""

import collections
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from drjax.fundus.decode import UnreadableImage, as_rgb8, is_photograph, read_photograph
from drjax.fundus.samples import refuse_thumbnail

Source = str | os.PathLike[str] | ArrayLike

NO_PHOTOGRAPH = "not photographs"
HIDDEN = "hidden files or folders"
LOOP = "links back to a folder above"
REPEATED = "named twice, and graded once"


class Photograph(NamedTuple):
    name: str
    source: Path | ArrayLike

    def read(self, min_side: int) -> UInt8[np.ndarray, "h w 3"]:
        """Raises `UnreadableImage`."""
        if not isinstance(self.source, Path):
            image = as_rgb8(np.asarray(self.source))
        elif os.path.isdir(self.source):  # noqa: PTH112 (Path's raises where it may not look)
            raise UnreadableImage("unreadable", "The folder cannot be listed.")
        else:
            image = read_photograph(self.source, min_side)
        refuse_thumbnail(image, min_side)
        return image


class Found(NamedTuple):
    photographs: list[Photograph]
    passed_over: collections.Counter[str]  # what has no row, by reason


def find_photographs(sources: Iterable[Source]) -> Found:
    """The sources in their order, and each folder's photographs in the order of their names.

    A photograph is named by its path below the folder given. If two would share a name, all are
    named by their whole paths.
    """
    photographs: list[Photograph] = []
    passed_over: collections.Counter[str] = collections.Counter()
    known: set[str] = set()
    for index, source in enumerate(sources):
        if not isinstance(source, str | os.PathLike):
            photographs.append(Photograph(f"array {index}", source))
            continue
        for name, path in _files(Path(source).expanduser(), passed_over):
            if (whole := str(path.absolute())) in known:
                passed_over[REPEATED] += 1
            else:
                known.add(whole)
                photographs.append(Photograph(name, path))
    if len({photograph.name for photograph in photographs}) < len(photographs):
        photographs = [
            Photograph(source.as_posix() if isinstance(source, Path) else name, source)
            for name, source in photographs
        ]
    return Found(photographs, passed_over)


def _files(given: Path, passed_over: collections.Counter[str]) -> list[tuple[str, Path]]:
    if not os.path.isdir(given):  # noqa: PTH112
        return [(given.name, given)]
    paths = _walk(given, frozenset(), passed_over)
    return sorted((path.relative_to(given).as_posix(), path) for path in paths)


def _walk(
    folder: Path, above: frozenset[Path], passed_over: collections.Counter[str]
) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        passed_over[LOOP] += 1
        return
    try:
        entries = list(folder.iterdir())
    except OSError:
        yield folder  # it may hold photographs, so it gets a row
        return
    for entry in entries:
        if entry.name.startswith("."):
            passed_over[HIDDEN] += 1
        elif os.path.isdir(entry):  # noqa: PTH112
            yield from _walk(entry, above | {real}, passed_over)
        elif not os.path.exists(entry) or is_photograph(entry):  # noqa: PTH110
            yield entry  # so does a broken link
        else:
            passed_over[NO_PHOTOGRAPH] += 1
