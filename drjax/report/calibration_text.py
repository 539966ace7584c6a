"""What `calibrate` says in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from drjax.report.review_text import counted, model_notices
from drjax.report.text import results_table, wrapped

_CHANGES = {
    "unchanged": "Nothing beat the model as it is on held-out patients, so its grades and "
    "probabilities stay as they were.",
    "boundaries": "The grade boundaries and probabilities were refitted. Refitting the whole head "
    "did no better on held-out patients.",
    "head": "The whole head was refitted, which beat smaller changes on held-out patients.",
}


def calibration_summary(record: Mapping[str, Any]) -> str:
    how = record["model"]["calibrated"]
    found = [f"The sample has {how['images']:,} images of {record['patients']:,} patients."]
    if left_out := counted(record["left_out"]):
        found.append(f"Left out ({left_out}).")
    refitted = _CHANGES[how["change"]]
    if how["change"] != "unchanged" and not record["graded"]:
        refitted = (
            "The chance of referable disease was refitted. The sample says only yes or no, so the "
            "grades on each side of referral keep the model's proportions, and were not checked."
        )
    found += [refitted, _threshold(how), *_costs(record)]
    notes = ["Each patient's answer after is from a fit and a threshold made on other patients."]
    if record["tuned_on"]:
        notes.append(
            f"The model was already tuned on the patients of {record['tuned_on']:,} of these "
            "images, so both columns flatter it a little."
        )
    if unnamed := record["without_patient"]:
        notes.append(
            f"{unnamed:,} images name no patient, and count as one each. If some are two eyes of "
            "one person, the confidence and the intervals are overstated. Add a patient column."
        )
    table = results_table({"before": record["before"], "after": record["after"]})
    return f"{wrapped(found)}\n\n{table}\n{wrapped([*notes, *model_notices(record['model'])])}"


def _costs(record: Mapping[str, Any]) -> Iterator[str]:
    for figure, cost in (
        ("sensitivity", "misses more"),
        ("specificity", "raises more false alarms"),
    ):
        before, after = (record[when][figure]["value"] for when in ("before", "after"))
        if after < before:
            yield f"THE COST: it {cost}. Its {figure} goes from {before:.3f} to {after:.3f}."


def _threshold(how: Mapping[str, Any]) -> str:
    rule = f"The threshold is {how['threshold']:.3g}"
    if (target := how["target"]) is None:
        return f"{rule}."
    about = "about " if how["change"] == "head" else ""  # the bound is of the folds' heads
    return (
        f"{rule}, which gives a {target['figure']} of at least {target['value']:.1%} by "
        f"{how['unit']} with {about}{target['confidence']:.1%} confidence, on patients like these."
    )
