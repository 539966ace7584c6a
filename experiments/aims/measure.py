"""Measures a model against the aims of a screening model, with every setting at its default.

python experiments/aims/measure.py --data_dir=data --output=FILE.json [--model=DIR] [CHECK...]

Each check is saved as it ends, and one that FILE.json already has is not run again. `eyepacs` runs
only if it is named, since that set is to be scored once. `maps` needs IDRiD's "A. Segmentation".
"""

import argparse
import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from unseen_dirt import KINDS, SIDE, dirtied

from drjax import Model, Status, load_model, tune_process
from drjax.data.config import DataConfig
from drjax.data.examples import OEDEMA, TEST, Example
from drjax.data.predictions import with_examples
from drjax.data.sets.opening import open_set
from drjax.data.split_tables import FIXED_SETS, marked
from drjax.files import read_json, write_json
from drjax.fundus.decode import read_photograph
from drjax.grades import SIGHT_THREATENING_GRADE
from drjax.inference.saved_model import SHIPPED
from drjax.runs.labelled_sample import open_sample
from drjax.scoring.score import score_units
from drjax.scoring.units import IMAGE, PATIENT
from drjax.stats.estimates import estimate_share
from drjax.stats.resampling import Patients

NEAR = 0.01  # a peak this share of the picture's width from a marked lesion is on it
REPLICATES = 5000


def share(hits: Sequence[bool], patients: Sequence[str]) -> dict[str, Any]:
    interval = estimate_share(np.array(hits), Patients.of(list(patients))).interval
    return {"count": int(np.sum(hits)), "of": len(hits), **interval.to_json()}


def held_out(name: str, model: Model, data_dir: Path) -> tuple[Sequence[Example], int]:
    """The fixed split's test or else the whole set, and how many of those validated the model."""
    examples = open_set(name, data_dir, tasks={OEDEMA: ""}).examples
    if name in FIXED_SETS[TEST]:
        examples = [e for e in marked(examples, DataConfig(split="fixed")) if e.split == TEST]
    sample = open_sample(name, examples, model.saved)
    if seen := sample.trained_on.sum():
        sys.exit(f"This model was trained on {seen} of the images of {name} that would test it.")
    return examples, int(sample.tuned_on.sum())


def site(name: str, model: Model, data_dir: Path) -> dict[str, Any]:
    """In the shares, a refused photograph is not cleared, and is not called proliferative."""
    examples, tuned_on = held_out(name, model, data_dir)
    rows = with_examples(model.predict(example.path for example in examples), examples)
    severe = rows.select(rows.labels >= SIGHT_THREATENING_GRADE)
    proliferative = rows.select(rows.labels == 4)
    units = (IMAGE, PATIENT) if any(rows.text("patient")) else (IMAGE,)
    return {unit: score_units(rows, unit, REPLICATES).to_json() for unit in units} | {
        "tuned_on": tuned_on,
        "refused": share(~rows.graded, rows.text("patient")),
        "severe_cleared": share(~severe.referred, severe.text("patient")),
        "proliferative_named": share(proliferative.grade == 4, proliferative.text("patient")),
    }


def dirt(model: Model, data_dir: Path) -> dict[str, Any]:
    """Messidor-2's healthy test eyes. A refusal counts as a referral, so refusing gains nothing."""
    eyes = [example for example in held_out("messidor2", model, data_dir)[0] if example.label == 0]
    photographs = [read_photograph(eye.path, SIDE) for eye in eyes]
    patients, rng, found = [eye.patient for eye in eyes], np.random.default_rng(0), {}
    clean = model.predict(photographs).referred
    for draw in KINDS:
        rows = model.predict([dirtied(photograph, draw(rng)) for photograph in photographs])
        found[draw.__name__] = {
            "referred": share(rows.referred, patients),
            "newly_referred": share(rows.referred & ~clean, patients),
            "refused": share(~rows.graded, patients),
        }
    return {"clean": share(clean, patients), "dirty": found}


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


SITES = ("idrid", "messidor2", "deepdrid", "eyepacs")
CHECKS: dict[str, Callable[[Model, Path], dict[str, Any]]] = {
    **{name: functools.partial(site, name) for name in SITES},
    "dirt": dirt,
    "maps": maps,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}")
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--model", type=Path, default=SHIPPED, help="a saved model's folder")
    parser.add_argument("--output", type=Path, required=True)
    flags = parser.parse_args()
    if unknown := set(flags.checks) - set(CHECKS):
        parser.error(f"There is no check called {min(unknown)}.")
    tune_process()
    model = load_model(flags.model)
    subject = {"model": model.saved.origin, "network": model.saved.network_digest}
    found = read_json(flags.output) if flags.output.exists() else subject
    if not subject.items() <= found.items():
        parser.error(f"{flags.output} holds the results of another model. Name another file.")
    found["bytes"] = sum(file.stat().st_size for file in flags.model.iterdir())
    for name in flags.checks or [name for name in CHECKS if name != "eyepacs"]:
        if name not in found:
            found[name] = CHECKS[name](model, flags.data_dir)
            write_json(flags.output, found)


if __name__ == "__main__":
    main()
