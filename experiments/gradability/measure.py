"""Chooses the default `min_quality` on validation images, and measures the check as a whole.

python experiments/gradability/measure.py --data_dir=data --pictures=FOLDER

The gradability model trained on none of these pictures. The grader is the shipped one. It runs only
where its answer matters, and its saved predictions stand in where there are any.
"""

import argparse
import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
from degradations import HELD_OUT, TRAINED, heavy_noise
from make_set import SIZE, VALIDATION_EVERY, is_poor, screening_images
from other_pictures import Image, disguised, outer_eye

from drjax import bootstrap, load_model, quadratic_kappa
from drjax.data.examples import TEST, VALIDATION
from drjax.data.images import Images
from drjax.data.predictions import Predictions, of_examples, read_predictions
from drjax.files import read_json, write_json
from drjax.fundus.decode import is_photograph, read_photograph
from drjax.fundus.field import Crop, circle, masked, resize
from drjax.fundus.gradability import Judged
from drjax.fundus.pipeline import load_photograph
from drjax.fundus.quality import quality_status
from drjax.fundus.rim import find_field
from drjax.inference.gradability import GRADABILITY, Judge
from drjax.inference.saved_model import SHIPPED
from drjax.scoring.score import score_units
from drjax.scoring.units import IMAGE
from drjax.stats.intervals import mid_p_bounds
from drjax.status import Status

RESULTS = Path(__file__).parents[2] / "results"
THRESHOLDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
MOST_REFUSED = {"idrid": 0.01, "messidor2": 0.01, "odir": 0.05}  # of the validation images
BORDERLINE = 0.75  # a strength that the model was taught nothing about
FAINT_NOISE = 0.17  # a strength that just passes the rule on noise
REPLICATES = 2000
SAMPLES = (
    *("astronaut", "brick", "cat", "coffee", "colorwheel", "grass", "hubble_deep_field"),
    *("immunohistochemistry", "logo", "moon", "page", "rocket", "text"),
)
MODEL = load_model(engine="onnx")


def share(hits: Iterable[bool]) -> dict[str, Any]:
    counts = collections.Counter(map(bool, hits))
    low, high = mid_p_bounds(counts[True], counts[False])
    return {"count": counts[True], "of": counts.total(), "low": low, "high": high}


def kinds(statuses: Iterable[str]) -> dict[str, int]:
    return dict(collections.Counter(map(str, statuses)).most_common())


class Clean:
    """One site's photographs as they were published, judged once for every threshold."""

    def __init__(self, images: Images, saved: str = "", every: bool = True) -> None:
        """Without `every`, only the photographs that may be refused are graded."""
        ruled = [quality_status(images.crops[row]) for row in range(len(images))]
        self.images = images = dataclasses.replace(images, statuses=ruled)
        self.judged = Judge(1.0).of_images(images)
        self.quality = np.array([row.quality for row in self.judged])
        known = {}
        if saved:
            table = read_predictions(RESULTS / "screening/seed42/predictions" / saved)
            answers = zip(table.grade, table.referred, table.p_referable, strict=True)
            known = dict(zip(table.image, answers, strict=True))
        answers = [known.get(example.image) for example in images.examples]
        wanted = every | (self.quality < max(THRESHOLDS))
        if rows := [row for row in np.flatnonzero(wanted) if answers[row] is None]:
            found = MODEL.infer_crops(images.crops.select(rows))
            for at, row in enumerate(rows):
                answers[row] = found.grade[at], found.referable[at], found.p_referable[at]
        columns = zip(*(answer or (0, False, 0.0) for answer in answers), strict=True)
        self.grade, self.referable, self.p_referable = map(np.array, columns)

    def statuses(self, threshold: float) -> list[str]:
        return [
            Status.OK if row.poor and row.quality >= threshold else row.settled(p, referable)
            for row, p, referable in zip(self.judged, self.p_referable, self.referable, strict=True)
        ]

    def refused(self, threshold: float) -> dict[str, Any]:
        statuses = self.statuses(threshold)
        faults = [status for status in statuses if status != Status.OK]
        return share(status != Status.OK for status in statuses) | {"statuses": kinds(faults)}

    def kappa(self, threshold: float) -> dict[str, Any]:
        status = np.array(self.statuses(threshold))
        table = of_examples(self.images.examples)
        table = dataclasses.replace(table, status=status, grade=self.grade)
        return scored(table, "qwk") | {"refused": self.refused(threshold)}

    def severe(self) -> Images:
        return self.images.select(np.flatnonzero((self.images.labels >= 3) & self.referable))


def scored(table: Predictions, *metrics: str) -> dict[str, Any]:
    found = score_units(table, IMAGE, REPLICATES).to_json()
    return {metric: found[metric] for metric in metrics}


def agreement(site: Clean, threshold: float) -> dict[str, Any]:
    """Poor against DeepDRiD's "Overall quality", and against the clear cases that taught it."""
    examples, found = site.images.examples, {}
    overall = [dict(example.other)["Overall quality"] == "0" for example in examples]
    for name, labels in (("overall", overall), ("clear_cases", list(map(is_poor, examples)))):
        rows = np.flatnonzero([label is not None for label in labels])
        truth, poor = np.array(labels)[rows].astype(int), site.quality[rows] < threshold
        table = dataclasses.replace(
            of_examples(examples).select(rows),
            status=np.full(len(rows), Status.OK.value),
            label=None,
            referable_label=truth,
            referable=poor,
            p_referable=1 - site.quality[rows],
        )
        # With two classes, the quadratic kappa is Cohen's.
        kappa = bootstrap(quadratic_kappa, truth, poor.astype(int), groups=table.text("patient"))
        found[name] = {"n": len(rows), "poor": int(truth.sum()), "kappa": kappa.to_json()}
        found[name] |= scored(table, "auc", "sensitivity", "specificity")
    return found


def cleared(spoilt: Iterable[tuple[Crop | None, Judged]]) -> dict[str, Any]:
    """A poor photograph is refused or referred whatever the grader says, so it need not run."""
    statuses, passed = [], []
    for crop, judged in spoilt:
        statuses.append(judged.status)
        passed += [crop] if judged.status == Status.OK else []
    missed = int(np.sum(~MODEL.infer_crops(passed).referable)) if passed else 0
    return share(np.arange(len(statuses)) < missed) | {"judged": kinds(statuses)}


def of_crop(judge: Judge, crop: Crop) -> tuple[Crop, Judged]:
    return crop, judge(crop, quality_status(crop), SIZE)


def of_photograph(judge: Judge, image: Image) -> tuple[Crop | None, Judged]:
    ruled, crop, _, side = load_photograph(image, SIZE)
    return crop, judge(crop, ruled, side)


def degraded(judge: Judge, crops: Sequence[Crop], rng: np.random.Generator) -> dict[str, Any]:
    """Each kind at strength 1, which is the mildest that counts as too poor."""
    found = {
        name: {k.__name__: cleared(of_crop(judge, k(c, 1.0, rng)) for c in crops) for k in group}
        for name, group in (("trained", TRAINED), ("held_out", HELD_OUT))
    }
    mixed = (rng.choice(list(TRAINED))(crop, BORDERLINE, rng) for crop in crops)
    grainy = (heavy_noise(crop, FAINT_NOISE, rng) for crop in crops)
    return found | {
        "borderline": cleared(of_crop(judge, crop) for crop in mixed),
        "faint_noise": cleared(of_crop(judge, crop) for crop in grainy),
    }


def zoomed(a: Image, _: float) -> Image:
    """A square of 1,000 pixels of IDRiD's 4,288 × 2,848."""
    scale = len(a) / 2848
    return a[round(920 * scale) : round(1920 * scale), round(1480 * scale) : round(2480 * scale)]


def reduced(a: Image, factor: float) -> Image:
    return resize(a, round(factor * a.shape[1]), round(factor * len(a)))


# Changes to the whole photograph, given the width of its field. They share no code with training's.
RECIPES: dict[str, Callable[[Image, float], np.ndarray]] = {
    "haze_75": lambda a, _: (0.25 * a + 0.75 * np.array([190, 130, 90])) * (a[..., :1] > 15),
    "brightness_15": lambda a, _: 0.15 * a,
    "half_in_shadow": lambda a, _: np.hstack(
        [a[:, : a.shape[1] // 2] // 10, a[:, a.shape[1] // 2 :]]
    ),
    "blur_0.5": lambda a, field: cv2.GaussianBlur(a, (0, 0), 0.005 * field),
    "field_160_px": lambda a, field: reduced(a, 160 / field),
    "field_160_px_enlarged": lambda a, field: reduced(reduced(a, 160 / field), 4),
    "zoom_without_rim": zoomed,
    "no_blue": lambda a, _: a * np.uint8([1, 1, 0]),
}


def by_recipe(judge: Judge, images: Images) -> dict[str, Any]:
    photographs = [read_photograph(example.path, SIZE // 2) for example in images.examples]
    widths = [find_field(photograph).rim.width for photograph in photographs]
    return {
        name: cleared(
            of_photograph(judge, recipe(*pair).astype(np.uint8))
            for pair in zip(photographs, widths, strict=True)
        )
        for name, recipe in RECIPES.items()
    }


def other_pictures(folder: Path, rng: np.random.Generator) -> Iterator[tuple[str, Image]]:
    def forms(name: str, picture: Image, disguises: int) -> Iterator[tuple[str, Image]]:
        yield name, picture
        yield name, masked(resize(picture, SIZE, SIZE), circle(SIZE)).image
        yield from ((name, disguised(picture, SIZE, rng)) for _ in range(disguises))

    for name in SAMPLES:
        yield from forms(name, read_photograph(getattr(skimage.data, name)(), SIZE), 10)
    yield from forms("face", skimage.data.astronaut()[20:230, 120:330], 10)
    yield from (("outer_eye", outer_eye(SIZE, rng)) for _ in range(100))
    for path in sorted(filter(is_photograph, folder.iterdir()))[::VALIDATION_EVERY]:
        yield from forms("validation_pictures", read_photograph(path, SIZE), 1)


def graded_others(judge: Judge, pictures: Iterable[tuple[str, Image]]) -> dict[str, Any]:
    statuses = collections.defaultdict(list)
    for name, picture in pictures:
        crop, judged = of_photograph(judge, picture)
        found = MODEL.infer_crops([crop]) if judged.poor else None
        status = (
            judged.settled(found.p_referable[0], found.referable[0]) if found else judged.status
        )
        statuses[name].append(status)
    every = [status for group in statuses.values() for status in group]
    by_kind = {name: kinds(group) for name, group in statuses.items()}
    return share(status == Status.OK for status in every) | {"by_kind": by_kind}


def measure(images: Images, pictures: Path) -> Iterator[tuple[str, Any]]:
    def part(site: str, split: str) -> Images:
        rows = enumerate(zip(images.examples, images.splits, strict=True))
        chosen = (
            row
            for row, (example, side) in rows
            if (example.dataset, side) == (site, split)
            and not (site == "odir" and is_poor(example))
        )
        return images.select(chosen)

    yield (
        "models",
        {path.name: read_json(path / "model.json")["sha256"] for path in (GRADABILITY, SHIPPED)},
    )
    validation = {
        "idrid": Clean(part("idrid", VALIDATION), "idrid_validation.csv"),
        **{
            site: Clean(part(site, VALIDATION), every=False)
            for site in ("messidor2", "odir", "aptos2019")
        },
    }
    refused = {t: {name: site.refused(t) for name, site in validation.items()} for t in THRESHOLDS}
    yield "validation_refused", refused
    # The model's own boundary of one half, or as near below it as the aims on refusals allow.
    threshold = max(
        t
        for t, found in refused.items()
        if t == 0
        or (
            t <= 0.5
            and all(found[s]["count"] <= most * found[s]["of"] for s, most in MOST_REFUSED.items())
        )
    )
    yield "min_quality", threshold

    sites = {
        "idrid": validation["idrid"],
        "messidor2_test": Clean(part("messidor2", TEST), "messidor2_test.csv"),
        "deepdrid_test": Clean(part("deepdrid", TEST), "deepdrid_test.csv"),
    }
    yield "kappa", {name: {t: site.kappa(t) for t in THRESHOLDS} for name, site in sites.items()}
    yield "deepdrid_agreement", agreement(sites["deepdrid_test"], threshold)

    judge, rng = Judge(threshold), np.random.default_rng(1)
    yield "other_pictures_graded", graded_others(judge, other_pictures(pictures, rng))
    severe = {name: site.severe() for name, site in sites.items()}
    yield "severe_eyes", {name: len(eyes) for name, eyes in severe.items()}
    yield "severe_cleared_by_recipe", by_recipe(judge, severe["idrid"])
    crops = [eyes.crops[row] for eyes in severe.values() for row in range(len(eyes))]
    yield "severe_cleared", degraded(judge, crops, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--pictures", type=Path, required=True, help="as for make_set.py")
    parser.add_argument("--output", type=Path, default=RESULTS / "gradability" / "measured.json")
    flags, found = parser.parse_args(), {}
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    for name, result in measure(screening_images(flags.data_dir), flags.pictures):
        found[name] = result
        write_json(flags.output, found)


if __name__ == "__main__":
    main()
