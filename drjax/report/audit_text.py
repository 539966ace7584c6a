"""What `audit` says in words, and the other commands of a dirty camera."""

from collections.abc import Iterator, Sequence

from drjax.fundus.dirt import FEWEST_EYES
from drjax.grades import GRADE_NAMES
from drjax.report.markup import Entry, PrintedTable, plain, terminal
from drjax.report.text import counted_noun, printable, wrapped
from drjax.scoring.camera_dirt import CameraDirt
from drjax.scoring.findings import Findings, Shortcut

_SHOWN = 10  # entries of each list
_HARM = "which the model can mistake for lesions, causing false referrals"


def audit_summary(found: Findings) -> str:
    blocks = [
        wrapped(_counts(found)),
        terminal([_grades_table(found)]) if any(found.grades) else "",
        "\n".join(map(printable, _faults(found))),
        "\n".join(_camera(found)),
        wrapped(_shortcut(found.shortcut)) if found.labelled else "",
    ]
    return "\n\n".join(filter(None, blocks))


def dirt_advisory(dirt: CameraDirt | None) -> str:
    """One piece of advice to go with a model's answers, or "" if the camera seems clean."""
    if dirt is None:
        return ""
    return (
        f"THE CAMERA SEEMS DIRTY: {dirt.dirty:,} of the {dirt.checked:,} photographs checked have "
        f"dark spots in the same places, {_HARM}. "
        "`drjax audit FOLDER` lists those photographs, and can draw a picture of the dirt."
    )


def _counts(found: Findings) -> Iterator[str]:
    patients = f" of {counted_noun(found.patients, 'patient')}" if found.patients else ""
    yield f"{found.name}: {counted_noun(found.images, 'usable image')}{patients}"
    if found.patient_source:
        yield f"Patients were known from {found.patient_source}."
    if not found.labelled:
        yield (
            "No labels were read, so only the photographs are checked. To check the labels too, "
            "give the label table instead of the folder, or sort the photographs into a folder for "
            "each grade."
        )
        return
    if found.without_patient:
        yield (
            f"Images without a patient ID: {found.without_patient:,}. A split cannot keep both "
            "eyes of those patients together."
        )
    if answered := found.images - sum(found.grades):
        yield (
            f"Images labelled only as referable or not, without a grade: {answered:,}. Referable "
            f"images in the whole set: {found.referable:,}."
        )


def _grades_table(found: Findings) -> PrintedTable:
    columns = {"all": found.grades, **found.splits}
    rows: list[list[Entry]] = [
        [f"{grade} {name}", *(counts[grade] for counts in columns.values())]
        for grade, name in enumerate(GRADE_NAMES)
    ]
    return PrintedTable(["Grade", *columns], rows)


def _faults(found: Findings) -> Iterator[str]:
    def with_reasons(images: Sequence[str]) -> list[str]:
        return [f"{image}: {found.reasons[image]}" for image in images]

    lists: dict[str, Sequence[str]] = {
        "Missing files": found.missing,
        "Unreadable files": with_reasons(found.unreadable),
        "Ungradable": with_reasons(found.ungradable),
        "Groups of identical files": list(map(", ".join, found.identical)),
        "Groups of near-identical photographs": list(map(", ".join, found.near_identical)),
    }
    if found.labelled:
        lists["Photographs without a label"] = found.unlabelled
        lists["Repeated rows, counted once"] = found.repeated_rows
        lists["Copies with conflicting grades"] = [
            ", ".join(f"{image} ({grade})" for image, grade in group.items())
            for group in found.conflicting_grades
        ]
    for title, entries in lists.items():
        yield f"{title}: {len(entries):,}"
        yield from _listed(entries)
    if found.splits:
        yield f"Copies on both sides of the split: {len(found.copies_across_splits):,}"
        yield from _listed(list(map(", ".join, found.copies_across_splits)))
        count = f"{len(found.patients_across_splits):,}"
        if found.without_patient:
            least = f"at least {count}" if found.patients_across_splits else "unknown"
            count = f"{least}, as not every image names its patient"
        yield f"Patients on both sides of the split: {count}"
        yield from _listed(list(found.patients_across_splits))


def _camera(found: Findings) -> Iterator[str]:
    if found.dirt is None:
        yield (
            f"Camera dirt: not checked, because that needs at least {FEWEST_EYES} usable "
            "photographs."
        )
    elif not found.dirt:
        yield "Camera dirt: none found."
    else:
        alarm = (
            f"THE CAMERA SEEMS DIRTY: different eyes have dark spots in the same places, {_HARM}."
        )
        yield wrapped([f"{alarm} Have the lenses cleaned."])
    for number, group in enumerate(found.dirt or (), 1):
        spots = counted_noun(len(group.spots), "spot")
        yield f"Group {number}: {len(group.images):,} photographs share {spots}"
        yield from map(printable, _listed(group.images))


def _shortcut(shortcut: Shortcut | None) -> Iterator[str]:
    if shortcut is None:
        yield (
            "Shortcut check: not done, because there are too few patients or all have the same "
            "label."
        )
        return
    metrics = {"quadratic kappa": shortcut.qwk, "referable AUC": shortcut.auc}
    gets = " and ".join(f"{name} {plain(metric)}" for name, metric in metrics.items() if metric)
    yield (
        f"{'SHORTCUT FOUND:' if shortcut.flagged else 'No strong shortcut was found.'} A simple "
        "model that sees only each photograph's outline, size and mean colour, and no lesions, "
        f"gets {gets} on held-out patients. Guessing would give kappa 0 and AUC 0.5."
    )
    if alone := ", ".join(f"{cue} {plain(auc)}" for cue, auc in shortcut.auc_from.items()):
        yield f"AUC from each of these cues alone: {alone}."
    if shortcut.flagged:
        yield (
            "The labels are correlated with the camera or the lighting, so a network can score "
            "well on this set without looking at lesions. Train on other sets too, and rely on a "
            "test at another site."
        )


def _listed(entries: Sequence[str]) -> Iterator[str]:
    yield from (f"  {entry}" for entry in entries[:_SHOWN])
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN:,} more. The JSON output lists them all."
