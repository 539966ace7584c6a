"""Writes the set that configs/gradability.py trains on: good, spoilt and other pictures.

python experiments/gradability/make_set.py --data_dir=data --pictures=FOLDER --output=gradability

The photographs are the training and validation images of the screening recipe's four training
sites, and each keeps its side. IDRiD and the test images are not used.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from degradations import STRONGEST, TRAINED
from other_pictures import Image, disguised, outer_eye
from PIL import Image as Pillow
from tqdm import tqdm

from drjax.config import PACKAGED, load_config
from drjax.data.examples import TEST, TRAIN, VALIDATION, Example
from drjax.data.images import Images
from drjax.data.sets.synthetic import draw_fundus
from drjax.data.tables import write_table
from drjax.fundus import artefacts, transforms
from drjax.fundus.decode import is_photograph
from drjax.fundus.field import Crop, crop_field
from drjax.fundus.pipeline import load_photograph
from drjax.runs.data import Sources, assemble, open_sets

RECIPE = PACKAGED / "screening.py"
CAUSES = ("not_fundus", *dict.fromkeys(TRAINED.values()))
SIZE = 448
VALIDATION_EVERY = 8  # of the pictures that no publisher has split
UNKNOWN_CAUSE = "unknown"
_ODIR_POOR = ("low image quality", "cataract", "refractive media opacity")


class Row(NamedTuple):
    image: Image
    cause: str  # empty for a gradable photograph
    split: str
    site: str


def screening_images(data_dir: Path) -> Images:
    config = load_config(RECIPE)
    return assemble(config, open_sets(config, Sources(data_dir)))


def is_poor(example: Example) -> bool | None:
    """What the publisher says of the photograph's quality. None where that is not clear."""
    cells = dict(example.other)
    if example.dataset == "deepdrid":
        flawed = int(cells["Clarity"]) <= 4 or int(cells["Artifact"]) >= 8
        if cells["Overall quality"] == "1":
            return None if flawed else False
        return flawed or None  # it fails many for their field alone, which can still be graded
    return any(word in cells.get("keywords", "") for word in _ODIR_POOR)


def retinas(images: Images, rng: np.random.Generator) -> Iterator[Row]:
    # About 1,500 of each site, since ODIR alone would outnumber the rest.
    kept = {"aptos2019": 0.4, "messidor2": 1, "deepdrid": 1, "odir": 0.45, "idrid": 0}
    for row, (example, split) in enumerate(zip(images.examples, images.splits, strict=True)):
        site, poor = example.dataset, is_poor(example)
        if split == TEST or poor is None:
            continue
        if poor:
            yield Row(images.crops[row].image, UNKNOWN_CAUSE, split, site)
        elif rng.random() < kept[site]:
            yield from (Row(*pair, split, site) for pair in good_and_spoilt(images.crops[row], rng))


def good_and_spoilt(crop: Crop, rng: np.random.Generator) -> Iterator[tuple[Image, str]]:
    """The same eye on both sides, so that only its quality tells them apart."""
    kinds = list(TRAINED)

    def mildly(crop: Crop) -> Crop:
        crop = artefacts.add_dirt(crop, rng) if rng.random() < 0.15 else crop
        if rng.random() < 0.3:
            depth = rng.uniform(0, 0.12)
            crop = transforms.cut(crop, depth, sides=depth * (rng.random() < 0.4))
        return rng.choice(kinds)(crop, rng.uniform(0, 0.5), rng) if rng.random() < 0.5 else crop

    yield mildly(crop).image, ""
    if rng.random() < 0.04:  # as OpenCV's arrays come
        yield crop.image[..., ::-1], "not_fundus"
    kind = rng.choice(kinds)
    yield kind(mildly(crop), 1 + (STRONGEST - 1) * rng.random() ** 2, rng).image, TRAINED[kind]


def generated(rng: np.random.Generator) -> Iterator[Row]:
    """The demo's drawn retinas must be graded at any size, and drawn outer eyes must not."""
    for number in range(400):
        split = VALIDATION if number % VALIDATION_EVERY == 0 else TRAIN
        side = int(rng.choice([64, 96, 128, 128, 256, 512]))
        eye, _ = draw_fundus(int(rng.integers(5)), rng, side, int(rng.integers(2)))
        yield Row(crop_field(eye, SIZE).image, "", split, "drawn")
        yield Row(outer_eye(SIZE, rng), "not_fundus", split, "drawn")


def other_pictures(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    for number, path in enumerate(sorted(filter(is_photograph, folder.iterdir()))):
        picture = np.array(Pillow.open(path).convert("RGB"))
        for _ in range(2):
            split = VALIDATION if number % VALIDATION_EVERY == 0 else TRAIN
            yield Row(disguised(picture, SIZE, rng), "not_fundus", split, "drawn")


def write_set(folder: Path, rows: Iterator[Row]) -> None:
    folder.mkdir(parents=True)
    table = []
    for number, (image, cause, split, site) in enumerate(tqdm(rows, unit="image", mininterval=10)):
        name = f"{number:05d}.jpg"
        Pillow.fromarray(image).save(folder / name, quality=95, subsampling=0)
        if load_photograph(folder / name, 224).crop is None:  # a few pass for several fields
            (folder / name).unlink()
            continue
        causes = {f"{each}_label": int(each == cause) for each in CAUSES}
        if cause in (UNKNOWN_CAUSE, "not_fundus"):  # it may have any of the other faults too
            causes = dict.fromkeys(causes) | {"not_fundus_label": causes["not_fundus_label"]}
        row = {"image": name, "referable_label": bool(cause), "split": split, "site": site}
        table.append(row | causes)
    write_table(folder / "labels.csv", {key: [row[key] for row in table] for key in table[0]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--pictures", type=Path, required=True, help="photographs of other things")
    parser.add_argument("--output", type=Path, default="gradability")
    flags, rng = parser.parse_args(), np.random.default_rng(0)
    cv2.setNumThreads(1)
    parts = (
        generated(rng),
        other_pictures(flags.pictures, rng),
        retinas(screening_images(flags.data_dir), rng),
    )
    write_set(flags.output, (row for part in parts for row in part))


if __name__ == "__main__":
    main()
