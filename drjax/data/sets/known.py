"""The public sets, each as its publisher's archive unpacks."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from drjax.data.examples import TEST, TRAIN, VALIDATION
from drjax.data.sets.label_rows import LabelRow, read_label_rows
from drjax.data.tables import read_table
from drjax.errors import UserError
from drjax.grades import NUM_GRADES

UNGRADABLE = NUM_GRADES  # DDR's and DeepDRiD's sixth class


class KnownSet(NamedTuple):
    source: str  # where to get it
    wrappers: tuple[str, ...]  # the archive's outer folders, which users keep or drop
    images: str
    needs: tuple[str, ...]  # the first is a label file that tells this set from the others
    read_rows: Callable[[Path], Iterator[LabelRow]]
    header: bytes = b""  # in the first label file, where its name is too common to tell by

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


def _in_part(row: LabelRow, folder: str, split: str) -> LabelRow:
    return row._replace(image_id=f"{folder}/{row.image_id}", split=split)


def _aptos2019(root: Path) -> Iterator[LabelRow]:
    return read_label_rows(root / "train.csv")


def _messidor2(root: Path) -> Iterator[LabelRow]:
    def stem(name: str) -> str:
        return name.partition(".")[0].upper()

    # Required: without the pairs, a leak between a patient's eyes would pass unseen.
    owners, pairs = {}, read_table(root / "messidor-2.csv", ("left", "right"))
    for left, right in zip(pairs.text("left"), pairs.text("right"), strict=True):
        owners[stem(left)], owners[stem(right)] = (stem(left), "left"), (stem(left), "right")
    for row in read_label_rows(root / "messidor_data.csv"):
        patient, eye = owners.get(stem(row.image_id), ("", ""))
        yield row._replace(patient=patient, eye=eye)


_IDRID_TRAIN = "2. Groundtruths/a. IDRiD_Disease Grading_Training Labels.csv"
_IDRID_TEST = "2. Groundtruths/b. IDRiD_Disease Grading_Testing Labels.csv"


def _idrid(root: Path) -> Iterator[LabelRow]:
    for table, folder, split in (
        (_IDRID_TRAIN, "a. Training Set", TRAIN),
        (_IDRID_TEST, "b. Testing Set", TEST),
    ):
        yield from (_in_part(row, folder, split) for row in read_label_rows(root / table))


def _eyepacs(root: Path) -> Iterator[LabelRow]:
    parts = [("trainLabels.csv", TRAIN)]
    if (root / "retinopathy_solution.csv").is_file():  # published after the contest, on its own
        parts.append(("retinopathy_solution.csv", TEST))
    for table, split in parts:
        for row in read_label_rows(root / table, {"split": ""}):
            patient, _, eye = row.image_id.partition(".")[0].partition("_")
            row = row._replace(patient=patient, eye=eye)
            yield _in_part(row, split, split if len(parts) > 1 else "")


def _ddr(root: Path) -> Iterator[LabelRow]:
    for folder, split in (("train", TRAIN), ("valid", VALIDATION), ("test", TEST)):
        path = root / f"{folder}.txt"
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        for number, line in enumerate(lines, 1):
            if line.strip():
                image, _, grade = line.strip().rpartition(" ")
                label = _grade_or_ungradable(grade, path, number)
                row = LabelRow(path, number, image.strip(), label, ungradable=label is None)
                yield _in_part(row, folder, split)


def _deepdrid(root: Path) -> Iterator[LabelRow]:
    columns = {"image": "image_id", "left": "left_eye_DR_Level", "right": "right_eye_DR_Level"}
    for part, split in (("training", TRAIN), ("validation", VALIDATION)):
        folder = f"regular-fundus-{part}"
        path = root / folder / f"{folder}.csv"
        table = read_table(path, ("image", "patient", "left", "right"), columns=columns)
        cells = (table.text(role) for role in ("image", "patient", "left", "right"))
        for number, image, patient, left, right in zip(table.rows, *cells, strict=True):
            label = _grade_or_ungradable(left + right, path, number)  # one of the two is empty
            eye = "left" if left else "right"
            yield LabelRow(
                path, number, image, label, patient, split, eye, ungradable=label is None
            )


def _grade_or_ungradable(cell: str, path: Path, number: int) -> int | None:
    try:
        grade = range(UNGRADABLE + 1).index(float(cell))  # type: ignore[arg-type]
    except ValueError:
        raise UserError(
            f"{path}, row {number}: {cell[:80]!r} is not one grade from 0 to {UNGRADABLE}. "
            "Use the publisher's file."
        ) from None
    return None if grade == UNGRADABLE else grade


KNOWN_SETS = {
    "aptos2019": KnownSet(
        "https://www.kaggle.com/c/aptos2019-blindness-detection/data",
        (),
        "train_images",
        ("train.csv", "train_images/"),
        _aptos2019,
        b"id_code,diagnosis",
    ),
    "messidor2": KnownSet(
        "https://www.adcis.net/en/third-party/messidor2/ (images, and the pairs in messidor-2.csv) "
        "and https://www.kaggle.com/datasets/google-brain/messidor2-dr-grades (grades)",
        (),
        "IMAGES",
        ("messidor_data.csv", "messidor-2.csv", "IMAGES/"),
        _messidor2,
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
    ),
}
