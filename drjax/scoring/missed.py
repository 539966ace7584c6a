"""Which missed cases a report shows."""

import numpy as np
from jaxtyping import Bool, Int

from drjax.data.predictions import Predictions
from drjax.scoring.units import PATIENT, by_unit

SHOWN = 24


def missed_rows(images: Predictions) -> Int[np.ndarray, " missed"]:
    """The images with referable disease that were not referred.

    Those of patients whom no other image refers come first, and then the highest labels.
    """
    rows = np.flatnonzero(images.diseased & ~images.referred)
    return rows[np.lexsort((-images.labels[rows], referred_anyway(images)[rows]))]


def referred_anyway(images: Predictions) -> Bool[np.ndarray, " n"]:
    """Whether each image's patient is referred, by that image or by another."""
    patients = by_unit(images, PATIENT)
    return patients.table.referred[patients.of_row]
