"""Walks folders, and writes outputs whole, and never over a file of the user's."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from drjax.errors import UserError

OWN_SUFFIX = ".drjax"  # of what drjax keeps beside its outputs, which no walk enters or lists


def cache_dir() -> Path:
    """The folder for crops, generated images and compiled code. Safe to delete."""
    return Path(os.environ.get("DRJAX_CACHE", "~/.cache/drjax")).expanduser().resolve()


class Listing(NamedTuple):
    """What lies below a folder. Paths are relative to it, written with `/`, and sorted."""

    files: list[str]  # broken links too
    unlisted: list[str]  # folders that could not be listed; "." is the folder itself
    hidden: list[str]  # files and folders whose names begin with a dot
    loops: list[str]  # links back to a folder above


def list_folder(folder: Path) -> Listing:
    """Lists a folder to any depth, through links. It never raises."""
    listing = Listing([], [], [], [])

    def walk(relative: Path, above: frozenset[str]) -> None:
        if (real := os.path.realpath(folder / relative)) in above:
            listing.loops.append(relative.as_posix())
            return
        try:
            entries = list((folder / relative).iterdir())
        except OSError:
            listing.unlisted.append(relative.as_posix())
            return
        for entry in entries:
            below = relative / entry.name
            if entry.suffix == OWN_SUFFIX:
                continue
            if entry.name.startswith("."):
                listing.hidden.append(below.as_posix())
            elif is_folder(entry):
                walk(below, above | {real})
            else:
                listing.files.append(below.as_posix())

    walk(Path(), frozenset())
    return Listing(*map(sorted, listing))


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, it does not raise where it may not look."""
    return os.path.isdir(path)  # noqa: PTH112


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def companion(path: Path, purpose: str) -> Path:
    """A hidden file of drjax's own beside `path`, which `list_folder` leaves out."""
    return path.with_name(f".{path.name}.{purpose}{OWN_SUFFIX}")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a draft's path. The file or folder made there becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft{path.suffix}")
    _remove(draft)  # in a container, a killed process had this same ID
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)
    finally:
        _remove(draft)


def is_own_output(path: Path) -> bool:
    """Whether `write_output` wrote this file, and nobody has changed it since."""
    try:
        return file_digest(path) in companion(path, "sha256").read_text("ascii").split()
    except (OSError, ValueError):
        return False


def check_output(path: Path) -> None:
    """Refuses, before any work, an output that cannot be written or would replace a user's file.

    It leaves nothing behind, not even the output's folder.
    """
    with writing(path):
        _refuse_users_file(path)
        # As long a name as any draft's, since a file system limits names.
        trial = companion(path, f"{os.getpid()}.trial".ljust(40, "_"))
        with _folder_if_used(path.parent):
            trial.touch()
            trial.unlink()


@contextlib.contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """`atomic_write` for a file that the user named. It replaces only drjax's unchanged output.

    A hidden file beside the output holds its digest, by which `is_own_output` knows it again.
    """
    with writing(path), _folder_if_used(path.parent), atomic_write(path) as draft:
        yield draft
        digests = [file_digest(draft)]
        if path.is_file():  # its digest stays, in case of a kill before the draft is renamed
            digests.append(file_digest(path))
        if len(set(digests)) > 1 or not path.is_file():
            _refuse_users_file(path)
        with atomic_write(companion(path, "sha256")) as receipt:
            receipt.write_text("\n".join(digests) + "\n", "ascii")


@contextlib.contextmanager
def filled_whole(folder: Path) -> Iterator[Path]:
    """Yields a draft whose files move into `folder`, which must be new or empty.

    The folder itself is never replaced, since it may be a mount. A killed job's draft is cleared.
    """
    from filelock import FileLock, Timeout  # slow to import, and `predict` has no use for it

    workspace = folder / f".draft{OWN_SUFFIX}"
    with writing(folder), _folder_if_used(folder):
        if there := [entry.name for entry in folder.iterdir() if entry != workspace]:
            there.sort(key=lambda name: (name.startswith("."), name))  # one that the user can see
            raise UserError(
                f"{folder} is not empty: it contains {there[0]}. Name a new or empty folder as "
                "`output`."
            )
        workspace.mkdir(exist_ok=True)
        lock, draft = FileLock(workspace / "lock"), workspace / "files"
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"Another drjax process is writing to {folder}. Name another folder as `output`."
            ) from None
        try:
            _remove(draft)
            draft.mkdir()
            yield draft
            for entry in list(draft.iterdir()):
                if os.path.lexists(folder / entry.name):
                    raise UserError(
                        f"{folder / entry.name} was created by something else while drjax was "
                        "working, so drjax kept it and saved no results. Run the command again "
                        "with a new `output`."
                    )
            for entry in list(draft.iterdir()):
                entry.rename(folder / entry.name)
        finally:
            _remove(draft)
            lock.release()
            shutil.rmtree(workspace, ignore_errors=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal to write into an error that names the output."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{path} cannot be written: {error.strerror or error}. Write to another place."
        ) from error


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _refuse_users_file(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_file():
        raise UserError(
            f"{path} is a folder, a link or a device, and not a regular file. Give the name of a "
            "file."
        )
    if path.stat().st_size and not is_own_output(path):
        raise UserError(
            f"{path} already exists, and either drjax did not write it or it has been changed "
            "since. It is kept. Choose another name for the output, or move that file away."
        )
    if not os.access(path, os.W_OK):
        raise UserError(f"{path} cannot be written: it is read-only. Write to another place.")


@contextlib.contextmanager
def _folder_if_used(folder: Path) -> Iterator[None]:
    """Makes a folder and its parents, and removes again those of them that stay empty."""
    new = [level for level in (folder, *folder.parents) if not os.path.lexists(level)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for level in new:
            with contextlib.suppress(OSError):
                level.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
