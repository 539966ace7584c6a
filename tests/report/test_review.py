import re

import numpy as np
import pytest

from drjax.data.predictions import Predictions, TaskColumns
from drjax.report import review
from drjax.report.review_text import grading_summary

ORIGIN = {"name": "demo", "seed": 1, "epoch": 1, "sites": ["clinic"], "synthetic": False}


@pytest.mark.parametrize(("referable", "words"), [(0, "means grade 2"), (1, "own threshold")])
def test_the_page_says_what_referable_means(tmp_path, referable, words):
    rows = Predictions(
        *map(np.array, (["a.jpg"], ["ok"], [1], [referable], [0.3], [[0.2, 0.5, 0.3, 0, 0]]))
    )
    review.write_review(tmp_path / "page.html", rows, lambda _: iter([(None, ())]), {}, ORIGIN, [])
    assert words in (tmp_path / "page.html").read_text()


def test_a_finding_without_a_referral_is_not_buried(tmp_path, monkeypatch):
    monkeypatch.setattr(review, "PICTURED_GRADES", 2)
    rows = Predictions(
        image=np.array(["healthy", "referable", "oedema", "listed"]),
        status=np.array(["ok"] * 4),
        grade=np.full(4, -1),  # a yes-or-no model
        referable=np.array([False, True, False, False]),
        p_referable=np.array([0.4, 0.9, 0.2, 0.1]),
        tasks={"oedema": TaskColumns(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.8, 0.7]))},
    )
    review.write_review(tmp_path / "a", rows, lambda at: iter([(None, ())] * 2), {}, ORIGIN, [])
    page = (tmp_path / "a").read_text()
    assert re.findall("<bdi>(.*?)</bdi>", page) == ["referable", "oedema", "listed", "healthy"]
    text = " ".join(re.sub("<[^>]*>", "", page).split())
    assert "Macular oedema: yes. Probability: 80%" in text and "no (10%)yes (70%)" in text
    for said in (text, " ".join(grading_summary(rows, {}, ORIGIN).split())):
        assert "Photographs with macular oedema: 2. NOT REFERRED" in said
        assert "Maculopathy" not in said and "Proliferative" not in said
