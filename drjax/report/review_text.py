"""What `predict` and `embed` say in words."""

import collections
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from drjax.data.examples import NO_GRADE, OEDEMA
from drjax.data.predictions import Predictions
from drjax.grades import GRADE_NAMES, NOTICE, REFERABLE_GRADE
from drjax.report.text import counts_text, wrapped
from drjax.scoring.notices import Mask, cleared_despite_grade, findings, referred_despite_grade
from drjax.scoring.patient_table import PatientTable
from drjax.stats.calibration import DEFAULT_THRESHOLD
from drjax.status import Status


def referral_threshold(origin: Mapping[str, Any]) -> float:
    """The one that the user gave, or else the model's own."""
    return origin.get("threshold", origin.get("calibrated", {}).get("threshold", DEFAULT_THRESHOLD))


def row_notice(origin: Mapping[str, Any]) -> str:
    """For each row of a table, since rows get copied alone."""
    given = origin.get("threshold")
    return NOTICE if given is None else f"{NOTICE} Threshold set to {given}."


def model_notices(origin: Mapping[str, Any], tasks: Collection[str] = ()) -> list[str]:
    """What goes with a model's answers wherever they are shown. `tasks` are its further ones."""
    looked_for = " and ".join(["retinopathy", *map(task_name, tasks)])
    notices = [
        "For research only. These grades are not a diagnosis.",
        f"Diseases other than {looked_for} are not looked for. Referable means retinopathy alone."
        if tasks
        else "Macular oedema and other diseases are not looked for.",
    ]
    if origin["synthetic"]:
        notices.append(
            "This model was trained on SYNTHETIC images. Its grades say nothing about real eyes."
        )
    if "threshold" in origin:
        notices.append(
            f"The threshold was set to {origin['threshold']} in place of the model's own. A "
            "photograph is referred when its p_referable reaches that value, whatever its grade."
        )
    elif (threshold := referral_threshold(origin)) != DEFAULT_THRESHOLD:
        notices.append(
            f"This model refers a photograph when p_referable is {threshold:.3g} or more, so a "
            "referral does not always match a grade of 2 or more."
        )
    return notices


def task_name(task: str) -> str:
    return "macular oedema" if task == OEDEMA else task


def counted(counts: Mapping[str, int]) -> str:
    return counts_text(dict(sorted(counts.items())))


def refusals(statuses: Iterable[str]) -> Mapping[str, int]:
    return collections.Counter(status for status in statuses if status != Status.OK)


def findings_text(found: Mapping[str, Mask], referred: Mask, what: str) -> list[str]:
    """A sentence for each further task. Those that no referral covers are the easiest to miss."""
    return [
        f"{what} with {task_name(task)}: {positive.sum():,}."
        + (
            f" NOT REFERRED for retinopathy, among those: {missed:,}. Find them in the column "
            f"{task!r}."
            if (missed := np.sum(positive & ~referred))
            else ""
        )
        for task, positive in found.items()
    ]


def grading_summary(
    rows: Predictions,
    passed_over: Mapping[str, int],
    origin: Mapping[str, Any],
    resumed: int = 0,
    min_quality: float | None = None,
) -> str:
    graded = rows.select(rows.graded)
    lines = [
        f"Graded {len(graded):,} of {len(rows):,} photographs. Referable: "
        f"{graded.referred.sum():,}."
    ]
    if (graded.grade != NO_GRADE).any():  # a yes-or-no model gives none
        counts = np.bincount(graded.grade, minlength=len(GRADE_NAMES))
        lines += [f"  {g} {name:<14}{counts[g]:>8,}" for g, name in enumerate(GRADE_NAMES)]
        if below := np.sum(referred_despite_grade(rows)):
            lines.append(
                f"Referable with a grade below {REFERABLE_GRADE}, since p_referable reaches the "
                f"threshold of {referral_threshold(origin):.3g}: {below:,}."
            )
        if above := np.sum(cleared_despite_grade(rows)):
            lines.append(
                f"NOT REFERRED despite a grade of {REFERABLE_GRADE} or more, since p_referable is "
                f"under the threshold of {referral_threshold(origin):.3g}: {above:,}."
            )
    if min_quality and (poor := np.sum(np.asarray(graded.quality) < min_quality)):
        lines.append(
            "Photographs of poor quality that were referred because the model is confident of "
            f"disease in them: {poor:,}. Their quality is under {min_quality:g}, and their true "
            "grade may be higher."
        )
    lines += findings_text(findings(rows), rows.referred, "Photographs")
    if refused := refusals(rows.status.tolist()):
        lines.append(
            f"Not graded ({counted(refused)}). These eyes may have disease, so each needs a new "
            "photograph or a review by a person."
        )
    lines += _job_notes(refused, passed_over, resumed)
    return wrapped([*lines, *model_notices(origin, rows.tasks)])


def embedding_summary(
    statuses: Sequence[str], width: int, passed_over: Mapping[str, int], resumed: int
) -> str:
    done = statuses.count(Status.OK)
    lines = [f"Embedded {done:,} of {len(statuses):,} photographs, with {width:,} features each."]
    if refused := refusals(statuses):
        lines.append(f"Refused, with NaN for every feature ({counted(refused)}).")
    return wrapped([*lines, *_job_notes(refused, passed_over, resumed)])


def patients_summary(patients: PatientTable) -> str:
    from drjax.report.sections import incomplete_notes  # it brings the statistics with it

    table = patients.units.table
    noun = "patient visit" if any(table.text("visit")) else "patient"
    lines = [
        f"{noun.capitalize()}s referred: {table.referred.sum():,} of {len(table):,}. Of those, "
        f"{np.sum(~table.graded):,} have an eye with no gradable image, which always counts as a "
        "referral.",
        *findings_text(patients.findings, table.referred, f"{noun.capitalize()}s"),
        *incomplete_notes(patients.units.caveats, noun),
        f"Patients are known from {patients.source}.",
    ]
    if patients.absent:
        lines.append(
            "Rows of the patient table whose photograph was not found, each counted as missing: "
            f"{patients.absent:,}."
        )
    return wrapped(lines)


def _job_notes(refused: Iterable[str], passed_over: Mapping[str, int], resumed: int) -> list[str]:
    notes = [f"  {status}: {Status(status).advice}" for status in sorted(refused)]
    if passed_over:
        notes.append(f"The folders also held entries that were skipped ({counted(passed_over)}).")
    if resumed:
        notes.append(f"Results reused from an earlier, stopped job: {resumed:,}.")
    return notes
