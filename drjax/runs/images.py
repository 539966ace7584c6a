"""A run's images before it trains: checked against its folder, described, and counted."""

import collections
from collections.abc import Mapping

from ml_collections import ConfigDict

from drjax.data.examples import NO_GRADE, SPLITS, TRAIN, VALIDATION, LabelledSet
from drjax.data.images import Images
from drjax.errors import UserError
from drjax.inference.saved_model import SavedModel
from drjax.runs.data import assemble, check_training_examples, main_label
from drjax.runs.folder import RunFolder
from drjax.runs.scoring import check_calibration_sample, check_quality
from drjax.status import Status


def run_images(
    folder: RunFolder,
    config: ConfigDict,
    seed: int,
    sets: Mapping[str, LabelledSet],
    start: SavedModel | None = None,
) -> Images:
    """The images, in the split that the run began with. Refuses others than it began with."""
    images = assemble(config, sets, start, folder.kept_splits())
    folder.check_same_run(config, seed, images)
    return images


def describe_images(sets: Mapping[str, LabelledSet], images: Images) -> str:
    """A line for each set: where every image went, and how its patients were known."""
    return "\n".join(_describe(labelled, images) for labelled in sets.values())


def _describe(labelled: LabelledSet, images: Images) -> str:
    ours = [row for row, example in enumerate(images.examples) if example.dataset == labelled.name]
    counts = collections.Counter(images.splits[row] for row in ours)
    splits = ", ".join(f"{counts[split]:,} {split}" for split in SPLITS if counts[split])
    asides = {
        "of these refused by the quality check": sum(images.statuses[r] != Status.OK for r in ours),
        "more rows without a grade": len(labelled.ungraded),
        "more files without a row": len(labelled.unlabelled),
        "repeated rows counted once": len(labelled.repeated),
    }
    notes = [f"{count:,} {what}" for what, count in asides.items() if count]
    unknown = sum(not images.examples[row].patient for row in ours)
    if unknown == len(ours):
        patients = (
            "Its patients are unknown, so drjax cannot tell whether one person's eyes are in "
            "different splits"
        )
    else:
        patients = f"Its patients are known from {labelled.patient_source or 'its labels'}"
        patients += f", but are unknown for {unknown:,} of its images" if unknown else ""
    return f"{labelled.name}: {'; '.join([splits, *notes])}. {patients}."


def check_images(config: ConfigDict, images: Images) -> None:
    """Refuses a split that cannot train the model, choose its epoch or calibrate it."""
    training = images.usable(TRAIN)
    validation = [
        e for e in images.usable(VALIDATION).examples if main_label(config, e) != NO_GRADE
    ]
    if len(training) < config.batch_size or len({main_label(config, e) for e in validation}) < 2:
        raise UserError(
            f"There are too few usable images. Training has {len(training)}, and needs at least "
            f"one batch of {config.batch_size}. Validation has {len(validation)}, and needs at "
            "least two different grades. Add images, or lower `config.batch_size`."
        )
    # The split may have taken the last image of a kind.
    check_training_examples(config, training.examples)
    if (metric := config.validation.select_by).startswith("site_"):
        by_auc = metric == "site_auc"
        seen = {(e.site_name, e.diseased if by_auc else main_label(config, e)) for e in validation}
        if len(seen) == len(dict(seen)):
            needed = "both referable and other eyes" if by_auc else "two different grades"
            raise UserError(
                f"`config.validation.select_by={metric}` needs a site whose validation images hold "
                f"{needed}, and there is none. Add images, or choose the epoch by `qwk`."
            )
    check_quality(config, images)
    check_calibration_sample(config, images)
