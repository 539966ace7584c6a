import dataclasses

import pytest
from eyes import MODEL, eye, save

from drjax.data.cache.store import prepare
from drjax.data.examples import Example
from drjax.data.images import Images
from drjax.inference.saved_model import read_model
from drjax.runs.roles import patient_leak, site_roles


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    example = Example("", "a.png", save(tmp_path_factory.mktemp("eye") / "a.png", eye(0)), 0)
    crops = prepare([example], 64)

    def of(*rows, split="test", leak=""):
        examples = [dataclasses.replace(example, **row) for row in rows]
        count = len(rows)
        return Images(
            examples, crops.select([0] * count), [split] * count, ["ok"] * count, [leak] * count
        )

    return of


@pytest.mark.parametrize(
    ("row", "origin", "leak", "role"),
    [
        ({"dataset": "test"}, {"sites": ["aptos2019"]}, "", "external"),
        ({"dataset": "idrid"}, {"sites": ["north"]}, "", "external"),
        ({"dataset": "south"}, {"sites": ["north"]}, "", "external"),
        ({"dataset": "all", "site": "south"}, {"sites": ["north"]}, "", "external"),
        ({"dataset": "test", "site": "North"}, {"sites": ["north"]}, "", "internal"),
        ({"dataset": "idrid"}, {"sites": ["idrid"]}, "", "internal"),
        ({"dataset": "south"}, {"sites": ["north"]}, "same patient in training", "internal"),
        ({"dataset": "others"}, {"sites": ["sample"], "unnamed_site": True}, "", "internal"),
        ({"dataset": "idrid"}, {"sites": ["sample"], "unnamed_site": True}, "", "external"),
    ],
)
def test_a_site_that_the_model_has_not_met_is_external(images, row, origin, leak, role):
    model = dataclasses.replace(read_model(MODEL), origin=origin)
    assert list(site_roles(images(row, leak=leak), model).values()) == [role]


@pytest.mark.parametrize(
    ("held_out", "training", "verdict"),
    [
        ({"dataset": "ours", "patient": "a"}, {"dataset": "ours", "patient": "b"}, "none"),
        ({"dataset": "ours"}, {"dataset": "ours", "patient": "b"}, "unknown"),
        ({"dataset": "ours", "patient": "a"}, {"dataset": "ours_too"}, "unknown"),
        ({"dataset": "messidor2", "patient": "a"}, {"dataset": "aptos2019"}, "none"),
    ],
)
def test_no_leak_is_claimed_only_where_every_patient_is_known(images, held_out, training, verdict):
    assert patient_leak(images(held_out), images(training, split="train")) == verdict
    assert patient_leak(images(held_out), None) == "unknown"
