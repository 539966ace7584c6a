import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix, roc_auc_score

from drjax.training.recipe import MAIN_TASK
from drjax.training.validation import (
    ALL_SITES,
    TaskOutputs,
    Validation,
    confusion_counts,
    task_metrics,
    worst_mistakes,
)

RNG = np.random.default_rng(0)
SITES = np.repeat(["large", "small", "healthy"], [40, 15, 5])
LABELS = np.where(SITES == "healthy", 0, RNG.integers(-1, 5, 60))
GRADES = np.clip(LABELS + RNG.integers(-1, 2, 60) * np.where(SITES == "small", 3, 1), 0, 4)
OUTPUTS = TaskOutputs(LABELS, GRADES, np.zeros((60, 4)), GRADES / 5 + RNG.random(60) / 5, 2)


def expected(rows):
    rows = rows & (LABELS >= 0)
    kappa = cohen_kappa_score(LABELS[rows], GRADES[rows], weights="quadratic", labels=range(5))
    return rows.sum(), kappa, roc_auc_score(LABELS[rows] >= 2, OUTPUTS.probability[rows])


def test_each_site_is_scored_apart_and_counts_alike_in_the_mean():
    oedema = OUTPUTS._replace(labels=np.where(SITES == "small", LABELS % 2, -1), lowest_positive=1)
    outputs = {MAIN_TASK: OUTPUTS, "oedema": oedema}
    metrics = task_metrics(
        outputs, SITES.tolist(), lambda task, logits, labels: (labels >= 0).sum()
    )
    large, small, pooled = map(expected, (SITES == "large", SITES == "small", SITES != ""))
    for site, values in (("large", large), ("small", small), (ALL_SITES, pooled)):
        assert metrics[MAIN_TASK, site] == pytest.approx(values, abs=1e-6)
    assert np.isnan(metrics[MAIN_TASK, "healthy"][1:]).all()
    assert [site for task, site in metrics if task == "oedema"] == [ALL_SITES, "small"]

    columns = Validation(outputs, metrics, None, None).columns()
    assert columns["validation_qwk"] == pytest.approx(pooled[1], abs=1e-6)
    assert columns["validation_site_qwk"] == pytest.approx((large[1] + small[1]) / 2, abs=1e-6)
    assert columns["validation_site_auc"] == pytest.approx((large[2] + small[2]) / 2)


def test_the_pictures_show_only_labelled_images_and_the_largest_mistakes_first():
    counts = confusion_matrix(LABELS, GRADES, labels=range(5))
    np.testing.assert_array_equal(confusion_counts(OUTPUTS), counts)
    rows = worst_mistakes(OUTPUTS, 8)
    distances = sorted(abs(LABELS - GRADES)[LABELS >= 0], reverse=True)
    assert (LABELS[rows] >= 0).all()
    assert abs(LABELS - GRADES)[rows].tolist() == distances[:8]
