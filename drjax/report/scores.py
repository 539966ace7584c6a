"""The metrics of scored sets as tables, with notes on all that they leave out."""

from collections.abc import Iterable, Iterator, Mapping

from drjax.grades import GRADE_NAMES
from drjax.report.decision_text import given_threshold_note
from drjax.report.markup import Entry, Marked, PrintedTable, plain, terminal
from drjax.report.text import METRIC_TITLES, counted_noun, counts_text
from drjax.scoring.results import Gap, Metrics, ReferralCounts, Score, Screening
from drjax.scoring.run_metrics import SetResult
from drjax.stats.screening import TARGET_SENSITIVITY, TARGET_SPECIFICITY

PERCENTILE = "percentile bootstrap"  # the paper's method, and that of drjax 0.1.0
GRADE_TITLES = [f"{grade} {name}" for grade, name in enumerate(GRADE_NAMES)]


def scores_summary(results: Mapping[str, Score | Gap]) -> str:
    """Scored sets, and gaps between them, side by side for the terminal."""
    scores = {name: result for name, result in results.items() if isinstance(result, Score)}
    graded = any(result.qwk for result in results.values())
    notes = [
        f"{intervals_note(scores.values())} Sensitivity and specificity are for "
        f"{'a label of 2 or more' if graded else 'referable disease'}. The screening "
        f"benchmark asks for {TARGET_SENSITIVITY:.0%} sensitivity and {TARGET_SPECIFICITY:.0%} "
        "specificity."
    ]
    of_run = any(isinstance(score, SetResult) for score in scores.values())
    for name, score in scores.items():
        said = list(score_notes(score))
        if score.patient_source and not of_run:  # a run says it beside its leaks
            said.append(f"Patients are known from {score.patient_source}.")
        notes += [f"{name}: {note}" if len(results) > 1 else note for note in said]
    return terminal([metrics_table(results)], notes)


def grades_summary(score: Score) -> str:
    """One set's confusion matrix and per-grade metrics, or "" without five grades."""
    if score.confusion is None:
        return ""
    digits = len(str(score.n))
    heads = ["Label \\ grade", *(f"{grade:>{digits}}" for grade in range(len(GRADE_NAMES)))]
    rows = [
        [title, *(f"{count:>{digits}}" for count in counts)]
        for title, counts in zip(GRADE_TITLES, score.confusion, strict=True)
    ]
    return terminal([PrintedTable(heads, rows), per_grade_table(score)])


def metrics_table(results: Mapping[str, Metrics]) -> PrintedTable:
    """A column for each result, and a row for each entry that any of them has."""
    columns = [_column(result) for result in results.values()]
    titles = [title for title in METRIC_TITLES.values() if any(title in c for c in columns)]
    titles += dict.fromkeys(title for column in columns for title in column if title not in titles)
    rows = [[title, *(column.get(title, "") for column in columns)] for title in titles]
    return PrintedTable(["", *results], rows)


def per_grade_table(score: Score, caption: str = "") -> PrintedTable:
    grades = zip(GRADE_TITLES, score.grades or (), score.per_grade or (), strict=True)
    rows = [(title, count, of.precision, of.recall, of.f1) for title, count, of in grades]
    return PrintedTable(["Grade", units_title(score), "Precision", "Recall", "F1"], rows, caption)


def error_counts(counts: ReferralCounts) -> tuple[str, str]:
    """The missed cases and the false alarms, each as a part of all that could have been one."""
    return (
        f"{counts.false_negative:,} of {counts.diseased:,}",
        f"{counts.false_positive:,} of {counts.healthy:,}",
    )


def verdict_entry(verdict: str) -> Marked:
    return Marked(verdict, f"verdict {verdict.replace(' ', '-')}")


def units_title(score: Score) -> str:
    return f"{score.unit_name.capitalize()}s"


def intervals_note(scores: Iterable[Score]) -> str:
    methods = {score.intervals.method if score.intervals else PERCENTILE for score in scores}
    by = f", by the {' or the '.join(sorted(methods))}" if methods else ""
    return f"Ranges are 95% confidence intervals{by}."


def score_notes(score: Score) -> Iterator[str]:
    """Everything that the metrics leave out, or had to assume."""
    yield from refusal_notes(score)
    if score.unlabelled:
        rows = counted_noun(score.unlabelled, "row" if score.unit == "image" else score.unit_name)
        lacking = (
            "an eye that is unlabelled or that the human grader could not grade"
            if score.unit == "patient"
            else "no label"
        )
        yield f"Left out {rows} with {lacking}."
    if score.qwk is None:
        yield "Kappa is left out, as some labels or grades are only yes or no."
    if score.threshold is not None:
        yield given_threshold_note(score.threshold)
    elif score.own_threshold:
        yield (
            "Referrals follow the column 'referable', and not the grade. In "
            f"{counted_noun(score.own_threshold, 'image')}, that differs from referring every "
            "grade of 2 or more."
        )
    if score.intervals and (unknown := score.intervals.without_patient):
        yield (
            f"The patient of {counted_noun(unknown, score.unit_name)} is unknown, so the intervals "
            "are widened in case two images are of one person. Add a patient column to get "
            "narrower intervals."
        )


def refusal_notes(score: Score) -> Iterator[str]:
    noun, refused = score.unit_name, score.refused
    reasons, judged = counts_text(refused.reasons), refused.n - refused.unread
    if score.unit == "image" and refused.n:
        those = "the readable ones" if refused.unread else "those"
        left_out = f"Left out {counted_noun(refused.n, 'refused image')} ({reasons})."
        yield (
            f"{left_out} With {those} counted as referred, {_screening(refused)}."
            if judged
            else left_out
        )
    elif judged and score.graded:
        yield (
            f"Sensitivity and specificity count {counted_noun(judged, noun)} as referred, because "
            f"an eye has no gradable image ({reasons}). On the other {score.graded.n:,}, "
            f"{_screening(score.graded)}. The other metrics use only those {score.graded.n:,}."
        )
    if refused.unread:
        yield (
            f"Every metric leaves out {counted_noun(refused.unread, noun)} with a missing or "
            "unreadable file, because a lost file says nothing about the eye or the grader."
        )


def _column(result: Metrics) -> dict[str, Entry]:
    column: dict[str, Entry] = {METRIC_TITLES[key]: found for key, found in result.headline.items()}
    if isinstance(result, Score):
        column[units_title(result)] = result.n
        column["Resampled"] = counted_noun(result.units, result.resampled)
        column["Missed referrals"], column["False referrals"] = error_counts(result.referral)
        column["Benchmark"] = verdict_entry(result.benchmark.verdict)
    return column


def _screening(metrics: Screening) -> str:
    return (
        f"sensitivity is {plain(metrics.sensitivity)}, specificity is "
        f"{plain(metrics.specificity)} and the benchmark is {metrics.verdict}"
    )
