"""Decisions for several sites at once, where a large site counts for no more than a small one."""

from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Float, Int, Shaped

from drjax.calibration.cases import Cases, Mask, check_enough_patients
from drjax.calibration.fitting import UNCHANGED, Outcome
from drjax.calibration.head_refit import CalibratedHead
from drjax.calibration.operating_point import SPARES_THE_HEALTHY, proves, proving, shortfall
from drjax.errors import UserError
from drjax.grades import NUM_GRADES, NUM_RANKS
from drjax.stats.calibration import DEFAULT_THRESHOLD
from drjax.stats.metrics import quadratic_kappa
from drjax.stats.thresholds import Target

Sites = Shaped[np.ndarray, " n"]  # each case's site, by name

_PLACES = np.arange(1, 20 * NUM_RANKS) / 20  # where a cutpoint may lie
# Kappas [ways, sites], from labels [n], grades [ways, n] and masks [sites, n].
_kappas = jax.jit(jax.vmap(jax.vmap(quadratic_kappa, (None, None, 0)), (None, 0, None)))


def check_each_site(cases: Cases, sites: Sites, target: Target | None) -> None:
    for site, rows in _by_site(sites):
        try:
            check_enough_patients(cases.select(rows), target, cross_validated=False)
        except UserError as error:
            raise UserError(
                f"The site {site} is too small for `config.calibration.by_site`. {error} To pool "
                "the sites instead, set `config.calibration.by_site=false`."
            ) from None


def calibrate_by_site(
    head: CalibratedHead, cases: Cases, sites: Sites, target: Target | None
) -> Outcome:
    """Fits cutpoints to the sites' mean kappa, and a threshold to the hardest site.

    The probabilities stay as they are, since no one calibration makes them true at every site. The
    cutpoints are kept only if they raise the mean kappa in cross-validation. The threshold falls
    until each site proves the sensitivity, but not so far as to refer half of any site's healthy.
    """
    decided, calibration = head.decide(cases.features), head.calibration
    labels = cases.taught.sum(axis=1)
    if decided.grade is not None and (known := ~np.isnan(labels)).any():
        expected, labels = decided.cumulative_probs.sum(axis=1), np.nan_to_num(labels).astype(int)
        weights = np.array([rows & known for _, rows in _by_site(sites)], np.float32)
        unseen = np.empty_like(labels)
        for fold in cases.folds(target):
            cutpoints = fit_cutpoints(expected, labels, weights * ~fold[None])
            unseen[fold] = np.digitize(expected[fold], cutpoints)
        before, after = _mean_kappas(labels, np.array([decided.grade, unseen]), weights)
        if after > before:
            calibration = calibration._replace(cutpoints=fit_cutpoints(expected, labels, weights))
    if target is None:
        return Outcome(head._replace(calibration=calibration), UNCHANGED, False, "")

    risks = decided.p_referable
    units = {site: cases.select(rows).by_unit(risks[rows]) for site, rows in _by_site(sites)}
    hardest = min(units, key=lambda site: proving(target, units[site]))
    noisiest = max(units, key=lambda site: proving(SPARES_THE_HEALTHY, units[site]))
    lowest = proving(SPARES_THE_HEALTHY, units[noisiest])
    threshold = min(max(proving(target, units[hardest]), lowest), DEFAULT_THRESHOLD)
    proved, why_not = proves(threshold, target, units[hardest]), ""
    if not proved:
        own_fault = shortfall(target, units[hardest], DEFAULT_THRESHOLD)
        too_low = (
            f"A {target} there needs a threshold that might refer half of the healthy patients at "
            f"{noisiest}."
        )
        why_not = f"The hardest site is {hardest}. {own_fault or too_low}"
    fitted = head._replace(calibration=calibration._replace(threshold=threshold))
    return Outcome(fitted, UNCHANGED, proved, why_not)


def fit_cutpoints(
    expected: Float[np.ndarray, " n"],
    labels: Int[np.ndarray, " n"],
    sites: Float[np.ndarray, "sites n"],
) -> tuple[float, ...]:
    """The rising cutpoints on the expected grade with the highest mean kappa over the sites.

    Starts from plain rounding, and moves one cutpoint at a time until none gains.

    Args:
        expected: Each image's expected grade, the sum of its cumulative probabilities.
        labels: Each image's true grade.
        sites: For each site, 1 for its images and 0 for the others.
    """
    cutpoints, best, gained = np.arange(1, NUM_GRADES) - 0.5, -np.inf, True
    while gained:
        gained = False
        for k in range(NUM_RANKS):
            nearest_first = _PLACES[np.argsort(abs(_PLACES - cutpoints[k]), kind="stable")]
            trials = np.where(np.arange(NUM_RANKS) == k, nearest_first[:, None], cutpoints)
            grades = (expected[None, :, None] >= trials[:, None]).sum(axis=2)
            rising = (np.diff(trials) > 0).all(axis=1)
            kappas = np.where(rising, _mean_kappas(labels, grades, sites), -np.inf)
            if kappas.max() > best:
                cutpoints, best, gained = trials[kappas.argmax()], kappas.max(), True
    return tuple(cutpoints.tolist())


def _mean_kappas(
    labels: Int[np.ndarray, " n"],
    grades: Int[np.ndarray, "ways n"],
    sites: Float[np.ndarray, "sites n"],
) -> Float[np.ndarray, " ways"]:
    """A site without grades has no kappa, and adds the same nothing to every way."""
    return np.nan_to_num(_kappas(labels, grades, sites)).mean(axis=1)


def _by_site(sites: Sites) -> Iterator[tuple[str, Mask]]:
    return ((site, sites == site) for site in np.unique(sites).tolist())
