"""The programme's view of a scored set, as tables and notes that terminal and page both show.

Results saved by an earlier release lack these parts, and get no section.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from drjax.report.text import FIGURE_TITLES, Result, counted_noun, unit_name
from drjax.scoring.groups import FEWEST_PATIENTS, MIXED

Cell = str | Result  # text, or a figure with its interval

NAMED_FROM = 20  # patients; on a page for sharing, a smaller group's name could point to a person
_TOO_FEW = "too few"
_TITLES = FIGURE_TITLES | {"refusal_rate": "Refusal rate"}


class Grid(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Section(NamedTuple):
    title: str
    grids: Sequence[Grid]
    notes: Sequence[str]


def sections(result: Result, shareable: bool = False) -> list[Section]:
    found = []
    if "flow" in result:
        found.append(_flow(result))
    if "per_patient" in result:
        found.append(_per_patient(result["per_patient"]))
    if result.get("human_ungradable", {}).get("n"):
        found.append(_human_ungradable(result))
    if "against" in result:
        found.append(_against(result))
    found += [_groups(result, header, shareable) for header in result.get("by", {})]
    if "at_prevalence" in result:
        found.append(_at_prevalence(result))
    if "calibration" in result:
        found.append(_calibration(result))
    if "steadiness" in result:
        found.append(_steadiness(result["steadiness"]))
    return found


def incomplete_notes(counts: Mapping[str, int], noun: str) -> list[str]:
    """What was done where the table did not say enough."""
    notes = {
        "without_patient": f"Images that name no patient, each taken as one {noun}",
        "without_eye": "Images that name no eye, each taken as an eye of its own",
        "without_visit": "Images that name no visit, taken as one more visit of their patient",
        "one_eye": f"{noun.capitalize()}s with one eye in the table, judged on that eye",
        "partly_referenced": f"{noun.capitalize()}s scored with an unlabelled or ungradable image",
    }
    return [f"{notes[name]}: {count:,}." for name, count in counts.items() if count]


def _flow(result: Result) -> Section:
    rows = []
    for stage in result["flow"]:
        rows.append([stage["stage"].capitalize(), f"{stage['n']:,}"])
        rows += [[f"- {why}", f"{count:,}"] for why, count in stage["less"].items()]
    notes = incomplete_notes(result["incomplete"], unit_name(result))
    return Section("What was scored", [Grid(["", "Count"], rows)], notes)


def _per_patient(result: Result) -> Section:
    noun, graded, counts = unit_name(result), result["graded"], result["referral"]
    missed, found = counts["false_negative"], counts["true_positive"]
    rows: list[list[Cell]] = [
        [f"{noun.capitalize()}s", f"{result['n']:,}", f"{graded['n']:,}"],
        *([_TITLES[key], result[key], graded[key]] for key in ("sensitivity", "specificity")),
        *([_TITLES[key], "", result[key]] for key in ("auc", "qwk") if result.get(key)),
        ["Benchmark", result["benchmark"]["verdict"], graded["verdict"]],
    ]
    notes = [
        f"A {noun} takes the worst image, and is referred if an eye has no gradable image. "
        f"Missed referrals: {missed:,} of {missed + found:,}.",
        *incomplete_notes(result["incomplete"], noun),
    ]
    if result["unlabelled"]:
        notes.append(f"Left out, as an eye has no reference: {result['unlabelled']:,}.")
    return Section(f"By {noun}", [Grid(["", "Refusals referred", "Graded only"], rows)], notes)


def _human_ungradable(result: Result) -> Section:
    counts = result["human_ungradable"]
    fates = {
        "caught": "Caught by the quality check",
        "referred": "Graded and referred",
        "passed": "Graded and not referred",
        "unread": "Missing or unreadable",
    }
    rows = [[fate, f"{counts[key]:,} of {counts['n']:,}"] for key, fate in fates.items()]
    notes = ["They have no reference, so they are no part of sensitivity or specificity."]
    if result["unit"] != "image":
        notes = [
            f"Left out for an ungradable eye: {counted_noun(counts['units'], unit_name(result))}, "
            f"with {counts['units_passed']:,} not referred."
        ]
    return Section("Ungradable to the human grader", [Grid(["", "Images"], rows)], notes)


def _against(result: Result) -> Section:
    noun, grids = unit_name(result), []
    for key, title in (("all", "All"), ("both_graded", "Both graded")):
        part = result["against"][key]
        sides = part["first"], part["second"], part["difference"]
        rows: list[list[Cell]] = [
            [_TITLES[name], *(side[name] for side in sides)] for name in part["difference"]
        ]
        rows.append(["Found by it alone", *(f"{n:,}" for n in part["found_only_by"].values()), ""])
        head = f"{title}: {part['n']:,}"
        grids.append(Grid([head, "This table", "--against", "Difference"], rows))
    note = (
        f"Differences are this table minus the other, paired on the same {noun}s. Among all, "
        "a refusal is a referral. An interval that holds 0 does not show that the two are equal."
    )
    return Section("Against the second grader", grids, [note])


def _groups(result: Result, header: str, shareable: bool) -> Section:
    noun, groups = unit_name(result), result["by"][header]
    shown = [group for group in groups if not shareable or group["patients"] >= NAMED_FROM]
    names = [name for name in ("sensitivity", "specificity", "auc", "qwk") if result.get(name)]
    counts = Grid(
        [header, f"{noun.capitalize()}s", "Scored", "Referable", "Refused", "Refusal rate"],
        [
            [
                group["value"],
                *(f"{group[key]:,}" for key in ("rows", "n", "diseased", "refused")),
                group["refusal_rate"] or _TOO_FEW,
            ]
            for group in shown
        ],
    )
    figures = Grid(
        [header, *(_TITLES[name] for name in names)],
        [[group["value"], *(group[name] or _TOO_FEW for name in names)] for group in shown],
    )
    return Section(
        f"By {header}", [counts, figures] if shown else [], [*_group_notes(groups, shown, noun)]
    )


def _group_notes(groups: Sequence[Result], shown: Sequence[Result], noun: str) -> Iterator[str]:
    if hidden := len(groups) - len(shown):
        units = sum(group["rows"] for group in groups) - sum(group["rows"] for group in shown)
        yield (
            f"Not shown, for sharing: {counted_noun(hidden, 'group')} of under {NAMED_FROM} "
            f"patients, with {counted_noun(units, noun)} in all."
        )
    if any(group["value"] == MIXED for group in shown):
        yield f"{MIXED} holds the {noun}s whose images disagree on this column."
    if shown:
        yield (
            f"A figure needs {FEWEST_PATIENTS} patients of the kind that it counts, and its "
            "interval is too narrow with a few dozen. Groups differ in their cases too, "
            "and among many groups one will stand out by chance."
        )


def _at_prevalence(result: Result) -> Section:
    values = result["at_prevalence"]
    titles = {
        "ppv": "Positive predictive value",
        "npv": "Negative predictive value",
        "referred": "Share referred",
    }
    refusals = "leave refusals out" if result["unit"] == "image" else "count refusals as referrals"
    note = (
        f"These take the sensitivity and specificity above, which {refusals}, to hold where "
        f"this share of {unit_name(result)}s has referable disease. Referring nobody would have a "
        f"negative predictive value of {1 - values['prevalence']:.3f}."
    )
    return Section(
        f"At a prevalence of {100 * values['prevalence']:.4g}%",
        [Grid(["", "Estimate"], [[title, values[key]] for key, title in titles.items()])],
        [note],
    )


def _calibration(result: Result) -> Section:
    figures: Mapping[str, Any] = result["calibration"]
    rows = [
        ["Slope", figures["slope"], "1"],
        ["Intercept", figures["intercept"], "0"],
        ["Brier score", figures["brier"], "0"],
    ]
    notes = [
        "A slope under 1 means that the chances are too extreme, and over 1 too timid. An "
        "intercept over 0, with the slope held at 1, means that they are too low."
    ]
    if figures["slope"]["value"] is None:
        notes.append("The slope is undefined: a class is absent, or the two do not overlap.")
    if result["unit"] != "image":
        notes.append(f"The chance of each graded {unit_name(result)} is that of its worst image.")
    return Section("Calibration", [Grid(["", "Estimate", "Ideal"], rows)], notes)


def _steadiness(found: Result) -> Section:
    shares = ("grade_changed", "referral_lost", "referral_gained")
    rows = [
        [
            name.capitalize(),
            *("no images" if moves[key] is None else f"{moves[key]:.1%}" for key in shares),
            f"{moves['risk_moved']:.3f}",
        ]
        for name, moves in (*found["shots"].items(), ("mean", found["mean"]))
    ]
    heads = ["", "Grade changed", "Referral lost", "Referral gained", "Mean move of p_referable"]
    note = (
        f"Each of {found['images']:,} images was changed as another camera might, and graded "
        f"again. Lost is a share of the {found['referred']:,} that were referred, and gained of "
        "the others. Less is steadier. A steady model can still be wrong."
    )
    return Section("Steadiness", [Grid(heads, rows)], [note])
