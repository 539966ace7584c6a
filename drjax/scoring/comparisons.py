"""The gap between two sets, and the difference between two variants on one set."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from drjax.data.predictions import Predictions
from drjax.errors import UserError
from drjax.scoring import unit_metrics
from drjax.scoring.results import HEADLINE, Difference, Gap, Metrics
from drjax.scoring.unit_metrics import check_scorable, metric_fields
from drjax.scoring.units import IMAGE, by_unit
from drjax.stats.differences import gap, paired_difference
from drjax.stats.percentile import percentile_gap


def gap_between(
    first: Predictions, second: Predictions, replicates: int = 5000, unit: str = IMAGE
) -> Gap:
    """Every metric of the first set minus the second's, each set resampled on its own."""
    ours, papers = [], []
    for seed, images in enumerate((first, second)):
        check_scorable(images, replicates)
        table = by_unit(images, unit).table
        ours.append(unit_metrics.headline_estimates(table, unit, replicates, seed))
        papers.append(unit_metrics.percentile_estimates(images, replicates, seed))
    own, by_image = (
        metric_fields({name: minus(a[name], b[name]) for name in a if name in b})
        for minus, (a, b) in ((gap, ours), (percentile_gap, papers))
    )
    return Gap(**own, by_image=Metrics(**by_image))


def difference_between(
    first: Sequence[Predictions], second: Sequence[Predictions], replicates: int = 5000
) -> Difference:
    """Every metric of one variant minus another's, paired by image and by training seed.

    Each variant gives one table for each seed, in the same order of seeds.
    """
    if not first or len(first) != len(second):
        raise UserError(
            f"{len(first)} runs cannot be paired with {len(second)}. Run both variants with the "
            "same seeds."
        )
    seeds, runs = len(first), [*first, *second]
    for run in runs:
        check_scorable(run, replicates)
    estimates = [unit_metrics.graded_estimates(run, replicates) for run in _aligned(runs)]
    differences = {
        name: paired_difference(
            [run[name] for run in estimates[:seeds]], [run[name] for run in estimates[seeds:]]
        )
        for name in estimates[0]
        if all(name in run for run in estimates)
    }
    return Difference(
        **metric_fields(differences),
        within_noise={
            name: not (differences[name].low > 0 or differences[name].high < 0)
            for name in HEADLINE
            if name in differences
        },
        seeds=seeds,
        covers="images and seeds" if seeds > 1 else "images only",
    )


def _aligned(runs: Sequence[Predictions]) -> list[Predictions]:
    """The scored rows of each run, in one order and with one set of patients."""
    runs = [unit_metrics.graded(run) for run in runs]
    keys = [
        list(zip(run.image.tolist(), run.labels.tolist(), run.reference.tolist(), strict=True))
        for run in runs
    ]
    ours = collections.Counter(keys[0])
    for theirs in map(collections.Counter, keys[1:]):
        if unmatched := sorted({key[0] for key in (ours - theirs) + (theirs - ours)}):
            raise UserError(
                f"The runs cannot be paired: {len(unmatched)} images, such as {unmatched[0]!r}, "
                "are scored in only one of them or labelled differently. Compare runs on one test "
                "set."
            )
    # Patients may share an image's name, as with each one's `left.jpg`.
    orders = (
        sorted(zip(key, run.text("patient"), range(len(run)), strict=True))
        for key, run in zip(keys, runs, strict=True)
    )
    runs = [
        run.select(np.array([row for *_, row in order], int))
        for run, order in zip(runs, orders, strict=True)
    ]
    return [dataclasses.replace(run, patient=runs[0].patient) for run in runs]
