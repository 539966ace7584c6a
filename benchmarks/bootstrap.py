"""5,000 bootstrap replicates of every grade metric at n = 733, beside a scikit-learn loop."""

import numpy as np
from harness import UNCACHED, Work, contestant, interleave

REPLICATES, SIZE = 5000, 733


def _graded() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    labels = rng.choice(5, SIZE, p=[0.49, 0.10, 0.27, 0.06, 0.08])
    return labels, np.rint(labels + rng.normal(0, 0.6, SIZE)).clip(0, 4).astype(int)


def ours() -> Work:
    from drjax.stats.percentile import percentile_metrics
    from drjax.stats.tallies import Outcomes

    labels, grades = _graded()

    def run() -> list:
        estimates = percentile_metrics(
            Outcomes(labels >= 2, grades >= 2, labels, grades), REPLICATES
        )
        return [estimate.interval for estimate in estimates.values()]

    return {"drjax": run}


def theirs() -> Work:
    from sklearn import metrics

    (labels, grades), scale, rng = _graded(), range(5), np.random.default_rng(0)

    def replicate(a: np.ndarray, b: np.ndarray) -> list:
        return [
            metrics.cohen_kappa_score(a, b, labels=scale, weights="quadratic"),
            metrics.cohen_kappa_score(a, b, labels=scale, weights="linear"),
            metrics.accuracy_score(a, b),
            np.mean(abs(a - b) <= 1),
            *np.ravel(metrics.precision_recall_fscore_support(a, b, labels=scale)[:3]),
            *metrics.confusion_matrix(a >= 2, b >= 2, normalize="true").diagonal(),
        ]

    def run() -> np.ndarray:
        draws = rng.integers(SIZE, size=(REPLICATES, SIZE))
        return np.percentile([replicate(labels[i], grades[i]) for i in draws], [2.5, 97.5], axis=0)

    return {"sklearn": run}


def measure() -> dict:
    """Each round is a new process, so that nothing is warm."""
    rounds = []
    for _ in range(3):
        with contestant("bootstrap:ours", **UNCACHED) as a, contestant("bootstrap:theirs") as b:
            rounds.append(interleave(a, b, rounds=1, warm_up=0))
    middle = sorted(rounds, key=lambda figures: figures["sklearn_s"] / figures["drjax_s"])[1]
    return {"speed_up": round(middle["sklearn_s"] / middle["drjax_s"], 1), **middle}
