import numpy as np
import pytest

from drjax.data.predictions import Predictions
from drjax.report.review import write_review


@pytest.mark.parametrize(("referable", "words"), [(0, "means grade 2"), (1, "own threshold")])
def test_the_page_says_what_referable_means(tmp_path, referable, words):
    rows = Predictions(
        *map(np.array, (["a.jpg"], ["ok"], [1], [referable], [0.3], [[0.2, 0.5, 0.3, 0, 0]]))
    )
    origin = {"name": "demo", "seed": 1, "epoch": 1, "sites": ["clinic"], "synthetic": False}
    write_review(tmp_path / "page.html", rows, lambda _: iter([(None, ())]), {}, origin, [])
    assert words in (tmp_path / "page.html").read_text()
