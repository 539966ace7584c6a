"""Finds the file that an ID in a label table means."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from drjax.data.tables.headers import folded
from drjax.fundus.decode import is_photograph

_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|bmp|dcm|dicom)$")


def files_below(folder: Path) -> list[str]:
    """Sorted paths relative to `folder`, at any depth and through links, hidden ones apart."""

    def walk(directory: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        if (real := directory.resolve()) in above:  # a link back up the tree
            return
        with os.scandir(directory) as entries:
            names = [entry.name for entry in entries if entry.name[0] != "."]
        for name in names:
            if os.path.isdir(directory / name):  # noqa: PTH112 (never raises on a link to itself)
                yield from walk(directory / name, f"{prefix}{name}/", above | {real})
            else:
                yield prefix + name

    return sorted(walk(folder, "", frozenset()))


class ImageFolder:
    """The files below a folder, by the ways in which people write their names."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = files_below(folder)
        self._exact = set(self.files)
        self._index = functools.cache(self._build_index)

    def find(self, image_id: str) -> list[str]:
        """The files that fit the ID most closely: none, one, or several if it is ambiguous.

        Either side may have more leading folders than the other, but those that both have must
        agree, so that `test/1.jpg` never finds `train/1.jpg`.
        """
        written = image_id.replace("\\", "/").removeprefix("./")
        if written in self._exact:
            return [written]
        if written.startswith(("/", ".")) and os.path.isfile(self.folder / written):  # noqa: PTH113
            relative = os.path.relpath(self.folder / written, self.folder)
            return [relative if relative in self._exact else written]

        *folders, name = folded(written).split("/")
        bare = _EXTENSION.sub("", name)
        # A spreadsheet turns 007 into 7 or 7.0.
        unpadded = re.sub(r"^(\d+)[.,]0+$", r"\1", bare).lstrip("0")
        for spelling, key in ((str, name), (_stem, bare), (_unpadded_stem, unpadded)):
            index = self._index(spelling)
            for skipped in range(len(folders) + 1):
                tail = [*folders[skipped:], key]
                fits = index.get("/".join(tail), [])
                if skipped:
                    fits = [file for file in fits if file.count("/") == len(tail) - 1]
                if spelling is not str:  # 7.json beside 7.jpg is no rival
                    fits = [file for file in fits if is_photograph(self.folder / file)]
                if fits:
                    return fits
        return []

    def _build_index(self, spelling: Callable[[str], str]) -> dict[str, list[str]]:
        """Files by each tail of their path, with the name as `spelling` gives it."""
        index: dict[str, list[str]] = {}
        for file in self.files:
            *folders, name = folded(file).split("/")
            for skipped in range(len(folders) + 1):
                index.setdefault("/".join([*folders[skipped:], spelling(name)]), []).append(file)
        return index


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _unpadded_stem(name: str) -> str:
    return _stem(name).lstrip("0")
