"""Finds the left and right columns of a table that has a row for each patient."""

import functools
import re
from collections.abc import Iterable, Sequence

from drjax.data.tables.cells import EYES, parse_eye, plain

_SIDE = re.compile(
    r"(?<![^\W_])(?P<side>left|right|(?:[lr]e?|o[ds])(?![^\W\d_]))(?:[\W_]*eye)?", re.IGNORECASE
)
_FIELD = r"macular?|(?:optic)?dis[ck]|nasal|temporal|(?:field)?\d"
_PHOTOGRAPH = re.compile(
    rf"(?P<before>{_FIELD})?(?:fundus|(?:fundus|retinal?)?(?:image|img|file|photo(?:graph)?|picture"
    rf"|path))(?:id|file)?(?:name|path)?(?P<after>{_FIELD})?"
)

Pairs = dict[str, tuple[int, int]]  # the left and the right column, by the header that they share


def eye_pairs(headers: Sequence[str], named: Iterable[str] = ()) -> Pairs:
    """Columns whose headers differ only in the side, and those `named` as `LEFT,RIGHT`."""
    pairs: Pairs = {}
    for name in named:
        if "," in name and name not in headers and (pair := _named_pair(name, headers)):
            pairs[name.strip()] = pair
    found: dict[str, tuple[str, dict[str, list[int]]]] = {}
    for column, header in enumerate(headers):
        for side, stem in _readings(header):
            _, columns = found.setdefault(plain(stem), (stem, {eye: [] for eye in EYES}))
            columns[side].append(column)
    taken = {column for pair in pairs.values() for column in pair}
    for stem, columns in found.values():
        left, right = (set(columns[eye]) - taken for eye in EYES)
        if len(left) == len(right) == 1 and left != right:
            pairs[stem] = min(left), min(right)
            taken |= left | right
    return pairs


def photograph_field(stem: str) -> str | None:
    """Which of an eye's photographs a header names: "" for `File`. None if it names none."""
    found = _PHOTOGRAPH.fullmatch(plain(stem))
    return found and (found["before"] or "") + (found["after"] or "")


@functools.lru_cache(maxsize=2**14)  # each row above the header is tried too
def _readings(header: str) -> list[tuple[str, str]]:
    """Each side that a header could name, with the rest of it. `Left R` has two readings."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200])
    rests = ((side, words[: side.start()] + words[side.end() :]) for side in _SIDE.finditer(words))
    return [
        (parse_eye(side["side"]), " ".join(re.sub(r"\(\s*\)", "", rest).split()).strip(" _-.:"))
        for side, rest in rests
    ]


def _named_pair(name: str, headers: Sequence[str]) -> tuple[int, int] | None:
    keys, parts = list(map(plain, headers)), list(map(plain, name.split(",")))
    if len(set(parts)) != 2 or len(parts) != 2 or any(keys.count(part) != 1 for part in parts):
        return None
    first, second = map(keys.index, parts)
    sides = [{side for side, _ in _readings(headers[column])} for column in (first, second)]
    # The headers' own word outranks the order in which they were typed.
    swapped = "left" in sides[1] and "left" not in sides[0]
    return (second, first) if swapped else (first, second)
