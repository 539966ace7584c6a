"""A model that refers from a threshold of the user's choice."""

import dataclasses

from drjax.inference.saved_model import SavedModel
from drjax.stats.calibration import Calibration
from drjax.stats.decisions import checked_threshold


def with_threshold(model: SavedModel, threshold: float | None) -> SavedModel:
    """The same grades and probabilities, with other referrals. None keeps the model's own.

    The model's digest changes, so a stopped job's rows are not taken over. Its origin gains
    `threshold`, from which every output says what was used.
    """
    if threshold is None:
        return model
    threshold = checked_threshold(threshold)
    return dataclasses.replace(
        model,
        variables=vars(model)["_variables"],  # as they are: reading the field would import JAX
        calibration=(model.calibration or Calibration())._replace(threshold=threshold),
        origin=model.origin | {"threshold": threshold},
    )
