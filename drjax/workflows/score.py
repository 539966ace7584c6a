"""Scores predictions tables: one alone, beside another set, or beside another variant."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from drjax.data.predictions import Predictions
from drjax.scoring.comparisons import difference_between, gap_between
from drjax.scoring.results import Score
from drjax.scoring.score import BY_IMAGE, ScoreOptions, read_scorable, score_table


def score_file(
    path: Path, columns: Mapping[str, str], options: ScoreOptions, gap_to: Path | None = None
) -> Score:
    """What `drjax score` does. With `gap_to`, the score holds that table's too, and the gap."""
    predictions = read_scorable(path, columns)
    if gap_to is None:
        return score_table(predictions, options=options)
    other = read_scorable(gap_to, columns)
    alone = dataclasses.replace(options, against=None)  # who graded the first set only
    other, _ = alone.checked(other)
    score = score_table(predictions, options=options)
    # The second grader's table may be the one that names the patients.
    gap = gap_between(options.checked(predictions)[0], other, unit=options.unit)
    return dataclasses.replace(score, other=score_table(other, options=alone), gap=gap)


def score_predictions(
    predictions: Predictions, replicates: int = 5000, options: ScoreOptions = BY_IMAGE
) -> dict[str, Any]:
    """Every metric of a predictions table, with its 95% interval.

    Args:
        predictions: A table with labels, from `drjax.data.predictions.read_predictions`.
        replicates: How many bootstrap replicates to draw.
        options: The unit to count, the columns to group by, a prevalence, a second grader and
            a threshold.

    Returns:
        The JSON that `drjax score` can print, which docs/reference/formats.md describes.

    Example:
        >>> score = score_predictions(read_predictions("predictions.csv"))
        >>> sorted(score["qwk"])
        ['dropped', 'high', 'low', 'value']
    """
    return score_table(predictions, replicates, options).to_json()


def score_difference(
    first: Sequence[Predictions], second: Sequence[Predictions], replicates: int = 5000
) -> dict[str, Any]:
    """Every metric of one variant minus another's, paired by image and by training seed.

    Args:
        first: One variant's predictions for one test set: a table for each training seed.
        second: The other's for the same images, in the same order of seeds.
        replicates: How many bootstrap replicates to draw.

    Returns:
        Each metric's difference with its 95% interval; under `within_noise`, whether that interval
        holds 0; the number of `seeds`; and whether the interval `covers` the seeds too.

    Example:
        >>> first, second = read_predictions("gate.csv"), read_predictions("concat.csv")
        >>> score_difference([first], [second])["covers"]
        'images only'
    """
    for name, runs in (("first", first), ("second", second)):
        if isinstance(runs, Predictions):
            raise TypeError(f"{name} must be a list with a table for each seed; got one table")
    return difference_between(first, second, replicates).to_json()
