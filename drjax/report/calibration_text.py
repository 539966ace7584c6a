"""What `calibrate` says in words."""

from collections.abc import Mapping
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
    found += [_CHANGES[how["change"]], _threshold(how)]
    notes = ["Each patient's answer after is from a fit and a threshold made on other patients."]
    before, after = (record[when]["sensitivity"]["value"] for when in ("before", "after"))
    if after < before:
        notes.append(
            f"The new model misses more: sensitivity goes from {before:.3f} to {after:.3f}."
        )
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


def _threshold(how: Mapping[str, Any]) -> str:
    rule = f"The threshold is {how['threshold']:.3g}"
    if (target := how["target"]) is None:
        return f"{rule}."
    about = "about " if how["change"] == "head" else ""  # the bound is of the folds' heads
    return (
        f"{rule}, which gives a {target['figure']} of at least {target['value']:.1%} by "
        f"{how['unit']} with {about}{target['confidence']:.1%} confidence, on patients like these."
    )
