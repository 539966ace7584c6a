import dataclasses

import numpy as np
from worklists import MODERATE, ORIGIN, Made, made_up

from drjax.report.review_text import grading_summary


def test_a_finding_without_a_referral_is_not_buried():
    rows = made_up([Made("a", answer=MODERATE), Made("b", oedema=0.8), Made("c")], oedema=True)
    rows = dataclasses.replace(rows, grade=np.full(3, -1), p_grade=None)  # a yes-or-no model
    said = " ".join(grading_summary(rows, {}, ORIGIN).split())
    assert "Photographs with macular oedema: 1. NOT REFERRED" in said
    assert "Maculopathy" not in said and "Proliferative" not in said
