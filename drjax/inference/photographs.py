"""From the files, folders and arrays that a user names to a list of named photographs."""

import collections
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from drjax.errors import UserError
from drjax.files import check_output, is_folder, list_folder
from drjax.fundus.decode import Source, is_archive, is_photograph

NO_PHOTOGRAPH = "not photographs"
ARCHIVE = "archives, which you must unpack first"
HIDDEN = "hidden files or folders"
LOOP = "links back to a folder above"
REPEATED = "named twice, and graded once"


class Photograph(NamedTuple):
    name: str
    source: Source  # a file is always a `Path`


class Found(NamedTuple):
    photographs: list[Photograph]
    passed_over: collections.Counter[str]  # what has no row, by reason


def find_photographs(sources: Source | Iterable[Source], *, repeats: bool = True) -> Found:
    """The sources in their order, and each folder's photographs in the order of their names.

    A photograph is named by its path below the folder given. If two files would share a name, all
    are named by their whole paths.

    Args:
        sources: Files, folders, files' bytes, Pillow images or RGB arrays, one or several.
        repeats: Whether a file that is named twice is listed twice.

    Raises:
        UserError: A path is empty, or there is no photograph at all.
    """
    given = list(_one_or_several(sources))
    photographs: list[Photograph] = []
    passed_over: collections.Counter[str] = collections.Counter()
    first_names: dict[Path, str] = {}
    for index, source in enumerate(given):
        if not isinstance(source, str | os.PathLike):
            content = source.read() if isinstance(source, io.IOBase) else source
            photographs.append(Photograph(f"array {index}", content))
            continue
        if not os.fspath(source):  # to pathlib it is the working folder
            raise UserError(f"Path {index + 1} of {len(given)} is empty. Name a file or a folder.")
        for name, path in _files(Path(os.path.expanduser(source)), passed_over):  # noqa: PTH111
            if path.absolute() in first_names and not repeats:
                passed_over[REPEATED] += 1
            else:
                photographs.append(Photograph(first_names.setdefault(path.absolute(), name), path))
    if not photographs:
        raise UserError(
            f"There is no photograph in {', '.join(map(str, given)) or 'an empty list'}"
            + "".join(f" ({what}: {count:,})" for what, count in (+passed_over).items())
            + ". Name image files, or a folder that holds some."
        )
    if len(set(first_names.values())) < len(first_names):
        photographs = [
            Photograph(source.as_posix() if isinstance(source, Path) else name, source)
            for name, source in photographs
        ]
    return Found(photographs, +passed_over)


def check_any_exists(paths: Sequence[Path | str]) -> None:
    """A mistyped folder is no photograph that went missing, so a command writes no row for it."""
    if not any(os.path.lexists(os.path.expanduser(path)) for path in paths):  # noqa: PTH111
        others = " None of the other paths exists either." * (len(paths) > 1)
        raise UserError(f"There is no file or folder {paths[0]}.{others} Check the name.")


def check_output_beside(output: Path, photographs: Iterable[Photograph]) -> None:
    """`check_output`, for a job that must not write over its input or pass for a photograph."""
    real = os.path.realpath(output)
    inputs = (os.path.realpath(source) for _, source in photographs if isinstance(source, Path))
    if is_photograph(output) or (os.path.lexists(output) and real in inputs):
        raise UserError(
            f"{output} is the name of an input or a photograph, which drjax never overwrites. "
            "Choose another name for the output."
        )
    check_output(output)


def _one_or_several(sources: Any) -> Iterable[Any]:
    one = isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview | io.IOBase)
    one_array = getattr(sources, "ndim", None) in (2, 3)
    return sources if isinstance(sources, Iterable) and not (one or one_array) else [sources]


def _files(given: Path, passed_over: collections.Counter[str]) -> Iterator[tuple[str, Path]]:
    if not is_folder(given):
        yield given.name, given
        return
    listing = list_folder(given)
    passed_over.update({HIDDEN: len(listing.hidden), LOOP: len(listing.loops)})
    unlisted = set(listing.unlisted)
    for name in sorted([*listing.files, *unlisted]):
        path = given / name
        # A broken link or a folder that cannot be listed may stand for photographs.
        if name in unlisted or not os.path.exists(path) or is_photograph(path):  # noqa: PTH110
            yield name, path
        else:
            passed_over[ARCHIVE if is_archive(path) else NO_PHOTOGRAPH] += 1
