"""How often each 95% interval holds the truth, in simulated studies.

    python experiments/interval_coverage.py --data_dir=data --output=results/interval_coverage.json

A population is a table of patients with two eyes each, so its metrics are known exactly. A study
draws patients from it with replacement, and goes through the functions that `drjax score` uses.
Two populations are synthetic. The third is the two-site model's predictions for Messidor-2.
"""

import argparse
import collections
import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit, logit

from drjax.data.predictions import read_predictions
from drjax.data.sets.opening import open_set
from drjax.grades import REFERABLE_GRADE
from drjax.stats.differences import gap, paired_difference
from drjax.stats.estimates import Estimates, estimate_metrics
from drjax.stats.intervals import Interval
from drjax.stats.percentile import percentile_metrics
from drjax.stats.prevalence import predictive_values
from drjax.stats.reliability import calibration_line
from drjax.stats.resampling import Patients
from drjax.stats.tallies import Outcomes

PREDICTIONS = Path(__file__).parents[1] / "results" / "two_sites" / "seed42" / "predictions"
SIZES = (30, 100, 500)
ONE_EYE, TWO_EYES, UNKNOWN = DESIGNS = ("one eye", "two eyes", "two eyes, patient unknown")
PREVALENCE = 0.08
RIVALS, SEEDS = 8, 3  # noisier copies of the model, as training seeds; and how many a study takes


class Population(NamedTuple):
    labels: Int[np.ndarray, "patients 2"]
    log_odds: Float[np.ndarray, "graders patients 2 4"]  # of a grade above k: the model, its rivals

    def outcomes(self, grader: int, rows: Any = slice(None)) -> Outcomes:
        labels, log_odds = self.labels.ravel()[rows], self.log_odds[grader].reshape(-1, 4)[rows]
        referral = log_odds[:, REFERABLE_GRADE - 1]
        grades = (log_odds > 0).sum(1)
        return Outcomes(labels >= REFERABLE_GRADE, referral >= 0, labels, grades, expit(referral))


def both_eyes(rng: np.random.Generator, patients: int, correlation: float) -> np.ndarray:
    shared, own = rng.normal(size=(patients, 1)), rng.normal(size=(patients, 2))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own


def with_rivals(labels: np.ndarray, log_odds: np.ndarray) -> Population:
    rng = np.random.default_rng(1)
    noise = [rng.uniform(0.5, 2) * both_eyes(rng, len(labels), 0.5) for _ in range(RIVALS)]
    return Population(labels, np.stack([log_odds, *(log_odds + x[..., None] for x in noise)]))


def synthetic(error: float, patients: int = 20_000) -> Population:
    """29% of eyes are referable. Disease and error each have a correlation of 0.8 between eyes."""
    rng, cuts = np.random.default_rng(0), np.array([0.0, 0.55, 1.3, 1.8])
    severity = both_eyes(rng, patients, 0.8)
    seen = severity + error * both_eyes(rng, patients, 0.8)
    return with_rivals(np.digitize(severity, cuts), 4 * (seen[..., None] - cuts))


def messidor2(data_dir: Path, split: str) -> Population:
    """The patients of whom both eyes have a label and a grade."""
    label_of = {e.image: e.label for e in open_set("messidor2", data_dir).examples}
    table = read_predictions(PREDICTIONS / f"messidor2_{split}.csv")
    eyes = collections.defaultdict(list)
    for row in np.flatnonzero(table.graded):
        eyes[table.text("patient")[row]].append(row)
    rows = np.array([pair for pair in eyes.values() if len(pair) == 2])
    labels = np.array([label_of[image] for image in table.image.tolist()])
    above = np.cumsum(np.asarray(table.p_grade)[:, :0:-1], axis=1)[:, ::-1]
    return with_rivals(labels[rows], logit(above.clip(1e-9, 1 - 1e-9))[rows])


def truths(population: Population) -> dict[tuple[str, str], float]:
    everyone = Patients.of(range(population.labels.size))
    model, *rivals = (
        estimate_metrics(population.outcomes(grader), everyone, 1) for grader in range(RIVALS + 1)
    )
    own = _of_one_set(population.outcomes(0), everyone, model)
    truth = {("metric", name): interval.value for name, interval in own.items()}
    for name in model.keys() - {"brier"}:
        leads = [model[name].interval.value - rival[name].interval.value for rival in rivals]
        truth["percentile", name] = model[name].interval.value
        truth["gap", name] = truth["paired", name] = leads[0]
        truth["paired over seeds", name] = float(np.mean(leads))
    return truth


def _of_one_set(outcomes: Outcomes, patients: Patients, found: Estimates) -> dict[str, Interval]:
    return (
        {name: estimate.interval for name, estimate in found.items()}
        | predictive_values(found["sensitivity"], found["specificity"], PREVALENCE)
        | calibration_line(outcomes.diseased, np.asarray(outcomes.p_referable), patients)
    )


def simulate(
    population: Population, design: str, images: int, studies: int, replicates: int
) -> Iterator[tuple[str, str, Interval]]:
    """Each interval of each study, after its kind and its metric's name."""
    eyes = 1 if design == ONE_EYE else 2
    patients = Patients.of([None] * images if design == UNKNOWN else np.arange(images) // eyes)
    elsewhere: Estimates = {}  # the first rival's metrics in the study before, for the gap
    for seed in range(studies):
        rng = np.random.default_rng([images, seed])
        drawn = rng.integers(len(population.labels), size=images // eyes).repeat(eyes)
        rows = 2 * drawn + (rng.integers(2, size=images) if eyes == 1 else np.arange(images) % 2)
        seeds = [] if seed % 4 else 1 + rng.integers(RIVALS, size=SEEDS)  # they take long
        found = {
            grader: estimate_metrics(population.outcomes(grader, rows), patients, replicates, seed)
            for grader in {0, 1, *seeds}
        }
        outcomes, model = population.outcomes(0, rows), found[0]
        for name, interval in _of_one_set(outcomes, patients, model).items():
            yield "metric", name, interval
        for name, paper in percentile_metrics(outcomes, replicates, seed).items():
            yield "percentile", name, paper.interval
            yield "paired", name, paired_difference([model[name]], [found[1][name]])
            if elsewhere:
                yield "gap", name, gap(model[name], elsewhere[name])
            if rivals := [found[grader][name] for grader in seeds]:
                yield "paired over seeds", name, paired_difference([model[name]] * SEEDS, rivals)
        elsewhere = found[1]


def coverage(
    population: Population, design: str, images: int, studies: int, replicates: int
) -> dict[str, dict[str, tuple[float, float, int]]]:
    """By kind and metric: the share that held the truth, their median width, and their number.

    A study in which a metric is undefined prints no interval for it, and is not counted.
    """
    truth, bounds = truths(population), collections.defaultdict(list)
    for kind, name, interval in simulate(population, design, images, studies, replicates):
        if not math.isnan(interval.low + truth[kind, name]):
            bounds[kind, name].append(interval[1:3])
    found: dict[str, dict] = collections.defaultdict(dict)
    for (kind, name), ends in sorted(bounds.items()):
        low, high = np.transpose(ends)
        held = (low - 1e-12 <= truth[kind, name]) & (truth[kind, name] <= high + 1e-12)
        found[kind][name] = (round(held.mean(), 4), round(np.median(high - low), 4), len(ends))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, default="data", help="holds messidor2/")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--split", default="test", help="of Messidor-2; choose on validation")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--replicates", type=int, default=512)
    flags = parser.parse_args()
    populations = {
        f"Messidor-2, {flags.split}": messidor2(flags.data_dir, flags.split),
        "synthetic, good model": synthetic(error=0.5),
        "synthetic, poor model": synthetic(error=1.2),
    }
    lines = []
    for name, design, images in itertools.product(populations, DESIGNS, SIZES):
        found = coverage(populations[name], design, images, flags.studies, flags.replicates)
        for kind, metrics in found.items():
            setting = {"population": name, "design": design, "images": images, "kind": kind}
            lines.append(json.dumps(setting | {"metrics": metrics}))
            worst = min(metrics, key=metrics.__getitem__)
            print(
                *setting.values(), f"lowest: {worst} {metrics[worst][0]:.1%}", sep=", ", flush=True
            )
    head = {"studies": flags.studies, "replicates": flags.replicates}
    head["each_metric"] = ["coverage", "median width", "studies with an interval"]
    flags.output.write_text(f'{json.dumps(head)[:-1]}, "rows": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
