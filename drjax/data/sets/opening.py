"""Opens a labelled set: a public one, a label table, a folder per grade, or a generated one."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from drjax.data.examples import NO_GRADE, Example, LabelledSet
from drjax.data.sets import synthetic
from drjax.data.sets.image_ids import files_below
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.label_rows import SPLIT_WORDS, join_rows, read_label_rows
from drjax.data.tables import parse_grade
from drjax.errors import UserError
from drjax.files import cache_dir
from drjax.fundus.decode import is_photograph
from drjax.grades import GRADE_NAMES

GENERATED_SITES = {"synthetic": 0, "synthetic_other_site": 1}


def is_own(name: str) -> bool:
    """Whether a set of this name is the user's: neither public nor generated."""
    return name not in KNOWN_SETS and name not in GENERATED_SITES


def open_set(
    source: str,
    data_dir: Path,
    images: Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> LabelledSet:
    """Reads a set's labels and finds its files. Decodes nothing.

    Args:
        source: A name in `KNOWN_SETS`, or the path of a known set's folder, a label table or a
            folder per grade.
        data_dir: Holds each known set in a folder of its name.
        images: The photographs' folder. By default a table's own, or a known set's usual one.
        columns: A table's unusual headers, by role.
    """
    if images is not None and not images.is_dir():
        raise UserError(f"{images} is not a folder. Name the folder that holds the photographs.")
    path = Path(source).expanduser()
    try:
        if source in KNOWN_SETS:
            return _open_known(source, data_dir / source, images)
        if path.is_file():
            rows = read_label_rows(path, columns)
            return join_rows(_own_name(path), rows, images or path.parent)
        if path.is_dir():
            name = _recognise(path)
            return _open_known(name, path, images) if name else _open_grade_folders(path, images)
    except PermissionError as error:
        raise UserError(
            f"{error.filename} may not be read. Change its permissions, "
            "or name the photographs' own folder (--images)."
        ) from None
    raise UserError(
        f"{source} is no file, no folder and no known set. Give a label table, a folder per grade "
        f"or one of {', '.join(KNOWN_SETS)}."
    )


def generated_set(name: str, count: int, size: int, site: int) -> LabelledSet:
    """`count` drawn fundus-like images, made once and again whenever the drawing code changes."""
    code = hashlib.sha256(Path(synthetic.__file__).read_bytes()).hexdigest()[:12]
    folder = cache_dir() / "generated" / f"site{site}-{count}x{size}px-{code}"
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            synthetic.write_synthetic_set(folder, count, size, seed=0, site=site)
    return join_rows(name, read_label_rows(folder / "labels.csv"), folder / "images")


def _own_name(path: Path) -> str:
    """A table's stem or a folder's name; `clinic/labels.csv` is `clinic`."""
    path = path.absolute() if path.is_file() else path.resolve()
    name = path.stem if path.is_file() else path.name
    if name.casefold() == "labels":
        name = path.parent.resolve().name or name
    # Only the real sets may be compared with the paper or called synthetic.
    return name if is_own(name) else f"own_{name}"


def _recognise(folder: Path) -> str | None:
    for name, known in KNOWN_SETS.items():
        if known.is_whole_in(folder) or (name == folder.name and known.root(folder)):
            return name
    return None


def _open_known(name: str, folder: Path, images: Path | None) -> LabelledSet:
    known = KNOWN_SETS[name]
    root = known.root(folder) or folder.joinpath(*known.wrappers)
    needs = [need for need in known.needs if not (images and need.endswith("/"))]
    if absent := [need for need in needs if not (root / need).exists()]:
        raise UserError(
            f"The set {name} is missing: there is no {root / absent[0]}.\n"
            f"Get it from {known.source} and unpack it as\n{known.layout(folder)}\n"
            f"or point --data_dir at the folder that holds {name}/."
        )
    return join_rows(name, known.read_rows(root), images or root / known.images)


def _open_grade_folders(folder: Path, images: Path | None) -> LabelledSet:
    """Reads `GRADE/...` or `SPLIT/GRADE/...`."""
    name = _own_name(folder)
    examples, ungradable, unlabelled = [], [], []
    for image in files_below(folder):
        if not is_photograph(folder / image):
            continue
        parents = image.split("/")[:-1]
        split = SPLIT_WORDS.get(parents[0].casefold(), "") if parents else ""
        try:
            word = parents[1 if split else 0]
            grade = parse_grade(re.sub(r"(?i)^(grade|class|level|dr)[ _-]?(?=\d)", "", word), False)
        except (IndexError, ValueError):
            unlabelled.append(image)
            continue
        if grade is None:
            ungradable.append(
                Example(name, image, folder / image, NO_GRADE, split=split, ungradable=True)
            )
        else:
            examples.append(Example(name, image, folder / image, grade, split=split))

    if not examples:
        tables = sorted(p for p in folder.iterdir() if p.suffix in (".csv", ".tsv", ".xlsx"))
        raise UserError(
            f"{folder} is no known set and has no photographs in folders named 0 to 4 or "
            f"{', '.join(GRADE_NAMES)}. Sort them into such folders, or give a label table"
            + (f", such as {tables[0]}." if tables else ".")
        )
    if images is not None:
        raise UserError(f"{folder} holds its own photographs. Leave out --images.")
    # Grades 1 to 5 must not pass for 1 to 4, nor a misspelt grade vanish from the counts.
    if strays := [image for image in unlabelled if "/" in image]:
        raise UserError(
            f"{folder / strays[0]} is in a folder that names no grade. Name it 0 to 4, "
            f"{', '.join(GRADE_NAMES)} or Ungradable, or move it out of {folder}."
        )
    return LabelledSet(name, tuple(examples), tuple(ungradable), tuple(unlabelled))
