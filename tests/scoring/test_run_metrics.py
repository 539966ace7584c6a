from pathlib import Path

import pytest

from drjax.files import read_json
from drjax.scoring.run_metrics import RunMetrics

RESULTS = sorted((Path(__file__).parents[2] / "results").rglob("metrics.json"))


def holds(written, read):
    if isinstance(read, dict):
        return all(key in written and holds(written[key], read[key]) for key in read)
    if isinstance(read, list):
        return all(holds(*pair) for pair in zip(written, read, strict=True))
    return written == read


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_every_recorded_run_is_read_and_written_without_loss(path):
    recorded = read_json(path)
    metrics = RunMetrics.from_json(recorded)
    assert holds(metrics.to_json(), recorded) and not metrics.is_evaluation
    for name, result in metrics.sets.items():
        assert result.patient_leak == recorded["sets"][name].get("patient_leak", "unknown")
