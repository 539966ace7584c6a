import hashlib

import pytest

from drjax.config import find_config, load_config
from drjax.data.split_tables import SplitRow
from drjax.report import paper

COUNTS = {
    ("aptos2019", "train"): [1444, 296, 799, 154, 236],
    ("aptos2019", "validation"): [361, 74, 200, 39, 59],
    ("messidor2", "train"): [711, 189, 243, 52, 25],
    ("messidor2", "test"): [306, 81, 104, 23, 10],
}


@pytest.fixture
def rows(monkeypatch):
    """The paper's counts under made-up names, which pass for its own."""
    rows = [
        SplitRow(dataset, f"folder/{split}{grade}_{number}.png", split, grade)
        for (dataset, split), counts in COUNTS.items()
        for grade, count in enumerate(counts)
        for number in range(count)
    ]
    for split in ("validation", "test"):
        stems = "\n".join(sorted(row.image[7:-4] for row in rows if row.split == split))
        monkeypatch.setitem(paper._MEMBERS, split, hashlib.sha256(stems.encode()).hexdigest())
    return rows


def published(name, rows, overrides=None):
    return paper.published_metrics(load_config(find_config(name), overrides).to_dict(), rows)


@pytest.mark.parametrize(
    ("name", "kappa"),
    [("full", 0.679), ("concat", 0.707), ("b0_ordinal", 0.667), ("b0_softmax", 0.619)],
)
def test_each_of_the_papers_models_gets_its_own_kappa(rows, name, kappa):
    harmless = {"runtime.workers": 3, "replicates": 100}
    assert published(name, rows, harmless)["messidor2_test"]["qwk"]["value"] == kappa


def test_another_protocol_gets_none(rows):
    for name in ("coral", "zero_shot", "patient_split", "no_matching", "gate_one_view", "demo"):
        assert published(name, rows) == {}
    assert published("full", rows, {"epochs": 9}) == {}


def test_other_data_get_none(rows):
    assert published("full", rows[1:]) == {}
    assert published("full", [*rows[:-1], rows[-1]._replace(image="other.png")]) == {}
    assert published("full", [*rows[:-1], rows[-1]._replace(label=0)]) == {}
