"""Which missed cases a report shows."""

import numpy as np
from jaxtyping import Int

from drjax.data.predictions import Predictions
from drjax.scoring.units import PATIENT, by_unit

SHOWN = 24


def missed_rows(images: Predictions) -> Int[np.ndarray, " missed"]:
    """The images with referable disease that were not referred.

    Those of patients whom no other image refers come first, and then the highest labels.
    """
    rows, patients = np.flatnonzero(images.diseased & ~images.referred), by_unit(images, PATIENT)
    referred_anyway = patients.table.referred[patients.of_row[rows]]
    return rows[np.lexsort((-images.labels[rows], referred_anyway))]
