"""Measures two things about a model that `drjax evaluate` cannot: dirt, and its evidence maps.

python experiments/dirt_and_maps.py --data_dir=data --output=FILE.json [--model=DIR] [CHECK...]

`dirt` draws dirt on the healthy eyes of the Messidor-2 test set, in three ways that share neither
code nor shapes with the training's, and counts the referrals. The dirt is synthetic. `maps` counts
how often a map's peak lies on a lesion. It needs IDRiD's "A. Segmentation" beside its grades.
"""

import argparse
import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from drjax import Model, Status, load_model, tune_process
from drjax.data.examples import TEST
from drjax.data.sets.opening import open_set
from drjax.files import write_json
from drjax.fundus.decode import read_photograph
from drjax.stats.estimates import estimate_share
from drjax.stats.resampling import Patients

SPLITS = Path(__file__).parents[1] / "results" / "screening" / "seed42" / "splits.csv"
SIDE = 512  # of a drawing, which is then stretched over the photograph
NEAR = 0.01  # a peak this share of the picture's width from a marked lesion is on it

Cover = Float[np.ndarray, "512 512"]  # from 0 to 1


def flakes(rng: np.random.Generator) -> Cover:
    """Some dozens of specks with ragged, sharp edges."""
    noise = sum(cv2.GaussianBlur(rng.normal(size=(SIDE, SIDE)), (0, 0), s) * s for s in (1.5, 4))
    return cv2.GaussianBlur((noise > np.quantile(noise, 0.995)).astype(float), (0, 0), 0.7)


def fibres(rng: np.random.Generator) -> Cover:
    """Short, curled hairs."""
    cover = np.zeros((SIDE, SIDE))
    for start in rng.uniform(0.15, 0.85, (12, 2)) * SIDE:
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.35, 12))
        path = start + np.cumsum(3 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        cv2.polylines(cover, [path.astype(np.int32)], False, 1, 2)
    return cv2.GaussianBlur(cover, (0, 0), 1)


def rings(rng: np.random.Generator) -> Cover:
    """Dust that is out of focus, which shows as faint rings."""
    cover = np.zeros((SIDE, SIDE))
    for centre in rng.integers(SIDE, size=(40, 2)).tolist():
        cv2.circle(cover, centre, int(rng.integers(4, 10)), 0.6, 3)
    return cv2.GaussianBlur(cover, (0, 0), 1.5)


def dirtied(photograph: UInt8[np.ndarray, "h w 3"], cover: Cover) -> UInt8[np.ndarray, "h w 3"]:
    """Full cover passes 70%, 60% and 55% of red, green and blue."""
    stretched = cv2.resize(cover, photograph.shape[1::-1])[..., None]
    return np.rint(photograph * (1 - stretched * [0.3, 0.4, 0.45])).astype(np.uint8)


def share(hits: Sequence[bool], patients: Sequence[str]) -> dict[str, Any]:
    interval = estimate_share(np.array(hits), Patients.of(list(patients))).interval
    return {"count": int(np.sum(hits)), "of": len(hits), **interval.to_json()}


def dirt(model: Model, data_dir: Path) -> dict[str, Any]:
    """A refused photograph counts as referred, so refusing the dirty ones gains nothing."""
    with SPLITS.open(newline="", encoding="utf-8") as file:
        tested = {row["image"] for row in csv.DictReader(file) if row["split"] == TEST}
    eyes = [
        e for e in open_set("messidor2", data_dir).examples if e.image in tested and not e.label
    ]
    photographs = [read_photograph(eye.path, SIDE) for eye in eyes]
    patients, rng, found = [eye.patient for eye in eyes], np.random.default_rng(0), {}
    for draw in (None, flakes, fibres, rings):
        rows = model.predict([dirtied(p, draw(rng)) if draw else p for p in photographs])
        found[draw.__name__ if draw else "clean"] = {
            "referred": share(rows.referred, patients),
            "refused": int(np.sum(~rows.graded)),
        }
    return found


def maps(model: Model, data_dir: Path) -> dict[str, Any]:
    """A refused photograph has no map, and counts as a miss."""
    folder = data_dir / "idrid" / "A. Segmentation"
    files, hits, by_chance = sorted((folder / "1. Original Images").rglob("*.jpg")), [], []
    for file, (status, photograph, evidence) in zip(files, model.explain(files), strict=True):
        size = photograph.shape[1::-1]
        lesions = np.zeros(size[::-1], bool)
        for mask in (folder / "2. All Segmentation Groundtruths").rglob(f"{file.stem}_*"):
            if "Optic Disc" not in mask.parent.name:
                marked = (cv2.imread(str(mask)).max(axis=-1) > 0).astype(np.float32)
                lesions |= cv2.resize(marked, size, interpolation=cv2.INTER_AREA) > 0
        near = cv2.distanceTransform(np.uint8(~lesions), cv2.DIST_L2, 5) <= NEAR * size[0]
        hits.append(status == Status.OK and near.flat[sum(evidence).argmax()])
        by_chance.append(near[photograph.max(axis=-1) > 20].mean())
    return {"hits": share(hits, [""] * len(hits)), "by_chance": float(np.mean(by_chance))}


def main() -> None:
    checks: dict[str, Callable] = {"dirt": dirt, "maps": maps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(checks)}; default: both")
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--model", type=Path, help="default: the shipped one")
    parser.add_argument("--output", type=Path, required=True)
    flags = parser.parse_args()
    tune_process()
    model = load_model(flags.model)
    found = {name: checks[name](model, flags.data_dir) for name in flags.checks or checks}
    write_json(flags.output, {"model": model.saved.origin, **found})


if __name__ == "__main__":
    main()
