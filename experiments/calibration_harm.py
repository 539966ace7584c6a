"""Does `drjax calibrate` harm a model that is good at a site, and help one that is bad?

Draws samples of patients from saved predictions, calibrates on each, and scores the site's other
patients before and after. Predictions hold no features, so the head is never refitted here.

python experiments/calibration_harm.py --data_dir=data
"""

import argparse
import collections
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import cohen_kappa_score

from drjax.calibration.cases import Cases, check_enough_patients
from drjax.calibration.fitting import BOUNDARIES, CONFIDENCE, THRESHOLD, Plan, recalibrate
from drjax.calibration.head_refit import CalibratedHead
from drjax.calibration.logistic import truths_of
from drjax.data.predictions import read_predictions
from drjax.data.sets.opening import open_set
from drjax.errors import UserError
from drjax.files import write_json
from drjax.model.heads import HEADS
from drjax.stats.calibration import Calibration
from drjax.stats.thresholds import SENSITIVITY, Target

# A run in results/, a set, and the numbers of patients that are drawn from it.
SITES = (
    ("two_sites", "messidor2", (40, 80, 160)),
    ("two_sites", "idrid", (40, 80, 160, 320)),
    ("full", "messidor2", (40, 80, 160, 320)),
    ("b0_zero_shot", "messidor2", (40, 80, 160, 320)),
)
PLANS = {
    "default": Plan(changes=(THRESHOLD, BOUNDARIES)),
    "sensitivity 0.9": Plan(Target(SENSITIVITY, 0.9, CONFIDENCE), True, changes=()),
}
METRICS = ("qwk", "sensitivity", "specificity")
HARM = 0.05  # a fall in kappa, or in sensitivity plus specificity
# Its features are the saved probabilities themselves.
AS_SAVED = CalibratedHead(
    HEADS["ordinal"]._replace(
        apply=lambda params, probs, key: probs,
        ranks=lambda probs: probs,
        grade=lambda probs: (probs > 0.5).sum(axis=-1),
    ),
    {},
    Calibration(),
)


def read_site(run: Path, name: str, data_dir: Path) -> Cases:
    table = read_predictions(run / "predictions" / f"{name}_test.csv")
    table = table.select(table.graded)
    by_image = {example.image: example for example in open_set(name, data_dir).examples}
    examples = [by_image[image] for image in table.image]
    labels, rows = np.array([example.label for example in examples]), np.arange(len(table))
    patients = np.unique([e.patient or e.image for e in examples], return_inverse=True)[1]
    probs = np.cumsum(table.p_grade[:, :0:-1], axis=1)[:, ::-1].astype(np.float32)
    return Cases(probs, truths_of(labels, labels >= 2), patients, rows, rows >= 0, rows < 0)


def draw(site: Cases, size: int, rng: np.random.Generator) -> np.ndarray:
    """Patients as they come. Of 40, 18 are referable: the fewest that the command takes."""
    order = rng.permutation(np.unique(site.patients))
    referable = np.isin(order, site.patients[site.diseased])
    chosen = order[:size] if size > 40 else [*order[referable][:18], *order[~referable][:22]]
    return np.isin(site.patients, chosen)


def measure(head: CalibratedHead, cases: Cases) -> np.ndarray:
    decided, labels = head.decide(cases.features), cases.truths.sum(axis=1).astype(int)
    kappa = cohen_kappa_score(labels, decided.grade, labels=range(5), weights="quadratic")
    referred, diseased = decided.referable, cases.diseased
    return np.array([kappa, referred[diseased].mean(), 1 - referred[~diseased].mean()])


def trials(site: Cases, size: int, plan: Plan, draws: int) -> dict[str, Any]:
    counts, measured = collections.Counter[str](), []
    for number in range(draws):
        rows = draw(site, size, np.random.default_rng([size, number]))
        sample, others = site.select(rows), site.select(~rows)
        try:
            check_enough_patients(sample, plan.target, cross_validated=True)
        except UserError:
            counts["refused"] += 1
            continue
        outcome, _ = recalibrate(AS_SAVED, sample, plan)
        if plan.required and outcome.shortfall:
            counts["refused"] += 1
            continue
        before, after = measure(AS_SAVED, others), measure(outcome.head, others)
        measured.append((before, after))
        gain = after - before
        counts["changed"] += outcome.head.calibration != AS_SAVED.calibration
        counts["harmed"] += int(min(gain[0], gain[1] + gain[2]) < -HARM)
        counts["newly_refers_half_of_the_healthy"] += int(after[2] < min(0.5, before[2] - HARM))
        counts["target_met"] += int(after[1] >= plan.target.value)
    found: dict[str, Any] = {"refused": 0, **counts}
    for when, values in zip(("before", "after"), zip(*measured, strict=True), strict=False):
        found[when] = dict(zip(METRICS, np.mean(values, axis=0).round(3).tolist(), strict=True))
        found[when]["lowest_specificity"] = round(float(min(value[2] for value in values)), 3)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, default="data")
    parser.add_argument("--results", type=Path, default="results")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--output", type=Path, default="results/calibration_harm.json")
    flags = parser.parse_args()

    rows = []
    for run, name, sizes in SITES:
        site = read_site(flags.results / run / "seed42", name, flags.data_dir)
        for label, plan in PLANS.items():
            for size in sizes:
                row = {"model": run, "site": name, "plan": label, "patients": size}
                rows.append(row | trials(site, size, plan, flags.draws))
                print(rows[-1], flush=True)
    write_json(flags.output, {"draws": flags.draws, "harm": HARM, "rows": rows})


if __name__ == "__main__":
    main()
