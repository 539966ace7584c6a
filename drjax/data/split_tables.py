"""Tables that give images their splits: a run's own, the user's, and drjax's fixed one."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from drjax.data.config import DataConfig
from drjax.data.examples import NO_GRADE, SPLITS, TEST, VALIDATION, Example
from drjax.data.tables import read_table, write_table
from drjax.errors import UserError

FIXED_SPLIT = Path(__file__).with_name("fixed_split.csv")  # the held-out images alone
FIXED_SETS = {
    VALIDATION: ("aptos2019", "messidor2", "deepdrid", "odir"),
    TEST: ("messidor2", "deepdrid"),
}


class SplitRow(NamedTuple):
    """A row of a run's splits table."""

    dataset: str
    image: str
    split: str
    label: int | None
    patient: str = ""


def write_splits(path: Path, examples: Sequence[Example], splits: Sequence[str]) -> None:
    columns: dict[str, Sequence[str | int | None]] = {
        "dataset": [example.dataset for example in examples],
        "image": [example.image for example in examples],
        "split": splits,
        "label": [None if example.label == NO_GRADE else example.label for example in examples],
        "patient": [example.patient for example in examples],
    }
    if any(example.site for example in examples):
        columns["site"] = [example.site_name for example in examples]
    write_table(path, columns)


def read_splits(path: Path) -> list[SplitRow]:
    roles = SplitRow._fields
    table = read_table(path, roles, columns={role: role for role in roles})
    columns = (table.grades(role) if role == "label" else table.text(role) for role in roles)
    return list(map(SplitRow, *columns))


def has_fixed_split(name: str, data: DataConfig) -> bool:
    return data.split == "fixed" and name in FIXED_SETS[VALIDATION] and not data.overruled


def marked(examples: Sequence[Example], data: DataConfig) -> Sequence[Example]:
    """Gives each set that the config's table lists that table's splits, in place of its own."""
    if data.split_file:
        path = Path(data.split_file)
        mismatch = f"`config.data.split_file` does not match this run's sets: {path}"
    elif any(has_fixed_split(example.dataset, data) for example in examples):
        path = FIXED_SPLIT
        mismatch = (
            "`config.data.split=fixed` needs whole sets, and `config.data.split=patient` does not. "
            "The fixed split"
        )
    else:
        return examples

    marks = _read_marks(path)
    listed = {dataset for dataset, _ in marks} & {example.dataset for example in examples}
    if not listed:
        raise UserError(f"{mismatch} lists none of them.")
    keys = [_key(example.dataset, example.image) for example in examples]
    if lost := {mark for mark in marks if mark[0] in listed} - set(keys):
        dataset, image = min(lost)
        raise UserError(f"{mismatch} lists {image}, which {dataset} lacks.")
    return [
        dataclasses.replace(example, split=marks.get(key, ""))
        if example.dataset in listed
        else example
        for example, key in zip(examples, keys, strict=True)
    ]


def _read_marks(path: Path) -> dict[tuple[str, PurePosixPath], str]:
    roles = ("dataset", "image", "split")
    table = read_table(path, roles, columns={role: role for role in roles})
    marks = {}
    for index, (dataset, image, split) in enumerate(zip(*map(table.text, roles), strict=True)):
        if split not in SPLITS or not image:
            raise table.error(
                index,
                "split",
                "is not a valid split, or its row names no image. Each row needs an image, and one "
                "of train, validation and test.",
            )
        marks[_key(dataset, image)] = split
    return marks


def _key(dataset: str, image: str) -> tuple[str, PurePosixPath]:
    return dataset, PurePosixPath(image).with_suffix("")  # copies of a set differ in format
