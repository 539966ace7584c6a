"""Fits a model's top to a labelled sample, and lets held-out patients choose how much to change.

Pure functions of frozen features. docs/calibrating.md gives the method.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from drjax.calibration.head_refit import Features, head_ranks, refit_head
from drjax.calibration.logistic import Truths, fit_calibration, log_losses, mostly_graded
from drjax.errors import UserError
from drjax.model.dense import Params
from drjax.model.heads import Head
from drjax.stats.calibration import (
    REFERRAL_RANK,
    Calibration,
    Ranks,
    calibrate_ranks,
)
from drjax.stats.screening import TARGET_SENSITIVITY
from drjax.stats.thresholds import Target, threshold_for

UNCHANGED, BOUNDARIES, HEAD = CHANGES = ("unchanged", "boundaries", "head")  # the smallest first
CONFIDENCE = 0.95
FOLDS = 5
FEWEST_PATIENTS = 2 * FOLDS  # on each side of referral

Rows = Bool[np.ndarray, " n"] | Int[np.ndarray, " m"]


class Cases(NamedTuple):
    """Equally long columns, a row for each photograph."""

    features: Features
    truths: Truths
    patients: Int[np.ndarray, " n"]  # copies of one photograph count as one patient
    units: Int[np.ndarray, " n"]  # what is referred as one: an image, an eye or a patient
    graded: Bool[np.ndarray, " n"]  # false where the quality check refuses it
    blind: Bool[np.ndarray, " n"]  # refused, with no graded photograph of that eye in its unit

    def select(self, rows: Rows) -> "Cases":
        return Cases(*(column[rows] for column in self))


class CalibratedHead(NamedTuple):
    """All that follows the frozen features."""

    head: Head
    params: Params
    calibration: Calibration

    def ranks(self, features: Features) -> Ranks:
        return calibrate_ranks(self.calibration, head_ranks(self.head, self.params, features))


class Candidate(NamedTuple):
    top: CalibratedHead  # fitted to all the cases
    losses: Float[np.ndarray, " n"]  # each case's, from a fit that never saw its patient
    risks: Float[np.ndarray, " n"]  # on `top`'s scale, in an order that owes nothing to the labels


@dataclasses.dataclass(frozen=True)
class Plan:
    target: Target | None  # without one, the threshold is one half
    highest_threshold: float = 1.0
    changes: Sequence[str] = CHANGES


def default_plan(calibration: Calibration | None, confidence: float = CONFIDENCE) -> Plan:
    """Nobody has asked to trade sensitivity away, so the threshold can only fall."""
    own = (calibration or Calibration()).threshold
    return Plan(Target("sensitivity", TARGET_SENSITIVITY, confidence), min(own, 0.5))


def recalibrate(top: CalibratedHead, cases: Cases, plan: Plan) -> tuple[CalibratedHead, str]:
    """The new top, and which of `CHANGES` it is."""
    return settle(fit_candidates(top, cases, plan), cases, plan)


def cross_validate(
    top: CalibratedHead, cases: Cases, plan: Plan
) -> tuple[Ranks, Bool[np.ndarray, " n"], Shaped[np.ndarray, " n"]]:
    """Each case's ranks, referral and change after all of `recalibrate` ran on other patients."""
    ranks, referred = np.empty(cases.truths.shape), np.empty(len(cases.truths), bool)
    changes = np.empty(len(ranks), object)
    for held_out in _folds(cases, plan.target):
        fitted, change = recalibrate(top, cases.select(~held_out), plan)
        ranks[held_out] = fitted.ranks(cases.features[held_out])
        referred[held_out] = ranks[held_out, REFERRAL_RANK] >= fitted.calibration.threshold
        changes[held_out] = change
    return ranks, referred, changes


def fit_candidates(top: CalibratedHead, cases: Cases, plan: Plan) -> dict[str, Candidate]:
    folds = list(_folds(cases, plan.target))
    truths = np.where(cases.graded[:, None], cases.truths, np.nan)  # a refusal teaches nothing

    def candidate(params: Params, ranks: Ranks, start: Calibration) -> Candidate:
        held_out = np.empty(ranks.shape)
        for fold in folds:
            fitted = fit_calibration(ranks[~fold], truths[~fold], start)
            held_out[fold] = calibrate_ranks(fitted, ranks[fold])
        final = fit_calibration(ranks, truths, start)
        risks = calibrate_ranks(final, ranks)[:, REFERRAL_RANK]
        return Candidate(
            CalibratedHead(top.head, params, final), log_losses(held_out, truths), risks
        )

    def refit(rows: Rows) -> Params:
        return refit_head(top.head, top.params, cases.features[rows], truths[rows])

    raw = head_ranks(top.head, top.params, cases.features)
    as_it_is = calibrate_ranks(top.calibration, raw)
    found = {UNCHANGED: Candidate(top, log_losses(as_it_is, truths), as_it_is[:, REFERRAL_RANK])}
    if BOUNDARIES in plan.changes:
        found[BOUNDARIES] = candidate(top.params, raw, top.calibration)
    if HEAD in plan.changes and mostly_graded(truths):  # or nothing would check its grades
        # A head is too sure of what it was fitted to, so all after it learns from held-out ranks.
        unseen = np.empty(raw.shape)
        for fold in folds:
            unseen[fold] = head_ranks(top.head, refit(cases.graded & ~fold), cases.features[fold])
        found[HEAD] = candidate(refit(cases.graded), unseen, Calibration())
    return found


def settle(
    candidates: Mapping[str, Candidate], cases: Cases, plan: Plan
) -> tuple[CalibratedHead, str]:
    """The smallest change that no larger one clearly beats, with its threshold."""
    chosen = UNCHANGED
    for change, candidate in candidates.items():
        if _clearly_lower(candidate.losses, candidates[chosen].losses, cases.patients):
            chosen = change
    top, threshold = candidates[chosen].top, 0.5
    if plan.target is not None:
        counted = _counted(cases, candidates[chosen].risks, plan.target.figure)
        threshold = threshold_for(plan.target, *counted)
        if threshold > candidates[chosen].risks[cases.graded].max():
            raise UserError(
                f"No threshold gives a specificity of {plan.target.value:.1%}: too many eyes that "
                "need no referral are refused by the quality check, or get the highest risk. "
                "Lower the target, or add patients."
            )
    threshold = min(threshold, plan.highest_threshold)
    return top._replace(calibration=top.calibration._replace(threshold=threshold)), chosen


def check_enough_patients(cases: Cases, target: Target | None, cross_validated: bool) -> None:
    for figure, kind in (("sensitivity", "referable"), ("specificity", "healthy or mild")):
        needed, purpose = FEWEST_PATIENTS, "Calibrating"
        if target is not None and target.figure == figure:
            # Each fold's threshold is set without a fifth of the patients.
            kept = (FOLDS - 1) / FOLDS if cross_validated else 1
            needed = max(needed, math.ceil(target.patients_needed / kept - 1e-9))
            purpose = f"A {figure} of {target.value:.1%} with {target.confidence:.1%} confidence"
        if (found := len(_counted_patients(cases, figure))) < needed:
            raise UserError(
                f"{purpose} needs {needed:,} {kind} patients, and the sample has {found:,} that "
                "can be used. Label more"
                + (", or lower the target or the confidence." if needed > FEWEST_PATIENTS else ".")
            )


def _clearly_lower(losses: np.ndarray, others: np.ndarray, patients: np.ndarray) -> bool:
    """By more than one standard error, over patients."""
    gains = np.bincount(np.unique(patients, return_inverse=True)[1], others - losses)
    return bool(gains.mean() > gains.std(ddof=1) / math.sqrt(len(gains)))


def _counted(
    cases: Cases, risks: Float[np.ndarray, " n"], figure: str
) -> tuple[Float[np.ndarray, " units"], Int[np.ndarray, " units"]]:
    """The risk and the patient of each unit that the figure counts.

    A blind eye is a referral. It counts against specificity, and never for sensitivity.
    """
    _, first_rows, units = np.unique(cases.units, return_index=True, return_inverse=True)
    for_sensitivity = figure == "sensitivity"
    worst = np.full(len(first_rows), -np.inf)
    np.maximum.at(worst, units[cases.graded], risks[cases.graded])
    if not for_sensitivity:
        worst[units[cases.blind]] = np.inf
    diseased = np.bincount(units, cases.truths[:, REFERRAL_RANK]) > 0
    counted = (diseased & np.isfinite(worst)) if for_sensitivity else ~diseased
    return worst[counted], cases.patients[first_rows][counted]


def _counted_patients(cases: Cases, figure: str) -> Int[np.ndarray, " patients"]:
    return np.unique(_counted(cases, np.zeros(len(cases.units)), figure)[1])


def _folds(cases: Cases, target: Target | None) -> Iterator[Bool[np.ndarray, " n"]]:
    """Deals patients in turn, sorted so that each fold gets its share of each kind."""
    patients, patient = np.unique(cases.patients, return_inverse=True)
    severity = np.zeros(len(patients))
    np.maximum.at(severity, patient, np.nansum(cases.truths, axis=1))
    counted = np.isin(patients, _counted_patients(cases, target.figure) if target else [])
    order = np.lexsort((np.random.default_rng(0).random(len(patients)), severity, counted))
    fold_of = np.argsort(order) % FOLDS
    return (fold_of[patient] == fold for fold in range(FOLDS))
