"""A labelled sample as plain arrays: its folds, its units, and whether it can teach anything."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.metrics import roc_auc_score

from drjax.calibration.logistic import Truths
from drjax.errors import UserError
from drjax.stats.calibration import referral_column
from drjax.stats.thresholds import SENSITIVITY, SPECIFICITY, Target

FOLDS = 5
FEWEST_PATIENTS = 2 * FOLDS  # on each side of referral

Features = Float[np.ndarray, "n features"]
Risks = Float[np.ndarray, " n"]  # each photograph's probability of referable disease
Mask = Bool[np.ndarray, " n"]
Rows = Mask | Int[np.ndarray, " m"]


class UnitRisks(NamedTuple):
    """A row for each thing that is referred as one: an image, an eye or a patient."""

    risks: Float[np.ndarray, " units"]  # its worst photograph's; infinite for a blind eye
    diseased: Bool[np.ndarray, " units"]
    patients: Int[np.ndarray, " units"]

    def counted(self, metric: str) -> tuple[Float[np.ndarray, " m"], Int[np.ndarray, " m"]]:
        """The risks and the patients that a sensitivity or a specificity counts."""
        rows = self.diseased == (metric == SENSITIVITY)
        return self.risks[rows], self.patients[rows]

    def count_patients(self, metric: str) -> int:
        return len(np.unique(self.counted(metric)[1]))


class Cases(NamedTuple):
    """Equally long columns, a row for each photograph."""

    features: Features
    truths: Truths
    patients: Int[np.ndarray, " n"]  # copies of one photograph count as one patient
    units: Int[np.ndarray, " n"]
    graded: Mask  # false where the quality check refuses it
    blind: Mask  # refused, with no graded photograph of that eye in its unit

    @property
    def diseased(self) -> Mask:
        return self.truths[:, referral_column(self.truths)] == 1

    @property
    def taught(self) -> Truths:
        """The truths that a model may learn from. A refused photograph teaches nothing."""
        return np.where(self.graded[:, None], self.truths, np.nan)

    def select(self, rows: Rows) -> "Cases":
        return Cases(*(column[rows] for column in self))

    def by_unit(self, risks: Risks | float = 0.0) -> UnitRisks:
        """A blind eye is a referral. It counts against specificity, and never for sensitivity."""
        _, first_rows, units = np.unique(self.units, return_index=True, return_inverse=True)
        diseased = np.bincount(units, self.diseased) > 0
        worst = np.full(len(first_rows), -np.inf)
        np.maximum.at(worst, units, np.where(self.graded, risks, -np.inf))
        worst[units[self.blind & ~diseased[units]]] = np.inf
        counted = worst > -np.inf
        return UnitRisks(worst[counted], diseased[counted], self.patients[first_rows][counted])

    def folds(self, target: Target | None = None) -> list[Mask]:
        """Deals patients in turn, sorted so that each fold gets its share of each kind."""
        patients, patient = np.unique(self.patients, return_inverse=True)
        severity = np.zeros(len(patients))
        np.maximum.at(severity, patient, np.nansum(self.truths, axis=1))
        counted = np.isin(patients, self.by_unit().counted(target.metric)[1] if target else [])
        order = np.lexsort((np.random.default_rng(0).random(len(patients)), severity, counted))
        fold_of = np.argsort(order) % FOLDS
        return [fold_of[patient] == fold for fold in range(FOLDS)]


def check_enough_patients(cases: Cases, target: Target | None, cross_validated: bool) -> None:
    """Refuses a sample that is too small whatever the model says of it."""
    for metric, kind in ((SENSITIVITY, "referable"), (SPECIFICITY, "healthy or mild")):
        needed, purpose = FEWEST_PATIENTS, "Calibrating"
        if target is not None and target.metric == metric:
            # Each fold's threshold is set without a fifth of the patients.
            kept = (FOLDS - 1) / FOLDS if cross_validated else 1
            needed = max(needed, math.ceil(target.patients_needed / kept - 1e-9))
            purpose = f"A {target}"
        if (found := cases.by_unit().count_patients(metric)) < needed:
            raise UserError(
                f"{purpose} needs {needed:,} {kind} patients, and the sample has {found:,} that "
                "can be used. Label more patients"
                + (", or lower the target or the confidence." if needed > FEWEST_PATIENTS else ".")
            )


def check_direction(cases: Cases, risks: Risks) -> None:
    """Refuses labels that run against the model. Fitted to them, it would refer the healthy."""
    auc = roc_auc_score(cases.diseased[cases.graded], risks[cases.graded])
    if auc < 0.5:
        raise UserError(
            "The model gives the sample's referable eyes a lower risk than its other eyes: the AUC "
            f"is {auc:.2f}, where guessing gives 0.5. The labels may have yes and no swapped, "
            "their grades reversed, or their rows matched to the wrong images. Check them. If they "
            "are right, this model does not work on these photographs, and calibration cannot fix "
            "that."
        )
