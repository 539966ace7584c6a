"""The one way from a model's outputs to the predictions table."""

import numpy as np

from drjax.data.predictions import NO_GRADE, Predictions, table_name
from drjax.data.tables import TEXT
from drjax.errors import UserError
from drjax.fundus.quality import OK
from drjax.grades import NOTICE
from drjax.inference.forward import Inferred


def as_predictions(names: list[str], statuses: list[str], inferred: Inferred) -> Predictions:
    status = np.array(statuses, TEXT)
    graded = status == OK
    if not np.isfinite(np.asarray(inferred.logits)[graded]).all():
        raise UserError("The model's outputs are not finite, so it cannot grade. Train it again.")
    return Predictions(
        image=np.array(list(map(table_name, names)), TEXT),
        status=status,
        grade=np.where(graded, inferred.grade, NO_GRADE),
        referable=np.asarray(inferred.referable) | ~graded,
        p_referable=np.where(graded, inferred.p_referable, np.nan),
        p_grade=np.where(graded[:, None], inferred.p_grade, np.nan),
        notice=np.full(len(names), NOTICE, TEXT),
    )
