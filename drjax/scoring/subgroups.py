"""Counts, metrics and refusal rates for each site, camera, sex or other group."""

from collections.abc import Sequence

import numpy as np

from drjax.data.predictions import Predictions
from drjax.data.tables.headers import answers_to
from drjax.scoring import unit_metrics
from drjax.scoring.groups import BLANK, FEWEST_PATIENTS, MIXED, agreed_values, unit_groups
from drjax.scoring.results import Group
from drjax.scoring.units import by_unit, patients_of, unread


def score_groups(
    images: Predictions, unit: str, headers: Sequence[str], replicates: int
) -> dict[str, tuple[Group, ...]]:
    """The groups under each header. A table of several sites is given by site unasked."""
    if not headers and images.site is None:
        return {}
    units = by_unit(images, unit)
    columns = {header: unit_groups(images, header, units.of_row) for header in headers}
    sites = agreed_values(images.text("site"), units.of_row)
    if len(set(sites.tolist())) > 1 and not any(answers_to("site", header) for header in headers):
        columns["site"] = sites
    by_grade = units.table.on_five_grades
    return {
        header: tuple(
            _score(value, units.table.select(values == value), unit, by_grade, replicates)
            for value in sorted(set(values.tolist()), key=lambda v: (v in (BLANK, MIXED), v))
        )
        for header, values in columns.items()
    }


def _score(value: str, table: Predictions, unit: str, by_grade: bool, replicates: int) -> Group:
    scored = unit_metrics.scored(table, unit)
    estimates = unit_metrics.headline_estimates(table, unit, replicates)
    estimates["refusal_rate"] = unit_metrics.refusal_rate(table, replicates)
    shown = {name: e.interval for name, e in estimates.items() if e.patients >= FEWEST_PATIENTS}
    return Group(
        value=value,
        rows=len(table),
        patients=len(patients_of(table).unknown),
        n=len(scored),
        diseased=int(scored.diseased.sum()),
        refused=int(np.sum(~table.graded & ~unread(table))),
        referral=unit_metrics.referral_counts(scored),
        qwk=shown.get("qwk") if by_grade else None,
        **{name: shown.get(name) for name in ("sensitivity", "specificity", "auc", "refusal_rate")},
    )
