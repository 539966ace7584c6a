import json
from pathlib import Path

import pytest

from drjax.scoring.results import Gap, Score

RESULTS = Path(__file__).parents[2] / "results"


def assert_kept(written, read):
    """Whatever was read is written back as it was."""
    if isinstance(read, dict):
        for key in read:
            assert_kept(written[key], read[key])
    else:
        assert written == read


@pytest.mark.parametrize("run", ["two_sites", "b0_zero_shot"])
def test_saved_results_are_read_and_written_back(run):
    metrics = json.loads((RESULTS / run / "seed42" / "metrics.json").read_text())
    of_a_run = {"role", "graded_images", "out_of_order", "leaks", "leak_free", "per_patient"}
    for saved in metrics["sets"].values():
        score = Score.from_json(saved)
        assert score.qwk.value == score.percentile.qwk.value == saved["qwk"]["value"]
        own = saved.keys() - of_a_run - {"steadiness", "robustness"}
        assert_kept(score.to_json(), {key: saved[key] for key in own})
    for saved in metrics["gaps"].values():
        assert Gap.from_json(saved).to_json() == saved
