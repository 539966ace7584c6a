"""What the terminal and the page both say of a scored model, and the terminal's summary."""

import itertools
from collections.abc import Iterable, Iterator

from drjax.report.decision_text import calibration_notes
from drjax.report.markup import Entry, PrintedTable, terminal
from drjax.report.scores import error_counts, scores_summary, units_title
from drjax.report.sections import (
    GROUP_METRICS,
    TOO_FEW,
    Section,
    group_notes,
    named_groups,
    task_sections,
)
from drjax.report.text import METRIC_TITLES, counted_noun, counts_text, printable, wrapped
from drjax.scoring.results import Gap, Group, Score
from drjax.scoring.run_metrics import PatientLeak, Role, RunMetrics, SetResult


def run_summary(metrics: RunMetrics) -> str:
    """Every set, site and task, the gaps between the sets, and what is known of leaks."""
    sets, origin = metrics.sets, metrics.origin
    columns: dict[str, Score | Gap] = {f"{n} ({role_name(s.role)})": s for n, s in sets.items()}
    if len(metrics.gaps) == 1:
        columns |= {f"gap: {pair}": gap for pair, gap in metrics.gaps.items()}
    notes = []
    for name, result in sets.items():
        notes.append(f"{name}: {leak_text(result, metrics)}")
        if clean := result.leak_free:
            columns[f"{name} without leaks"] = clean
        if clean and clean.grades:
            notes[-1] += (
                " Without the leaked images, grades 0 to 4 count "
                f"{'/'.join(map(str, clean.grades))}."
            )
    notes += calibration_notes(origin)
    if origin["synthetic"]:
        notes.append("These metrics are SYNTHETIC: generated images say nothing about real eyes.")
    title = f"Model: {origin['name']}, seed {origin['seed']}, epoch {origin['epoch']}"
    blocks = [
        printable(title),
        f"{scores_summary(columns)}\n{wrapped(notes)}",
        terminal([gaps_table(metrics)]) if len(metrics.gaps) > 1 else "",
        *(section.for_terminal() for section in run_sections(metrics)),
    ]
    return "\n\n".join(filter(None, blocks))


def role_name(role: str) -> str:
    return Role(role).name.lower()


def leak_text(result: SetResult, metrics: RunMetrics) -> str:
    """The leaks that were found, how the patients were known, and what could not be checked."""
    known = f"Patients were known from {result.patient_source}." if result.patient_source else ""
    if result.leaks:
        found = (
            "It leaks: some of its images are not independent of those that the model has seen "
            f"({counts_text(result.leaks)})."
        )
        if result.leak_free is None:
            found += " Every graded image is affected, so the metrics are optimistic."
    elif result.patient_leak == PatientLeak.NONE:
        found = "No leak was found: the model has seen none of these patients or photographs."
    else:
        found = "No copy of a photograph that the model has seen was found."
    return " ".join(filter(None, [found, known, _unknown_leaks(result, metrics)]))


def run_sections(metrics: RunMetrics, shareable: bool = False) -> list[Section]:
    """The sites and the further tasks of all the sets together."""
    sites = [_sites(metrics, shareable)] if any(map(_site_groups, metrics.sets.values())) else []
    return [*sites, *task_sections(metrics.sets)]


def gaps_table(metrics: RunMetrics) -> PrintedTable:
    keys = [key for key in GROUP_METRICS if any(key in g.headline for g in metrics.gaps.values())]
    titles = gap_titles(metrics.sets)
    rows = [
        [titles[pair], *(gap.headline.get(key, "") for key in keys)]
        for pair, gap in metrics.gaps.items()
    ]
    return PrintedTable(["Gap", *(METRIC_TITLES[key] for key in keys)], rows)


def gap_titles(names: Iterable[str]) -> dict[str, str]:
    """Each key of `gaps` in words, given the sets' names, which may hold a dash themselves."""
    return {f"{a} - {b}": f"{a} minus {b}" for a, b in itertools.permutations(names, 2)}


def _unknown_leaks(result: SetResult, metrics: RunMetrics) -> str:
    unnamed = metrics.without_patient
    if result.patient_leak == PatientLeak.NONE:
        return ""
    if metrics.is_evaluation:
        why = "a saved model does not store patient IDs"
    elif result.without_patient:
        why = f"the patient of {counted_noun(result.without_patient, 'image')} is not named"
    elif result.patient_leak == PatientLeak.FOUND:
        return ""
    elif unnamed:
        why = f"some of the run's images have no patient ID ({counts_text(unnamed)})"
    elif unnamed is not None:  # every patient of the run is known
        why = "the model that the run started from does not store patient IDs"
    else:
        why = "the run did not record how it identified the patients"
    more = "There may be more leaks: " if result.leaks else ""
    return (
        f"{more}drjax cannot tell whether these patients were in the training set, because {why}."
    )


def _site_groups(result: SetResult) -> tuple[Group, ...]:
    return (result.by or {}).get("site", ()) if result.site_roles else ()


def _sites(metrics: RunMetrics, shareable: bool) -> Section:
    """A set that names no sites is one site."""
    sets = metrics.sets.values()
    keys = [key for key in GROUP_METRICS if any(key in result.headline for result in sets)]

    def sites() -> Iterator[tuple[str, str, Score | Group]]:
        for name, result in metrics.sets.items():
            if not (groups := _site_groups(result)):
                yield name, result.role, result
            for group in named_groups(groups, shareable):
                role = (result.site_roles or {}).get(group.value, result.role)
                yield f"{group.value} in {name}" if len(sets) > 1 else group.value, role, group

    def metric(of: Score | Group, key: str) -> Entry:
        return getattr(of, key) or (TOO_FEW if isinstance(of, Group) else "")

    first = next(iter(sets))
    counts = PrintedTable(
        ["Site", "Role", units_title(first), "Missed referrals", "False referrals"],
        [[site, role_name(role), of.n, *error_counts(of.referral)] for site, role, of in sites()],
    )
    values = PrintedTable(
        ["Site", *(METRIC_TITLES[key] for key in keys)],
        [[site, *(metric(of, key) for key in keys)] for site, _, of in sites()],
    )
    groups = [group for result in sets for group in _site_groups(result)]
    notes = list(group_notes(groups, shareable, first.unit_name))
    return Section("By site", [counts, values] if counts.rows else [], notes)
