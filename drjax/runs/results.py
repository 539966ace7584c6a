"""Scores a model's answers on labelled images, and saves all that a report needs."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from jaxtyping import Bool

from drjax.data.examples import NO_GRADE, Example
from drjax.data.images import Images
from drjax.data.leaks import patient_of
from drjax.data.predictions import Predictions, with_examples
from drjax.fundus.augment import Augmentation
from drjax.fundus.gradability import Judged
from drjax.fundus.histogram import match_histogram
from drjax.fundus.pipeline import Preprocessing, make_views
from drjax.inference.outputs import Inferred, as_predictions
from drjax.inference.saved_model import SavedModel
from drjax.runs.folder import RunFolder
from drjax.runs.roles import patient_leak, site_roles
from drjax.scoring.comparisons import gap_between
from drjax.scoring.missed import SHOWN, missed_rows
from drjax.scoring.results import Gap, Score
from drjax.scoring.run_metrics import Role, SetResult
from drjax.scoring.score import BY_IMAGE, ScoreOptions, score_table, score_units
from drjax.scoring.units import IMAGE, PATIENT, any_in, by_unit

_WORST_ERRORS = 12


def labelled_predictions(
    images: Images, judged: Sequence[Judged], inferred: Inferred, patient_source: str
) -> Predictions:
    names = [example.image for example in images.examples]
    table = with_examples(as_predictions(names, judged, inferred), images.examples)
    return dataclasses.replace(table, patient_source=patient_source)


def as_judged(images: Images, judged: Sequence[Judged]) -> Images:
    """With each fault as the status, since a photograph that is never cleared sets no threshold."""
    return dataclasses.replace(images, statuses=[row.status for row in judged])


def joined_sources(sources: Iterable[str | None]) -> str:
    """How the patients of several sets were known, in words."""
    return " and ".join(filter(None, dict.fromkeys(sources)))


def score_set(
    model: SavedModel,
    images: Images,
    inferred: Inferred,
    table: Predictions,
    replicates: int,
    options: ScoreOptions = BY_IMAGE,
    run: Images | None = None,
    unlabelled: Sequence[Example] = (),
) -> SetResult:
    """`table` holds `inferred` and the labels. `run` is all of a run's images, if there is one.

    `unlabelled` are rows that the table lacks because they have no reference.
    """
    roles, per_patient = site_roles(images, model), None
    if options.unit != PATIENT and any(table.text("patient")):
        known = table.select(_of_known_patients(images.examples, unlabelled))
        per_patient = score_units(known, PATIENT, replicates) if known.referenced.any() else None
    rises = np.diff(inferred.cumulative_probs, axis=1) > 0
    return SetResult(
        **vars(score_table(table, replicates, options)),
        role=min(roles.values(), key=list(Role).index),
        site_roles=roles if len(roles) > 1 else None,
        graded_images=int(table.graded.sum()),
        out_of_order=int(rises[table.graded].any(axis=1).sum()),
        leaks=dict(sorted(collections.Counter(filter(None, images.leaks)).items())),
        patient_leak=patient_leak(images, run),
        without_patient=sum(not example.patient for example in images.examples),
        leak_free=leak_free_score(table, images.leaks, replicates, options.unit),
        per_patient=per_patient,
    )


def _of_known_patients(
    examples: Sequence[Example], unlabelled: Sequence[Example]
) -> Bool[np.ndarray, " n"]:
    """A patient with an eye that nobody graded may be ill in it, and so cannot count as healthy."""
    graded_eyes = {(patient_of(e), e.eye) for e in examples if e.eye}
    unsure = {patient_of(e) for e in unlabelled if (patient_of(e), e.eye) not in graded_eyes}
    unsure -= {patient_of(example) for example in examples if example.diseased}
    return np.array([not (e.patient and patient_of(e) in unsure) for e in examples], bool)


def leak_free_score(
    table: Predictions, leaks: Sequence[str], replicates: int, unit: str = IMAGE
) -> Score | None:
    """Of the units that have no leaking image. None if nothing leaks, or if nothing is left."""
    units = by_unit(table, unit)
    clean = ~any_in(units.of_row, np.array(leaks) != "")
    if not (any(leaks) and (clean & units.table.graded & units.table.referenced).any()):
        return None
    return score_units(table.select(clean[units.of_row]), unit, replicates)


def gaps_between(tables: Mapping[str, Predictions], replicates: int) -> dict[str, Gap]:
    return {
        f"{first} - {second}": gap_between(tables[first], tables[second], replicates)
        for first, second in itertools.combinations(tables, 2)
    }


def save_set(
    folder: RunFolder, name: str, images: Images, inferred: Inferred, table: Predictions
) -> None:
    """Writes a set's predictions, and the details that only the report shows."""
    scored = table.graded & table.referenced
    both_graded = scored & (table.labels != NO_GRADE) & (table.grade != NO_GRADE)
    error = np.where(both_graded, table.labels - table.grade, 0)
    # A wrong referral with no wrong grade counts for less than one grade.
    misreferred = scored & (error == 0) & (table.referred != table.diseased)
    error = np.where(misreferred, table.diseased - np.asarray(table.p_referable), error)
    # The largest first, and of equal ones, missed disease before false alarms.
    worst = np.lexsort((-error, -abs(error)))[: min(_WORST_ERRORS, np.count_nonzero(error))]
    arrays = {
        "logits": inferred.logits,
        "ranks": inferred.cumulative_probs,
        "leak": np.array(images.leaks),
        "gate": inferred.gate,
    }
    for kind, rows in (("worst", worst), ("missed", missed_rows(table)[:SHOWN])):
        crops, size = [images.crops[row].image for row in rows], images.crops.size
        arrays[f"{kind}_rows"] = rows
        arrays[f"{kind}_crops"] = np.array(crops, np.uint8).reshape(-1, size, size, 3)
    folder.write_predictions(name, table)
    folder.write_details(name, {key: array for key, array in arrays.items() if array is not None})


def save_samples(
    folder: RunFolder,
    images: Images,
    preprocessing: Preprocessing,
    augmentation: Augmentation | None,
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
    folder.write_samples({"grade": grades, **stages})
