"""Opens a labelled set: a public one, a label table, a folder per grade, or a generated one."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from drjax.data.dicom_tags import with_tags
from drjax.data.examples import LabelledSet
from drjax.data.sets import odir, synthetic
from drjax.data.sets.grade_folders import open_grade_folders
from drjax.data.sets.joining import join_rows
from drjax.data.sets.known import KNOWN_SETS, KnownSet
from drjax.data.sets.label_table import open_label_table, read_published_table
from drjax.data.tables.headers import setting_of
from drjax.errors import UserError
from drjax.files import cache_dir

GENERATED_SITES = {"synthetic": 0, "synthetic_other_site": 1}


def is_own(name: str) -> bool:
    """Whether a set of this name is the user's: neither public nor generated."""
    return name not in KNOWN_SETS and name not in GENERATED_SITES


def open_set(
    source: str,
    data_dir: Path,
    images: Path | None = None,
    columns: Mapping[str, str] | None = None,
    tasks: Mapping[str, str] | None = None,
) -> LabelledSet:
    """Reads a set's labels and finds its files, without opening the photographs.

    Args:
        source: The name of a public set, or a path: to a public set's folder, to a label table, or
            to a folder that has a folder for each grade.
        data_dir: The folder that holds each public set in a folder of its own name.
        images: The photographs' folder. By default it is the table's folder, or the public set's
            usual one.
        columns: For a label table, the headers that drjax would not recognise, by role, and any
            `values` to translate, as `read_table` takes them. Other kinds of set refuse this.
        tasks: The header of each further task's column, or "" for its usual one. A set without
            that column has no labels for the task.

    Returns:
        The set's examples, with the rows that have no label and the files that have no row.

    Raises:
        UserError: If the set is missing or ambiguous. It names the rows at fault.

    Example:
        >>> labelled = open_set("clinic.csv", Path("data"), columns={"label": "Consensus"})
        >>> [(example.path, example.label) for example in labelled.examples]
    """
    if images is not None and not images.is_dir():
        raise UserError(f"{images} is not a folder. Name the folder that holds the photographs.")
    path, columns, tasks = Path(source).expanduser(), columns or {}, tasks or {}
    if source not in KNOWN_SETS and path.is_file():
        if not columns and (form := _odir_form(path)):
            return _open_known("odir", form, path.parent, images, tasks)
        return open_label_table(_own_name(path), path, images or path.parent, columns, tasks)
    if source not in KNOWN_SETS and not path.is_dir():
        raise UserError(
            f"{source} is not a file, a folder or the name of a public set. Give a label table, a "
            f"folder that has a folder for each grade, or one of {', '.join(KNOWN_SETS)}."
        )
    for role in columns:
        raise UserError(
            f"`{setting_of(role)}` names a column of a label table, and {source} is a "
            f"{'known set' if source in KNOWN_SETS else 'folder'}. Leave it out, or give the "
            "table itself, with its photographs' folder as `images=FOLDER`."
        )
    if source in KNOWN_SETS:
        folder = data_dir / source
        return _open_known(source, KNOWN_SETS[source].form_in(folder), folder, images, tasks)
    if name := _recognise(path):
        return _open_known(name, KNOWN_SETS[name].form_in(path), path, images, tasks)
    if images is not None:
        raise UserError(
            f"`images` goes with a label table, and {source} is a folder. "
            "Give the table, or leave out `images`."
        )
    return with_tags(open_grade_folders(_own_name(path), path))


def generated_set(name: str, count: int, size: int, site: int) -> LabelledSet:
    """`count` drawn fundus-like images, made once and again whenever the drawing code changes."""
    code = hashlib.sha256(Path(synthetic.__file__).read_bytes()).hexdigest()[:12]
    folder = cache_dir() / "generated" / f"site{site}-{count}x{size}px-{code}"
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            synthetic.write_synthetic_set(folder, count, size, seed=0, site=site)
    rows, patient_source = read_published_table(folder / "labels.csv", {})
    bare = (dataclasses.replace(row, other=()) for row in rows)
    return join_rows(name, bare, folder / "images", patient_source)


def _own_name(path: Path) -> str:
    """A table's stem or a folder's name; `clinic/labels.csv` is `clinic`."""
    path = path.absolute() if path.is_file() else path.resolve()
    name = path.stem if path.is_file() else path.name
    if name.casefold() == "labels":
        name = path.parent.resolve().name or name
    # Only the real sets may be compared with the paper or called synthetic.
    return name if is_own(name) else f"own_{name}"


def _odir_form(table: Path) -> KnownSet | None:
    """ODIR-5K's table cannot be read as a label table, so its path opens the set."""
    forms = (KNOWN_SETS["odir"], *KNOWN_SETS["odir"].other_forms)
    return next((f for f in forms if f.needs[0] == table.name and odir.is_its_table(table)), None)


def _recognise(folder: Path) -> str | None:
    for name, known in KNOWN_SETS.items():
        form = known.form_in(folder)
        if form.is_whole_in(folder) or (name == folder.name and form.root(folder)):
            return name
    return None


def _open_known(
    name: str, known: KnownSet, folder: Path, images: Path | None, tasks: Mapping[str, str]
) -> LabelledSet:
    root = known.root(folder) or folder.joinpath(*known.wrappers)
    needs = [need for need in known.needs if not (images and need.endswith("/"))]
    if absent := [need for need in needs if not (root / need).exists()]:
        raise UserError(
            f"The set {name} is missing: there is no {root / absent[0]}.\n"
            f"Get it from {known.source} and unpack it as\n{known.layout(folder)}\n"
            f"or point `data_dir` at the folder that holds {name}/."
        )
    images = images or root / known.images
    return join_rows(name, known.read_rows(root, images, tasks), images, known.patient_source)
