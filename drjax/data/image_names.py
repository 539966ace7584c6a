"""Finds, among images' names, the one that a table's ID means."""

import functools
from collections.abc import Callable, Sequence

from drjax.data.tables.cells import folded, unpadded
from drjax.fundus.decode import SUFFIXES


class ImageNames:
    """Names with their folders, by the ways in which people write them. They need not be files.

    The closest spelling wins: the exact one, then any letter case, then any extension, and then
    any leading zeros. So beside `7.jpg` and `007.jpg`, the ID `007` finds the second.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._exact.setdefault(name, []).append(index)
        self._tails = functools.cache(self._index_tails)

    def find(self, name: str) -> list[int]:
        """The indices of the closest fits: none, one, or several if `name` is ambiguous.

        Either side may have more leading folders than the other, but those that both have must
        agree, so that `test/1.jpg` never finds `train/1.jpg`.
        """
        if exact := self._exact.get(name) or self._exact.get(_slashed(name)):
            return exact
        *folders, file = _parts(name)
        for spelling in (str, _stem, _unpadded_stem):
            for skipped in range(len(folders) + 1):
                fits = self._tails(spelling).get("/".join([*folders[skipped:], spelling(file)]), [])
                depth = len(folders) - skipped + 1
                whole = [index for index in fits if len(_parts(self._names[index])) == depth]
                if found := whole if skipped else fits:
                    return found
        return []

    def _index_tails(self, spelling: Callable[[str], str]) -> dict[str, list[int]]:
        """The indices by each tail of their path, with the file's name as `spelling` gives it."""
        tails: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            *folders, file = _parts(name)
            for skipped in range(len(folders) + 1):
                tails.setdefault("/".join([*folders[skipped:], spelling(file)]), []).append(index)
        return tails


def _slashed(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _parts(name: str) -> list[str]:
    return folded(_slashed(name)).split("/")


def _stem(file: str) -> str:
    stem, dot, extension = file.rpartition(".")
    return stem if dot + extension in SUFFIXES else file


def _unpadded_stem(file: str) -> str:
    return unpadded(_stem(file))
