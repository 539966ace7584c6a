"""Scores a model on labelled images, and saves all that a report needs."""

import collections
import dataclasses
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drjax.data.examples import NO_GRADE
from drjax.data.images import Images
from drjax.data.predictions import Predictions, with_examples, write_predictions
from drjax.data.sets.opening import is_own
from drjax.files import atomic_write
from drjax.fundus.augment import Augmentation
from drjax.fundus.histogram import match_histogram
from drjax.fundus.pipeline import Preprocessing, make_views
from drjax.grades import NOTICE
from drjax.inference.forward import Inferred
from drjax.inference.outputs import as_predictions
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.scoring.score import BY_IMAGE, ScoreOptions, score_gap, score_predictions, score_unit
from drjax.scoring.units import PATIENT, any_in, by_unit

_WORST_ERRORS = 12


class Evaluated(NamedTuple):
    images: Images
    inferred: Inferred
    role: str  # tuning, internal or external


def role_of(images: Images, model: SavedModel) -> str:
    """What one set is to the model. In doubt, the word that claims less."""
    if model.tuned_on.holds(ImageSet.of(images.crops)).any():
        return "tuning"
    name, sites = images.examples[0].dataset, model.origin["sites"]
    # Nothing tells two tables of one clinic from the tables of two clinics.
    same_site = name in sites or (is_own(name) and any(map(is_own, sites)))
    return "internal" if same_site or any(images.leaks) else "external"


def save_results(
    folder: Path,
    sets: Mapping[str, Evaluated],
    replicates: int,
    questions: ScoreOptions | None = None,
) -> dict[str, Any]:
    """Writes `predictions/` and `details/`, and returns their part of metrics.json.

    A run asks no `questions`, and its tables do not take the user's other columns.
    """
    asked = questions or BY_IMAGE
    tables = {
        name: asked.checked(labelled_predictions(images, inferred, carry=questions is not None))[0]
        for name, (images, inferred, _) in sets.items()
    }
    for name, evaluated in sets.items():
        write_predictions(folder / "predictions" / f"{name}.csv", tables[name])
        _save_details(folder / "details" / f"{name}.npz", evaluated, tables[name])
    return {
        "notice": NOTICE,
        "sets": {name: _figures(sets[name], tables[name], replicates, asked) for name in sets},
        "gaps": {
            f"{first} - {second}": score_gap(tables[first], tables[second], replicates)
            for first, second in itertools.combinations(sets, 2)
        },
    }


def save_samples(
    folder: Path, images: Images, preprocessing: Preprocessing, augmentation: Augmentation | None
) -> None:
    """The first image of each grade, at every stage on its way to the model."""
    grades, rows = np.unique(images.labels, return_index=True)
    if grades.max() != NO_GRADE:
        grades, rows = grades[grades != NO_GRADE], rows[grades != NO_GRADE]
    stages = collections.defaultdict(list)
    for row in rows:
        crop = images.crops[row]
        stages["crop"].append(crop.image)
        if preprocessing.reference is not None:
            stages["matched"].append(match_histogram(crop, preprocessing.reference).image)
        for branch, view in enumerate(make_views(crop, preprocessing)):
            stages[f"view{branch}"].append(view)
        if augmentation is not None:
            rng = np.random.default_rng(row)
            stages["augmented"].append(make_views(crop, preprocessing, augmentation, rng)[-1])
    _save_arrays(folder / "details" / "samples" / "stages.npz", {"grade": grades, **stages})


def labelled_predictions(images: Images, inferred: Inferred, carry: bool = True) -> Predictions:
    names = [example.image for example in images.examples]
    table = with_examples(as_predictions(names, images.statuses, inferred), images.examples)
    return table if carry else dataclasses.replace(table, other=None)


def _figures(
    evaluated: Evaluated, table: Predictions, replicates: int, questions: ScoreOptions
) -> dict[str, Any]:
    leaks = evaluated.images.leaks
    rises = np.diff(evaluated.inferred.ranks, axis=1) > 0
    figures = score_predictions(table, replicates, questions) | {
        "role": evaluated.role,
        "graded_images": int(table.graded.sum()),
        "out_of_order": int(rises[table.graded].any(axis=1).sum()),
        "leaks": dict(sorted(collections.Counter(filter(None, leaks)).items())),
    }
    units = by_unit(table, questions.unit)
    clean = ~any_in(units.of_row, np.array(leaks) != "")
    if any(leaks) and (clean & units.table.graded & units.table.referenced).any():
        figures["leak_free"] = score_unit(
            table.select(clean[units.of_row]), questions.unit, replicates
        )
    if questions.unit != PATIENT and any(table.text("patient")):
        figures["per_patient"] = score_unit(table, PATIENT, replicates)
    return figures


def _save_details(path: Path, evaluated: Evaluated, table: Predictions) -> None:
    images, inferred = evaluated.images, evaluated.inferred
    scored = table.graded & table.referenced
    error = np.where(scored & (table.labels != NO_GRADE), table.labels - table.grade, 0)
    # A wrong referral with no wrong grade counts for less than one grade.
    misreferred = scored & (error == 0) & (table.referred != table.diseased)
    error = np.where(misreferred, table.diseased - np.asarray(table.p_referable), error)
    # The largest first, and of equal ones, missed disease before false alarms.
    worst = np.lexsort((-error, -abs(error)))[: min(_WORST_ERRORS, np.count_nonzero(error))]
    size = images.crops.size
    arrays = {
        "logits": inferred.logits,
        "ranks": inferred.ranks,
        "leak": np.array(images.leaks),
        "worst_rows": worst,
        "worst_crops": np.array([images.crops[row].image for row in worst], np.uint8).reshape(
            -1, size, size, 3
        ),
    }
    _save_arrays(path, arrays if inferred.gate is None else arrays | {"gate": inferred.gate})


def _save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_write(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)
