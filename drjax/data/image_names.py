"""Finds, in a list of images' names, the one that another table means."""

import collections
import re
from collections.abc import Sequence

from drjax.data.tables.headers import folded

_DECORATION = re.compile(r"^0+(?=\d)|\.(jpe?g|png|tiff?|bmp|dcm|dicom)$|(?<=\d)[.,]0+$")


class ImageNames:
    """Forgives what `ImageFolder` does, for names that need not be files."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = collections.defaultdict(list)
        self._whole: dict[tuple[str, ...], list[int]] = collections.defaultdict(list)
        self._tails: dict[tuple[str, ...], list[int]] = collections.defaultdict(list)
        for index, name in enumerate(names):
            self._exact[name].append(index)
            self._whole[parts := _parts(name)].append(index)
            for skipped in range(1, len(parts)):
                self._tails[parts[skipped:]].append(index)

    def find(self, name: str) -> list[int]:
        """The closest fits. Either side may have more folders, but those of both must agree."""
        if name in self._exact:
            return self._exact[name]
        parts = _parts(name)
        shorter = (self._whole.get(parts[skipped:]) for skipped in range(1, len(parts)))
        fits = (self._whole.get(parts), self._tails.get(parts), *shorter)
        return next(filter(None, fits), [])


def _parts(name: str) -> tuple[str, ...]:
    *folders, file = folded(name).replace("\\", "/").removeprefix("./").split("/")
    return (*folders, _DECORATION.sub("", file))
