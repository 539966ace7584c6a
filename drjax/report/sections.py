"""What a screening programme asks of a scored set, as sections that terminal and page both show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from drjax.report.markup import Entry, PrintedTable, terminal
from drjax.report.scores import error_counts, refusal_notes, units_title, verdict_entry
from drjax.report.text import METRIC_TITLES, counted_noun, printable, wrapped
from drjax.scoring.groups import FEWEST_PATIENTS, MIXED
from drjax.scoring.results import (
    Against,
    AtPrevalence,
    CalibrationMetrics,
    Group,
    HumanUngradable,
    Score,
)
from drjax.scoring.run_metrics import SetResult

NAMED_FROM = 20  # patients; on a page for sharing, a smaller group's name could point to a person
GROUP_METRICS = ("sensitivity", "specificity", "auc", "qwk")
TOO_FEW = "too few"
_TITLES = METRIC_TITLES | {"refusal_rate": "Refusal rate"}


class Section(NamedTuple):
    title: str
    tables: Sequence[PrintedTable]
    notes: Sequence[str]

    def for_terminal(self) -> str:
        title = printable(self.title)
        lines = [title, "-" * len(title), terminal(self.tables), wrapped(self.notes)]
        return "\n".join(filter(None, lines))


def sections_summary(score: Score) -> str:
    return "\n\n".join(section.for_terminal() for section in sections(score))


def sections(score: Score, shareable: bool = False) -> Iterator[Section]:
    """Those that the score has. A run shows its sites and tasks with those of its other sets."""
    of_run = score if isinstance(score, SetResult) else None
    if score.flow:
        yield _flow(score)
    if of_run and of_run.per_patient:
        yield _per_patient(of_run.per_patient)
    if score.tasks and not of_run:
        yield from task_sections({"": score})
    if score.human_ungradable and score.human_ungradable.n:
        yield _human_ungradable(score, score.human_ungradable)
    if score.against:
        yield _against(score, score.against)
    for header, groups in (score.by or {}).items():
        if not (of_run and of_run.site_roles and header == "site"):
            yield _groups(score, header, groups, shareable)
    if score.at_prevalence:
        yield _at_prevalence(score, score.at_prevalence)
    if score.calibration:
        yield _calibration(score, score.calibration)
    if of_run and of_run.steadiness:
        yield _robustness(of_run.steadiness)


def task_sections(scores: Mapping[str, Score]) -> Iterator[Section]:
    """A section for each further task, with a column for each set that has its labels."""
    for task in dict.fromkeys(task for score in scores.values() for task in score.tasks or ()):
        found = {name: s.tasks[task] for name, s in scores.items() if s.tasks and task in s.tasks}
        rows: list[list[Entry]] = [
            ["AUC" if key == "auc" else title, *(of.headline.get(key, "") for of in found.values())]
            for key, title in METRIC_TITLES.items()
            if any(key in of.headline for of in found.values())
        ]
        missed, alarms = zip(*(error_counts(of.referral) for of in found.values()), strict=True)
        rows += [
            [units_title(next(iter(scores.values()))), *(of.n for of in found.values())],
            ["Missed", *missed],
            ["False alarms", *alarms],
            ["Left out as refused", *(of.refused for of in found.values())],
        ]
        note = "For sensitivity and specificity, any label above 0 counts as positive."
        yield Section(f"Task: {task}", [PrintedTable(["", *found], rows)], [note])


def incomplete_notes(counts: Mapping[str, int], noun: str) -> list[str]:
    """What was done where the table did not say enough."""
    notes = {
        "without_patient": f"Images without a patient ID, each counted as a separate {noun}",
        "without_eye": "Images that do not say which eye they show, each counted as a separate eye",
        "without_visit": (
            "Images without a visit, counted together as one more visit of their patient"
        ),
        "one_eye": f"{noun.capitalize()}s with one eye in the table, judged on that eye",
        "partly_referenced": f"{noun.capitalize()}s scored with an unlabelled or ungradable image",
    }
    return [f"{notes[name]}: {count:,}." for name, count in counts.items() if count]


def named_groups(groups: Sequence[Group], shareable: bool) -> list[Group]:
    return [group for group in groups if not shareable or group.patients >= NAMED_FROM]


def group_notes(groups: Sequence[Group], shareable: bool, noun: str) -> Iterator[str]:
    shown = named_groups(groups, shareable)
    if hidden := len(groups) - len(shown):
        units = sum(group.rows for group in groups) - sum(group.rows for group in shown)
        yield (
            f"Hidden to protect privacy: {counted_noun(hidden, 'group')} of under {NAMED_FROM} "
            f"patients, with {counted_noun(units, noun)} in all."
        )
    if any(group.value == MIXED for group in shown):
        yield f"{MIXED} holds the {noun}s whose images have different values in this column."
    if shown:
        yield (
            f"A metric shows as '{TOO_FEW}' unless it rests on at least {FEWEST_PATIENTS} "
            f"patients: for sensitivity, for example, {FEWEST_PATIENTS} with referable disease. "
            "Compare groups with care. They differ in their mix of cases, and among many groups "
            "one will stand out by chance."
        )


def _flow(score: Score) -> Section:
    rows: list[tuple[str, int]] = []
    for stage in score.flow:
        rows.append((stage.stage.capitalize(), stage.n))
        rows += [(f"- {why}", count) for why, count in stage.less.items()]
    notes = incomplete_notes(score.incomplete, score.unit_name)
    return Section("What was scored", [PrintedTable(["", "Count"], rows)], notes)


def _per_patient(score: Score) -> Section:
    noun, graded = score.unit_name, score.graded
    assert graded is not None  # every score by patient has had it
    rows: list[list[Entry]] = [
        [units_title(score), score.n, graded.n],
        ["Sensitivity", score.sensitivity, graded.sensitivity],
        ["Specificity", score.specificity, graded.specificity],
    ]
    rows += [[_TITLES[k], "", score.headline[k]] for k in ("auc", "qwk") if k in score.headline]
    rows.append(["Benchmark", *map(verdict_entry, (score.benchmark.verdict, graded.verdict))])
    notes = [
        f"A {noun} gets the result of their worst image. If no image of an eye could be graded, "
        f"the {noun} counts as referred. Missed referrals: {error_counts(score.referral)[0]}.",
        *incomplete_notes(score.incomplete, noun),
    ]
    if score.refused.unread:
        notes += refusal_notes(score)
    if score.unlabelled:
        notes.append(f"Left out, because an eye has no label: {score.unlabelled:,}.")
    table = PrintedTable(["", "Ungraded counted as referred", "Graded only"], rows)
    return Section(f"By {noun}", [table], notes)


def _human_ungradable(score: Score, counts: HumanUngradable) -> Section:
    fates = {
        "Caught by the quality check": counts.caught,
        "Graded and referred": counts.referred,
        "Graded and not referred": counts.passed,
        "Missing or unreadable": counts.unread,
    }
    rows = [[fate, f"{count:,} of {counts.n:,}"] for fate, count in fates.items()]
    note = "These images have no label, so they are left out of sensitivity and specificity."
    if score.unit != "image":
        note = (
            "Left out, because the human grader could not grade an eye: "
            f"{counted_noun(counts.units, score.unit_name)}. Of those, {counts.units_passed:,} "
            "would not be referred."
        )
    return Section("Ungradable to the human grader", [PrintedTable(["", "Images"], rows)], [note])


def _against(score: Score, against: Against) -> Section:
    tables = []
    for title, part in (("All", against.all), ("Both graded", against.both_graded)):
        rows: list[list[Entry]] = [
            [_TITLES[name], part.first[name], part.second[name], difference]
            for name, difference in part.difference.items()
        ]
        rows.append(["Cases only this grader found", *part.found_only_by.values(), ""])
        heads = [f"{title}: {part.n:,}", "This table", "Second grader", "Difference"]
        tables.append(PrintedTable(heads, rows))
    note = (
        f"Each difference is this table minus the second grader, on the same {score.unit_name}s. "
        f"Under 'All', a {score.unit_name} that a grader could not grade counts as referred. An "
        "interval that includes 0 does not show that the graders are equal."
    )
    return Section("Against the second grader", tables, [note])


def _groups(score: Score, header: str, groups: Sequence[Group], shareable: bool) -> Section:
    shown = named_groups(groups, shareable)
    names = [name for name in GROUP_METRICS if name in score.headline]
    counts = PrintedTable(
        [header, units_title(score), "Scored", "Referable", "Refused", "Refusal rate"],
        [[g.value, g.rows, g.n, g.diseased, g.refused, g.refusal_rate or TOO_FEW] for g in shown],
    )
    metrics = PrintedTable(
        [header, *(_TITLES[name] for name in names)],
        [[group.value, *(getattr(group, name) or TOO_FEW for name in names)] for group in shown],
    )
    notes = list(group_notes(groups, shareable, score.unit_name))
    return Section(f"By {header}", [counts, metrics] if shown else [], notes)


def _at_prevalence(score: Score, values: AtPrevalence) -> Section:
    rows = [
        ("Positive predictive value", values.ppv),
        ("Negative predictive value", values.npv),
        ("Share referred", values.referred),
    ]
    refusals = "leave refusals out" if score.unit == "image" else "count refusals as referrals"
    note = (
        f"These estimates assume that this share of {score.unit_name}s has referable disease, and "
        f"that sensitivity and specificity stay as above, where they {refusals}. For comparison, "
        f"referring nobody would have a negative predictive value of {1 - values.prevalence:.3f}."
    )
    title = f"At a prevalence of {100 * values.prevalence:.4g}%"
    return Section(title, [PrintedTable(["", "Estimate"], rows)], [note])


def _calibration(score: Score, metrics: CalibrationMetrics) -> Section:
    rows = [
        ("Slope", metrics.slope, 1),
        ("Intercept", metrics.intercept, 0),
        ("Brier score", metrics.brier, 0),
    ]
    notes = [
        "This shows whether the probabilities of referable disease match how often it occurs. A "
        "slope under 1 means that they are too extreme, and a slope over 1 that they are too "
        "cautious. An intercept over 0 (fitted with the slope held at 1) means that they are too "
        "low."
    ]
    if not metrics.slope.defined:
        notes.append(
            "The slope is undefined, because the set lacks either referable cases or others, or "
            "because the probabilities separate the two perfectly."
        )
    if score.unit != "image":
        notes.append(f"Each graded {score.unit_name} has the probability of its worst image.")
    return Section("Calibration", [PrintedTable(["", "Estimate", "Ideal"], rows)], notes)


def _robustness(found: Mapping[str, Any]) -> Section:
    shares = ("grade_changed", "referral_lost", "referral_gained")
    rows = [
        [
            name.capitalize(),
            *("no images" if moves[key] is None else f"{moves[key]:.1%}" for key in shares),
            float(moves["risk_moved"]),
        ]
        for name, moves in (*found["shots"].items(), ("mean", found["mean"]))
    ]
    heads = ["", "Grade changed", "Referral lost", "Referral gained", "Mean change in p_referable"]
    note = (
        f"Each of {found['images']:,} images was altered to imitate another camera, and graded "
        f"again. 'Referral lost' is a share of the {found['referred']:,} images that were referred "
        "at first, and 'Referral gained' is a share of the others. Lower numbers mean a more "
        "robust model, but a robust model can still be wrong."
    )
    return Section("Robustness", [PrintedTable(heads, rows)], [note])
