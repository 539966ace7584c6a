"""A report's first page, in words that need no statistics."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from drjax.report.audit_text import dirt_advisory
from drjax.report.scores import error_counts
from drjax.report.text import counted_noun
from drjax.report.threshold_view import percent, programme_score
from drjax.scoring.results import Score
from drjax.scoring.run_metrics import PatientLeak, Role, RunMetrics, SetResult
from drjax.stats.intervals import Interval
from drjax.stats.sample_size import growth_to_settle

_SAFER = 2  # about what takes a test's power from 50% to 80%: ((1.96 + 0.84) / 1.96) ** 2
_VERDICTS = {
    "met": "The model met the screening benchmark on this set.",
    "not met": "The model did not meet the screening benchmark on this set.",
    "inconclusive": "This set cannot tell whether the model meets the screening benchmark.",
}


class Overview(NamedTuple):
    score: Score
    verdict: str
    findings: list[str]
    to_settle: str  # "" if there is a verdict
    cautions: list[str]


def overviews(metrics: RunMetrics) -> dict[str, Overview]:
    """Of the test sets. The validation sets stand in only where there is none."""
    tests = {name: s for name, s in metrics.sets.items() if s.role != Role.VALIDATION}
    return {name: _overview(result) for name, result in (tests or metrics.sets).items()}


def to_settle(score: Score) -> str:
    """How many more patients would turn an inconclusive result into a verdict."""
    if score.benchmark.verdict != "inconclusive":
        return ""
    counts, target = score.referral, score.benchmark
    if not (counts.diseased and counts.healthy):
        lacking = "without" if counts.diseased else "with"
        return (
            f"To reach a verdict, the set needs patients {lacking} referable disease, and it has "
            "none."
        )
    growth = growth_to_settle(score.sensitivity, score.specificity)
    if math.isinf(growth):
        return (
            "Sensitivity or specificity is so close to its target that no study of a practical "
            "size would give a verdict."
        )
    more, safer = (_rounded_up(max(1, (times * growth - 1) * score.units)) for times in (1, _SAFER))
    short = (
        score.sensitivity.value < target.sensitivity or score.specificity.value < target.specificity
    )
    return (
        f"About {counted_noun(more, f'more {score.resampled}')} like these {score.units:,} would "
        f"give the verdict “{'not met' if short else 'met'}”, if sensitivity and specificity "
        f"stayed as they are. Both will vary, so it is safer to plan for {safer:,} more. Decide on "
        "the number before you look at the results again."
    )


def _overview(result: SetResult) -> Overview:
    score = programme_score(result)
    counts, target, noun = score.referral, score.benchmark, score.unit_name
    findings = []
    if counts.diseased:
        findings.append(
            f"Of {counted_noun(counts.diseased, noun)} with referable disease, the model referred "
            f"{counts.true_positive:,} and missed {counts.false_negative:,}. "
            + _beside_target("sensitivity", score.sensitivity, target.sensitivity)
        )
    if counts.healthy:
        findings.append(
            f"Of {counted_noun(counts.healthy, noun)} without referable disease, it cleared "
            f"{counts.true_negative:,} and referred {counts.false_positive:,}. "
            + _beside_target("specificity", score.specificity, target.specificity)
        )
    if result.unit == "image" and score.unit != "image" and result.referral.diseased:
        findings.append(
            "A patient counts as referred if any of their photographs is. Counting photographs, as "
            f"the terminal does, the model missed {error_counts(result.referral)[0]}."
        )
    if result.benchmark.verdict != target.verdict:
        findings.append(
            f"When counted by {result.unit_name}, as in the full results below, the benchmark is "
            f"{result.benchmark.verdict}."
        )
    verdict = _VERDICTS[target.verdict]
    return Overview(score, verdict, findings, to_settle(score), list(_cautions(result, score)))


def _beside_target(metric: str, rate: Interval, target: float) -> str:
    return (
        f"That is a {metric} of {' '.join(percent(rate))}, and the benchmark asks for {target:.0%}."
    )


def _cautions(result: SetResult, score: Score) -> Iterator[str]:
    noun, refused = score.unit_name, score.refused
    if result.role == Role.VALIDATION:
        yield (
            "These photographs were used to choose or calibrate the model, so the results are "
            "optimistic."
        )
    elif result.role == Role.INTERNAL:
        yield (
            "The model has seen, or may have seen, other photographs from this site. Expect worse "
            "results at a new site."
        )
    if result.camera_dirt:
        yield dirt_advisory(result.camera_dirt)
    if result.leaks:
        yield (
            f"The model had already seen {counted_noun(sum(result.leaks.values()), 'photograph')} "
            "of this set, or others of the same patients, so the results are optimistic."
        )
    elif result.patient_leak != PatientLeak.NONE:
        yield "drjax cannot tell whether these patients were in the training set."
    if score.unit == "image":
        yield "These numbers count photographs, since they could not be counted by patient."
    if ungraded := refused.n - refused.unread:
        fate = "Left out" if score.unit == "image" else "Counted as referred"
        yield f"{fate}, as the model could not grade them: {counted_noun(ungraded, noun)}."
    if left_out := score.unlabelled + refused.unread:
        yield (
            "Left out, because a label or a readable file is missing: "
            f"{counted_noun(left_out, noun)}."
        )


def _rounded_up(number: float) -> int:
    """To two figures, since more would claim too much."""
    step = 10 ** max(0, math.floor(math.log10(number)) - 1)
    return step * math.ceil(number / step)
