"""How much of a model's kappa do a few labels from a new site bring back?

python experiments/recalibration.py messidor2 --model=runs/b0_zero_shot/seed42 --test_share=0.5
python experiments/recalibration.py idrid --model=runs/full/seed42
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from tqdm import tqdm

from drjax import load_model, quadratic_kappa, tune_process
from drjax.calibration.calibrated_model import cases_of, head_of, with_features
from drjax.calibration.cases import Cases
from drjax.calibration.fitting import BOUNDARIES, HEAD, Plan, fit_candidates
from drjax.calibration.head_refit import CalibratedHead
from drjax.data.config import DataConfig
from drjax.data.examples import TEST, TRAIN
from drjax.data.leaks import find_copies, find_leaks
from drjax.data.sets.opening import open_set
from drjax.data.splits import split_examples
from drjax.errors import UserError
from drjax.files import write_json
from drjax.inference.model import Model
from drjax.report import plots
from drjax.runs.folder import environment
from drjax.runs.labelled_sample import open_sample
from drjax.stats.estimates import estimate_metrics
from drjax.stats.resampling import Patients
from drjax.stats.screening import TARGET_SENSITIVITY
from drjax.stats.tallies import Outcomes

SIZES = (25, 50, 100, 200, 400)
METRICS = {"qwk": "Quadratic kappa", "sensitivity": "Sensitivity", "specificity": "Specificity"}
CURVES = {
    BOUNDARIES: ("Boundaries only", plots.BLUE),
    HEAD: ("Whole head", plots.RUST),
}


def open_site(model: Model, name: str, data_dir: Path, test_share: float) -> tuple[Cases, Cases]:
    """The pool that samples are drawn from, and the fixed test of other patients."""
    images = open_sample(name, open_set(name, data_dir).examples, model.saved).read
    if any(images.leaks):
        raise UserError(f"The model has seen images of {name}, so that is no new site.")
    copies = find_copies(images.crops)
    data = DataConfig(
        train=(name,), validation=(), test=(name,), test_share=test_share, split="patient"
    )
    splits = split_examples(images.examples, images.crops.digests, copies, data)
    clean = np.array(find_leaks(images.examples, splits, copies)) == ""
    cases = with_features(cases_of(images), model.infer_crops(images.crops, features=True))
    pool, test = (cases.graded & clean & (np.array(splits) == split) for split in (TRAIN, TEST))
    return cases.select(pool), cases.select(test)


def draw(pool: Cases, size: int, rng: np.random.Generator) -> Cases:
    """Patients in a random order, until there are `size` images."""
    turns = rng.permutation(pool.patients.max() + 1)[pool.patients]
    return pool.select(np.argsort(turns, kind="stable")[:size])


def labels_of(cases: Cases) -> np.ndarray:
    return cases.truths.sum(axis=1).astype(int)


def outcomes(head: CalibratedHead, test: Cases) -> Outcomes:
    decided = head.decide(test.features)
    return Outcomes(test.diseased, decided.referable, labels_of(test), decided.grade)


def scored(head: CalibratedHead, test: Cases) -> dict[str, float]:
    diseased, referred, labels, grades = outcomes(head, test)[:4]
    values = (
        quadratic_kappa(labels, grades),
        referred[diseased].mean(),
        1 - referred[~diseased].mean(),
    )
    return dict(zip(METRICS, map(float, values), strict=True))


def summary(trials: list[dict[str, Any]], untouched: Mapping[str, Any]) -> dict[str, Any]:
    """Each figure's mean over the draws, and the range that holds nine in ten of them."""
    found: dict[str, Any] = {"draws": len(trials)}
    columns = {key: np.array([one[key] for one in trials]) for key in trials[0]}
    for name in METRICS:
        low, high = np.percentile(columns[name], [5, 95]).tolist()
        found[name] = {"mean": columns[name].mean().item(), "low": low, "high": high}
    found["kappa_fell"] = int(np.sum(columns["qwk"] < untouched["qwk"]["value"] - 1e-6))
    found["sensitivity_met"] = int(np.sum(columns["sensitivity"] >= TARGET_SENSITIVITY))
    return found


def study(head: CalibratedHead, pool: Cases, test: Cases, draws: int) -> dict[str, Any]:
    estimates = estimate_metrics(outcomes(head, test), Patients.of(map(str, test.patients)))
    untouched = {name: estimates[name].interval.to_json() for name in METRICS}
    sizes = [size for size in SIZES if size <= len(pool.truths)]
    trials: dict[str, dict[int, list]] = {curve: {size: [] for size in sizes} for curve in CURVES}
    for size, number in tqdm([(s, n) for s in sizes for n in range(draws)], mininterval=10):
        sample = draw(pool, size, np.random.default_rng([size, number]))
        candidates = fit_candidates(head, sample, Plan())
        for curve in CURVES:
            trials[curve][size].append(scored(candidates[curve].head, test))
    counts = {
        name: {
            "images": len(cases.truths),
            "patients": len(np.unique(cases.patients)),
            "grades": np.bincount(labels_of(cases), minlength=5).tolist(),
        }
        for name, cases in (("pool", pool), ("test", test))
    }
    curves = {
        curve: {str(size): summary(found, untouched) for size, found in by_size.items()}
        for curve, by_size in trials.items()
    }
    return counts | {"draws": draws, "untouched": untouched, "curves": curves}


def plot(axes: Axes, results: Mapping[str, Any], name: str) -> None:
    untouched = results["untouched"][name]["value"]
    axes.axhline(untouched, color=plots.GREY, linestyle="--", label="Untouched")
    for curve, (label, colour) in CURVES.items():
        points = [
            (int(size), *found[name].values()) for size, found in results["curves"][curve].items()
        ]
        sizes, mean, low, high = np.reshape(points, (-1, 4)).T
        axes.fill_between(sizes, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(sizes, mean, "o-", color=colour, label=label)
    axes.set(xscale="log", xlabel="Labelled images", ylabel=METRICS[name])
    axes.set_xticks(SIZES, list(map(str, SIZES)))
    axes.minorticks_off()
    if name == "qwk":
        axes.legend()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("site", help="a known set that the model has never seen")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--test_share", type=float, default=0.2, help="if the set names no test")
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--output", type=Path, default="results/recalibration")
    flags = parser.parse_args()

    tune_process()
    model = load_model(flags.model)
    pool, test = open_site(model, flags.site, flags.data_dir, flags.test_share)
    results = study(head_of(model.saved), pool, test, flags.draws)
    record = {"site": flags.site, "model": model.saved.origin, **results, **environment()}
    write_json(flags.output / f"{flags.site}.json", record)
    for name in METRICS:
        drawn = plots.svg(plot, results, name, size=(3.3, 3.0))
        (flags.output / f"{flags.site}_{name}.svg").write_bytes(drawn)


if __name__ == "__main__":
    main()
