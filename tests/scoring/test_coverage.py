"""How often the intervals that `drjax score` prints hold the truth, for a good model."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from drjax.data.predictions import Predictions
from drjax.workflows.score import score_predictions

PATIENTS, IMAGES, STUDIES = 20_000, 100, 200
CUTS = [0.0, 0.55, 1.3, 1.8]


@pytest.fixture(scope="module")
def population():
    """Labels, grades and risks, with a row for each patient and a column for each eye."""
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(2, PATIENTS, 1)), rng.normal(size=(2, PATIENTS, 2))
    severity, error = 0.95**0.5 * shared + 0.05**0.5 * own  # fellow eyes are much alike
    seen = severity + 0.25 * error
    return np.digitize(severity, CUTS), np.digitize(seen, CUTS), expit(4 * (seen - CUTS[1]))


@pytest.mark.parametrize("eyes", [1, 2], ids=["one eye", "two eyes, patient unknown"])
def test_the_intervals_of_kappa_and_auc_hold_the_truth(population, eyes):
    labels, grades, risks = (column.ravel() for column in population)
    truth = {
        "qwk": cohen_kappa_score(labels, grades, weights="quadratic"),
        "auc": roc_auc_score(labels >= 2, risks),
    }
    rng, names = np.random.default_rng(1), np.arange(IMAGES).astype(str)
    held = dict.fromkeys(truth, 0)
    for drawn in rng.integers(PATIENTS, size=(STUDIES, IMAGES // eyes)):
        label, grade, risk = (column[drawn, :eyes].ravel() for column in population)
        study = Predictions(
            image=names,
            status=np.full(IMAGES, "ok"),
            grade=grade,
            p_referable=risk,
            label=label,
            patient=names if eyes == 1 else None,
        )
        result = score_predictions(study, replicates=256)
        for name, value in truth.items():
            held[name] += result[name]["low"] <= value <= result[name]["high"]
    assert min(held.values()) >= 0.92 * STUDIES, held
