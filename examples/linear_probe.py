"""Embeds a folder, fits a linear probe on the features, and scores it with intervals.

    python examples/linear_probe.py FOLDER LABELS.csv [MODEL]

The table has the columns `image` (a file's path below the folder), `grade` and `patient`.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import drjax


def main(folder: str, table: str, model: str | None = None) -> None:
    with Path(table).open(newline="", encoding="utf-8-sig") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    names, statuses, features = drjax.load_model(model).embed(folder)
    if absent := set(rows) - set(names):
        sys.exit(f"{len(absent)} labelled images are not in {folder}, such as {min(absent)}.")

    # A refused photograph has no features. Say how many there are, since they flatter a score.
    usable = (statuses == "ok") & np.array([name in rows for name in names])
    print(f"{usable.sum()} of {len(rows)} labelled photographs could be graded.")
    labels = np.array([int(rows[name]["grade"]) for name in names[usable]])
    patients = [rows[name]["patient"] for name in names[usable]]

    # Each patient is predicted by a probe that saw neither of their eyes.
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    folds = StratifiedGroupKFold(5).split(labels, labels, groups=patients)
    p_grade = cross_val_predict(probe, features[usable], labels, cv=folds, method="predict_proba")
    grades = np.unique(labels)
    p_referable = p_grade[:, grades >= 2].sum(axis=1).clip(0, 1)

    score = drjax.score_arrays(labels, grades[p_grade.argmax(axis=1)], p_referable, patients)
    print(f"Quadratic kappa: {score.qwk}")
    print(f"Sensitivity: {score.sensitivity}")
    print(f"Specificity: {score.specificity}")
    print(f"AUC: {score.auc}")


if __name__ == "__main__":
    main(*sys.argv[1:])
