"""Fits a model's head to a labelled sample, and keeps a change only if held-out patients gain.

Pure functions of frozen features. docs/calibrating.md gives the method.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.metrics import cohen_kappa_score

from drjax.calibration.cases import Cases, Mask, Risks, Rows
from drjax.calibration.head_refit import CalibratedHead, refit_head
from drjax.calibration.logistic import fit_calibration, log_losses, mostly_graded
from drjax.calibration.operating_point import (
    SPARES_THE_HEALTHY,
    equivalent,
    proves,
    proving,
    shortfall,
    towards,
)
from drjax.grades import NUM_GRADES
from drjax.stats.calibration import DEFAULT_THRESHOLD, Calibration
from drjax.stats.decisions import Decision, decide, refer
from drjax.stats.screening import TARGET_SENSITIVITY
from drjax.stats.thresholds import SENSITIVITY, Target

UNCHANGED = "unchanged"
THRESHOLD, BOUNDARIES, HEAD = CHANGES = ("threshold", "boundaries", "head")  # the smallest first
CONFIDENCE = 0.95
_BENCHMARK = Target(SENSITIVITY, TARGET_SENSITIVITY, CONFIDENCE)
# In standard errors: the gain that changes a model, and that prefers a larger change to a smaller.
_CLEAR_GAIN, _FURTHER_GAIN = 2.0, 1.0


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a calibration may change, and what it aims at.

    Attributes:
        target: Without one, the threshold is one half.
        required: Whether the threshold is set to prove the target. If not, or if the sample
            cannot bear that, it moves towards the target only where cross-validation shows a gain.
        highest_threshold: A required target never raises the threshold above this.
        changes: Those of `CHANGES` that are tried.
    """

    target: Target | None = _BENCHMARK
    required: bool = False
    highest_threshold: float = 1.0
    changes: Sequence[str] = CHANGES

    @property
    def sets_threshold(self) -> bool:
        return self.required or self.target is None


class Outcome(NamedTuple):
    head: CalibratedHead
    change: str  # of the probabilities: `UNCHANGED`, `BOUNDARIES` or `HEAD`
    target_proved: bool
    shortfall: str  # why the sample cannot prove the target at any acceptable threshold, or ""


class Candidate(NamedTuple):
    """One way to refit the probabilities."""

    head: CalibratedHead  # fitted to all the cases
    risks: Risks  # on `head`'s scale, in an order that owes nothing to the labels
    by_fold: list[Decision]  # of all the cases, from the fit that left each fold out


class _Trial(NamedTuple):
    """A candidate with a threshold, and its answers for patients whom neither had seen."""

    change: str
    threshold: float
    threshold_moved: bool  # beyond following the new probabilities
    losses: Float[np.ndarray, " n"]
    kappa: float
    referred: Mask


Rule = Callable[[Risks, Mask], float]  # a threshold, from some rows of a candidate's risks


def recalibrate(head: CalibratedHead, cases: Cases, plan: Plan) -> tuple[Outcome, Decision]:
    """Makes the smallest change that no larger one clearly beats, which may be none at all.

    The best of several changes looks better than it is. So the choice itself is cross-validated
    too, and is dropped if its patients fare worse than with the model as it is.

    Returns:
        The outcome, and each case's answers after the same procedure has run on other patients.
    """
    outcome, before = settle(head, cases, plan), head.decide(cases.features)
    if outcome.head.calibration == head.calibration and outcome.change == UNCHANGED:
        return outcome, before
    folds = cases.folds(plan.target)
    heads = (settle(head, cases.select(~fold), plan).head for fold in folds)
    after = _held_out([fitted.decide(cases.features) for fitted in heads], folds)
    worse = _kappa(after, cases) < _kappa(before, cases)
    if not plan.sets_threshold or outcome.shortfall:
        worse |= _referral_gain(after.referable, before.referable, cases) < 0
    if worse and plan.changes:
        return recalibrate(head, cases, dataclasses.replace(plan, changes=()))
    return outcome, after


def settle(head: CalibratedHead, cases: Cases, plan: Plan) -> Outcome:
    """Fits each change, and chooses one by its answers for patients whom it had not seen."""
    candidates, target = fit_candidates(head, cases, plan), plan.target
    chosen = _choose(candidates, cases, plan, plan.sets_threshold)
    old, new = (candidates[change].risks for change in (UNCHANGED, chosen.change))
    present = equivalent(head.calibration.threshold, old[cases.graded], new[cases.graded])
    why_not = shortfall(target, cases.by_unit(new), present) if target else ""
    if plan.required and why_not:
        chosen = _choose(candidates, cases, plan, fixed=False)
    fitted, risks, _ = candidates[chosen.change]
    return Outcome(
        fitted._replace(calibration=fitted.calibration._replace(threshold=chosen.threshold)),
        chosen.change,
        target is not None and proves(chosen.threshold, target, cases.by_unit(risks)),
        why_not,
    )


def fit_candidates(head: CalibratedHead, cases: Cases, plan: Plan) -> dict[str, Candidate]:
    folds, truths = cases.folds(plan.target), cases.taught

    def with_boundaries(start: CalibratedHead, raw: Decision) -> Candidate:
        *by_fold, final = (
            fit_calibration(raw.cumulative_probs[rows], truths[rows], start.calibration)
            for rows in (*(~fold for fold in folds), cases.graded)
        )
        *held_out, fitted = (decide(raw.cumulative_probs, raw.grade, c) for c in (*by_fold, final))
        return Candidate(start._replace(calibration=final), fitted.p_referable, held_out)

    def refit(rows: Rows) -> CalibratedHead:
        params = refit_head(head.head, head.params, cases.features[rows], truths[rows])
        return CalibratedHead(head.head, params, Calibration(cutpoints=head.calibration.cutpoints))

    as_it_is = head.decide(cases.features)
    found = {UNCHANGED: Candidate(head, as_it_is.p_referable, [as_it_is] * len(folds))}
    if BOUNDARIES in plan.changes:
        raw = head._replace(calibration=Calibration()).decide(cases.features)
        found[BOUNDARIES] = with_boundaries(head, raw)
    # With labels of yes or no, nothing would check the grades of a refitted head.
    if HEAD in plan.changes and (mostly_graded(truths) or as_it_is.grade is None):
        # A head is too sure of what it was fitted to, so its boundaries learn from held-out rows.
        unseen = [refit(cases.graded & ~fold).decide(cases.features) for fold in folds]
        found[HEAD] = with_boundaries(refit(cases.graded), _held_out(unseen, folds))
    return found


def _choose(candidates: dict[str, Candidate], cases: Cases, plan: Plan, fixed: bool) -> _Trial:
    """Goes through the changes from the smallest. `fixed` says that the plan sets the threshold."""
    own, folds = candidates[UNCHANGED].head.calibration.threshold, cases.folds(plan.target)
    old_risks, target = candidates[UNCHANGED].risks, plan.target

    def as_planned(risks: Risks, rows: Mask) -> float:
        if target is None:
            return DEFAULT_THRESHOLD
        return min(proving(target, cases.select(rows).by_unit(risks[rows])), plan.highest_threshold)

    def same_referrals(risks: Risks, rows: Mask) -> float:
        return equivalent(own, old_risks[rows & cases.graded], risks[rows & cases.graded])

    def kept(risks: Risks, rows: Mask) -> float:  # a grade of 2 stays referred, if it was
        return min(same_referrals(risks, rows), max(own, DEFAULT_THRESHOLD))

    def moved(risks: Risks, rows: Mask) -> float:
        assert target is not None
        units = cases.select(rows).by_unit(risks[rows])
        # On probabilities that have not changed, a low threshold was somebody's choice.
        highest = min(own if risks is old_risks else 1, DEFAULT_THRESHOLD)
        return min(towards(target, same_referrals(risks, rows), units), highest)

    def trial(change: str, rule: Rule) -> _Trial:
        candidate = candidates[change]
        by_fold = [
            fit._replace(referable=refer(fit.p_referable, rule(fit.p_referable, ~fold)))
            for fit, fold in zip(candidate.by_fold, folds, strict=True)
        ]
        unseen, threshold = (
            _held_out(by_fold, folds),
            rule(candidate.risks, np.ones_like(cases.graded)),
        )
        losses = log_losses(unseen.cumulative_probs, cases.taught)
        is_moved = rule is not kept and threshold != same_referrals(candidate.risks, cases.graded)
        return _Trial(change, threshold, is_moved, losses, _kappa(unseen, cases), unseen.referable)

    def spares_the_healthy(new: _Trial) -> bool:
        risks = candidates[new.change].risks
        floor = proving(SPARES_THE_HEALTHY, cases.by_unit(risks))
        return fixed or new.threshold >= min(floor, same_referrals(risks, cases.graded))

    rules = [as_planned] if fixed else [kept]
    if not fixed and THRESHOLD in plan.changes and target and target.metric == SENSITIVITY:
        rules.append(moved)
    original, *others = (trial(change, rule) for change in candidates for rule in rules)
    chosen = original
    for new in filter(spares_the_healthy, others):
        if _improves(new, original, cases, _CLEAR_GAIN) and (
            chosen is original or _improves(new, chosen, cases, _FURTHER_GAIN)
        ):
            chosen = new
    return chosen


def _improves(new: _Trial, old: _Trial, cases: Cases, margin: float) -> bool:
    """Whether the probabilities gain by `margin` standard errors, and no answer loses.

    Where the probabilities stay as they were, the referrals must gain by that much.
    """
    referrals = _referral_gain(new.referred, old.referred, cases)
    if new.change == old.change:
        return referrals > margin
    needed = _FURTHER_GAIN if new.threshold_moved and not old.threshold_moved else 0
    losses = _gain(old.losses - new.losses, cases.patients)
    return losses > margin and new.kappa >= old.kappa and referrals >= needed


def _referral_gain(new: Mask, old: Mask, cases: Cases) -> float:
    """Of sensitivity plus specificity, in standard errors. A blind eye is referred either way."""
    after, before = cases.by_unit(new), cases.by_unit(old)
    diseased, healthy = after.diseased.sum(), (~after.diseased).sum()
    worth = np.where(after.diseased, healthy, -diseased)  # in whole numbers, so that ties are exact
    return _gain(worth * (after.risks.clip(0, 1) - before.risks.clip(0, 1)), after.patients)


def _gain(gains: Float[np.ndarray, " n"], patients: Int[np.ndarray, " n"]) -> float:
    """The mean gain in standard errors, over patients."""
    totals = np.bincount(np.unique(patients, return_inverse=True)[1], gains)
    return float(totals.mean() * math.sqrt(len(totals)) / (totals.std(ddof=1) + 1e-12))


def _kappa(decided: Decision, cases: Cases) -> float:
    """Zero where there are no grades to compare."""
    if decided.grade is None or not mostly_graded(cases.taught):
        return 0.0
    labels = cases.taught.sum(axis=1)
    known = ~np.isnan(labels)
    pair = labels[known].astype(int), decided.grade[known]
    return cohen_kappa_score(*pair, labels=range(NUM_GRADES), weights="quadratic")


def _held_out(by_fold: Sequence[Decision], folds: Sequence[Rows]) -> Decision:
    """Each row's answers from its own fold's decision."""
    fold_of = np.argmax(folds, axis=0)
    own = fold_of, np.arange(len(fold_of))
    columns = zip(*by_fold, strict=True)
    return Decision(*(None if c[0] is None else np.stack(c)[own] for c in columns))
