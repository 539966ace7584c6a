"""The public sets, each as its publisher's archive unpacks."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from drjax.data.examples import NO_GRADE, TEST, TRAIN, VALIDATION, Example
from drjax.data.sets import odir
from drjax.data.sets.joining import table_row
from drjax.data.sets.label_table import other_cells, read_published_table
from drjax.data.sets.task_labels import read_task_labels
from drjax.data.tables import read_table
from drjax.data.tables.cells import parse_whole
from drjax.data.tables.identity import FILE_NAMES
from drjax.errors import UserError
from drjax.grades import NUM_GRADES

UNGRADABLE = NUM_GRADES  # DDR's sixth class

Tasks = Mapping[str, str]


class KnownSet(NamedTuple):
    source: str  # where to get it
    wrappers: tuple[str, ...]  # the archive's outer folders, which users keep or drop
    images: str
    needs: tuple[str, ...]  # the first is a label file that tells this set from the others
    read_rows: Callable[[Path, Path, Tasks], Iterator[Example]]  # of its root and images' folder
    patient_source: str = "the label table"
    header: bytes = b""  # in the first label file, where its name is too common to tell by
    other_forms: tuple["KnownSet", ...] = ()  # of a set that is distributed in several

    def form_in(self, folder: Path) -> "KnownSet":
        """The form that `folder` holds whole, or else the first whose label file it holds."""
        forms = [self, *self.other_forms]
        return max(
            forms, key=lambda form: (form.is_whole_in(folder), form.root(folder) is not None)
        )

    def root(self, folder: Path) -> Path | None:
        """The folder that holds the label files, if `folder` is this set."""
        for dropped in range(len(self.wrappers) + 1):
            root = folder.joinpath(*self.wrappers[dropped:])
            if (root / self.needs[0]).is_file():
                return root
        return None

    def is_whole_in(self, folder: Path) -> bool:
        root = self.root(folder)
        if root is None or not all((root / need).exists() for need in self.needs):
            return False
        with (root / self.needs[0]).open("rb") as labels:
            return labels.read(200).startswith(self.header)

    def layout(self, folder: Path) -> str:
        return "\n".join(f"  {folder.joinpath(*self.wrappers)}/{need}" for need in self.needs)


def _rows(path: Path, tasks: Tasks, folder: str = "", split: str = "") -> Iterator[Example]:
    """The rows of a label table. If its images are in a `folder`, that decides their split."""
    for row in read_published_table(path, tasks)[0]:
        yield (
            dataclasses.replace(row, image=f"{folder}/{row.image}", split=split) if folder else row
        )


def _aptos2019(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    return _rows(root / "train.csv", tasks)


def _messidor2(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    def stem(name: str) -> str:
        return name.partition(".")[0].upper()

    # Required: without the pairs, a leak between a patient's eyes would pass unseen.
    owners, pairs = {}, read_table(root / "messidor-2.csv", ("left", "right"))
    for left, right in zip(pairs.text("left"), pairs.text("right"), strict=True):
        owners[stem(left)], owners[stem(right)] = (stem(left), "left"), (stem(left), "right")
    for row in _rows(root / "messidor_data.csv", tasks):
        patient, eye = owners.get(stem(row.image), ("", ""))
        yield dataclasses.replace(row, patient=patient, eye=eye)


_IDRID_TRAIN = "2. Groundtruths/a. IDRiD_Disease Grading_Training Labels.csv"
_IDRID_TEST = "2. Groundtruths/b. IDRiD_Disease Grading_Testing Labels.csv"


def _idrid(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    yield from _rows(root / _IDRID_TRAIN, tasks, "a. Training Set", TRAIN)
    yield from _rows(root / _IDRID_TEST, tasks, "b. Testing Set", TEST)


def _eyepacs(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    parts = [("trainLabels.csv", TRAIN)]
    if (root / "retinopathy_solution.csv").is_file():  # published after the contest, on its own
        parts.append(("retinopathy_solution.csv", TEST))
    for table, split in parts:
        for row in _rows(root / table, tasks, split, split if len(parts) > 1 else ""):
            patient, _, eye = Path(row.image).stem.partition("_")
            yield dataclasses.replace(row, patient=patient, eye=eye)


def _ddr(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    for folder, split in (("train", TRAIN), ("valid", VALIDATION), ("test", TEST)):
        path = root / f"{folder}.txt"
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for number, line in enumerate(lines, 1):
            if line.strip():
                image, _, grade = line.strip().rpartition(" ")
                row = _six_class_row(f"{path}, row {number}", f"{folder}/{image.strip()}", grade)
                yield dataclasses.replace(row, split=split)


def _deepdrid(root: Path, images: Path, tasks: Tasks) -> Iterator[Example]:
    # The path's column is not read, since copies of the set spell and fill it in several ways.
    columns = {"image": "image_id", "left": "left_eye_DR_Level", "right": "right_eye_DR_Level"}
    for part, split in (("training", TRAIN), ("validation", VALIDATION)):
        folder = root / f"regular-fundus-{part}"
        roles = ("image", "patient", "left", "right")
        table = read_table(folder / f"{folder.name}.csv", roles, columns=columns)
        cells = *map(table.known_text, roles), other_cells(table), read_task_labels(table, tasks)
        for index, row in enumerate(zip(*cells, strict=True)):
            image, patient, left, right, other, task_labels = row
            yield dataclasses.replace(
                _six_class_row(table.place(index), image, left + right),  # one of the two is empty
                patient=patient,
                split=split,
                # In a few rows the grade stands in the other eye's column. The name is right.
                eye="left" if "_l" in image else "right",
                other=other,
                task_labels=task_labels,
            )


def _six_class_row(place: str, image: str, cell: str) -> Example:
    try:
        grade = parse_whole(cell, UNGRADABLE + 1)
    except ValueError:
        raise UserError(
            f"{place}: {cell[:80]!r} is not one grade from 0 to {UNGRADABLE}. "
            "Use the publisher's file."
        ) from None
    ungradable = grade == UNGRADABLE
    return table_row(place, image, NO_GRADE if ungradable else grade, ungradable=ungradable)


def _odir(wrappers: tuple[str, ...], table: str, images: str) -> KnownSet:
    return KnownSet(
        "https://www.kaggle.com/datasets/andrewmvd/ocular-disease-recognition-odir5k",
        wrappers,
        images,
        (table, f"{images}/"),
        lambda root, folder, tasks: odir.read_rows(root / table, folder, tasks),
        "the column 'ID'",
    )


KNOWN_SETS = {
    "aptos2019": KnownSet(
        "https://www.kaggle.com/c/aptos2019-blindness-detection/data",
        (),
        "train_images",
        ("train.csv", "train_images/"),
        _aptos2019,
        header=b"id_code,diagnosis",
    ),
    "messidor2": KnownSet(
        "https://www.adcis.net/en/third-party/messidor2/ (images, and the pairs in messidor-2.csv) "
        "and https://www.kaggle.com/datasets/google-brain/messidor2-dr-grades (grades)",
        (),
        "IMAGES",
        ("messidor_data.csv", "messidor-2.csv", "IMAGES/"),
        _messidor2,
        "the pairs in messidor-2.csv",
    ),
    "idrid": KnownSet(
        "https://ieee-dataport.org/open-access/indian-diabetic-retinopathy-image-dataset-idrid",
        ("B. Disease Grading",),
        "1. Original Images",
        (
            _IDRID_TRAIN,
            _IDRID_TEST,
            "1. Original Images/a. Training Set/",
            "1. Original Images/b. Testing Set/",
        ),
        _idrid,
    ),
    "eyepacs": KnownSet(
        "https://www.kaggle.com/c/diabetic-retinopathy-detection/data",
        (),
        "",
        ("trainLabels.csv", "train/"),
        _eyepacs,
        FILE_NAMES,
    ),
    "ddr": KnownSet(
        "https://github.com/nkicsl/DDR-dataset",
        ("DDR-dataset", "DR_grading"),
        "",
        ("valid.txt", "train.txt", "test.txt", "train/", "valid/", "test/"),
        _ddr,
    ),
    "deepdrid": KnownSet(
        "https://github.com/deepdrdoc/DeepDRiD",
        ("regular_fundus_images",),
        "",
        (
            "regular-fundus-training/regular-fundus-training.csv",
            "regular-fundus-training/Images/",
            "regular-fundus-validation/regular-fundus-validation.csv",
            "regular-fundus-validation/Images/",
        ),
        _deepdrid,
        "the column 'patient_id'",
    ),
    "odir": _odir(("ODIR-5K", "ODIR-5K"), "data.xlsx", "Training Images")._replace(
        other_forms=(
            _odir((), odir.KAGGLE_TABLE, "preprocessed_images"),
            _odir((), "ODIR-5K_Training_Annotations(Updated)_V2.xlsx", "ODIR-5K_Training_Dataset"),
        )
    ),
}
