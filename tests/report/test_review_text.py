import dataclasses
import re

import numpy as np
from worklists import MODERATE, ORIGIN, Made, made_up

from drjax.report.review_text import grading_summary


def test_a_finding_without_a_referral_is_not_buried():
    rows = made_up([Made("a", answer=MODERATE), Made("b", oedema=0.8), Made("c")], oedema=True)
    rows = dataclasses.replace(rows, grade=np.full(3, -1), p_grade=None)  # a yes-or-no model
    said = " ".join(grading_summary(rows, {}, ORIGIN).split())
    assert "Photographs with macular oedema: 1. NOT REFERRED" in said
    assert "and other diseases" not in said and "Proliferative" not in said


def test_a_grade_that_the_referral_contradicts_is_counted_either_way():
    rows = made_up([Made("a", answer=MODERATE), Made("b", answer=MODERATE), Made("c")])
    rows = dataclasses.replace(rows, referable=np.array([False, False, True]))
    said = " ".join(grading_summary(rows, {}, ORIGIN).split())
    assert re.search(r"NOT REFERRED despite a grade of 2 or more.*threshold of 0\.5: 2\.", said)
    assert re.search(r"Referable with a grade below 2.*?threshold of 0\.5: 1\.", said)
