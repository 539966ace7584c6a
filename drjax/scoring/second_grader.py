"""Two graders, human or model, paired on the same units."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from drjax.data.examples import NO_GRADE
from drjax.data.image_names import ImageNames
from drjax.data.predictions import IDENTITY, Predictions, read_predictions
from drjax.data.tables.headers import patient_key
from drjax.errors import UserError
from drjax.scoring import unit_metrics
from drjax.scoring.results import HEADLINE, Against, Paired
from drjax.scoring.units import by_unit, unread
from drjax.stats.differences import paired_difference
from drjax.stats.estimates import Estimates


class Grader(NamedTuple):
    path: Path
    predictions: Predictions


def read_grader(path: Path, columns: Mapping[str, str]) -> Grader:
    """`columns` are the first table's, and `against_grade` names this one's grades."""
    if own := columns.get("against_grade"):
        columns = {role: "" if header == own else header for role, header in columns.items()}
        columns |= {"grade": own}
    try:
        predictions = read_predictions(path, columns, named_for_another=True)
    except UserError as error:
        raise UserError(str(error).replace("`grade_column", "`against_grade_column")) from None
    unanswered = (predictions.grade == NO_GRADE).all() and predictions.referable is None
    if own and own.strip() and unanswered:
        raise UserError(f"{path} has no grades under {own!r}. Check `against_grade_column`.")
    return Grader(path, predictions)


def paired(first: Predictions, grader: Grader) -> tuple[Predictions, Predictions]:
    """Both tables in the first's order, with its reference and one set of patients."""
    second = grader.predictions.select(_matching_rows(first, grader))
    _check_references(first, second, grader.path)
    identity = {
        role: getattr(first if any(first.text(role)) else second, role) for role in IDENTITY
    }
    source = (first if any(first.text("patient")) else second).patient_source
    first = dataclasses.replace(first, **identity, patient_source=source)
    answers = ("status", "grade", "referable", "p_referable", "p_grade")
    return first, dataclasses.replace(first, **{name: getattr(second, name) for name in answers})


def compare(first: Predictions, second: Predictions, unit: str, replicates: int) -> Against:
    """Neither gains by refusing hard cases: refusals refer for both, or are left out for both."""
    a, b = (by_unit(images, unit).table for images in (first, second))
    everyone = [table.select(a.referenced & ~unread(a) & ~unread(b)) for table in (a, b)]
    both = [table.select(a.referenced & a.graded & b.graded) for table in (a, b)]
    with_refusals = [
        unit_metrics.referral_estimates(table, replicates)
        | {"refusal_rate": unit_metrics.refusal_rate(table, replicates)}
        for table in everyone
    ]
    without = [unit_metrics.graded_estimates(table, replicates) for table in both]
    return Against(all=_compared(everyone, with_refusals), both_graded=_compared(both, without))


def _compared(tables: Sequence[Predictions], estimates: Sequence[Estimates]) -> Paired:
    a, b = estimates
    names = [name for name in (*HEADLINE, "refusal_rate") if name in a and name in b]
    diseased, (by_a, by_b) = tables[0].diseased, (table.referred for table in tables)
    return Paired(
        n=len(diseased),
        first={name: a[name].interval for name in names},
        second={name: b[name].interval for name in names},
        difference={name: paired_difference([a[name]], [b[name]]) for name in names},
        found_only_by={
            "first": int(np.sum(diseased & by_a & ~by_b)),
            "second": int(np.sum(diseased & by_b & ~by_a)),
        },
    )


def _matching_rows(first: Predictions, grader: Grader) -> Int[np.ndarray, " n"]:
    tables = first, grader.predictions
    if not all(all(table.image.tolist()) for table in tables):
        raise UserError(
            f"To compare with {grader.path}, every row of both tables must name its image. "
            "Add an image column, or name it with `image_column=HEADER`."
        )
    ours, theirs = (table.image.tolist() for table in tables)
    if len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs):  # each patient's `left.jpg`
        ours, theirs = (
            [
                f"{patient_key(who)}/{image}"
                for who, image in zip(t.text("patient"), names, strict=True)
            ]
            for t, names in zip(tables, (ours, theirs), strict=True)
        )
    known = ImageNames(ours)
    rows = np.full(len(ours), -1)
    extra = []
    for row, name in enumerate(theirs):
        fits = known.find(name)
        if len(fits) > 1 or (fits and rows[fits[0]] >= 0):
            raise UserError(
                f"{grader.path}: {name!r} matches {ours[fits[0]]!r} in the first table, but one of "
                "the two also matches another row. Write the images' names the same way in both "
                "tables, with folder and extension."
            )
        rows[fits] = row
        extra += [] if fits else [name]
    lacking = [ours[row] for row in np.flatnonzero(rows < 0)]
    if lacking or extra:
        faults = [
            f"{verb} {len(names):,}, such as {names[0]!r}"
            for verb, names in (("lacks", lacking), ("adds", extra))
            if names
        ]
        raise UserError(
            f"The two tables do not cover the same images: {grader.path} {', and '.join(faults)}. "
            "Give both the same rows. Leave a grade empty where a grader gave none."
        )
    return rows


def _check_references(first: Predictions, second: Predictions, path: Path) -> None:
    differs = second.referenced & (second.reference != first.reference)
    differs |= (np.minimum(first.labels, second.labels) >= 0) & (first.labels != second.labels)
    if differs.any():
        raise UserError(
            f"{path} gives {differs.sum():,} images a different label from the first table, such "
            f"as {str(first.image[differs.argmax()])!r}. Both graders must be compared with the "
            "same labels, so correct them or remove that column. If it holds this grader's own "
            "grades, name it with `against_grade_column=HEADER`."
        )
