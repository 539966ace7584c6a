import numpy as np
import pytest

from drjax.data.cache.store import prepare
from drjax.data.sets.opening import generated_set
from drjax.inference.outputs import Inferred
from drjax.inference.robustness import measure_robustness


def test_it_counts_what_a_model_that_reads_only_brightness_would_change():
    crops = prepare(generated_set("synthetic", 50, 128, 0).examples, 40)

    def brightness(shown):
        return np.array([shown[row].image[shown[row].mask].mean() for row in range(len(shown))])

    cut = 0.8 * brightness(crops).min()

    def by_brightness(shown):
        bright = brightness(shown) > cut
        return Inferred(None, None, 1.0 * bright, bright, 4 * bright, {}, {})

    darkened = 0.65 * brightness(crops) <= cut
    found = measure_robustness(by_brightness, crops, most=1000)
    assert found["images"] == 50 and darkened.any()
    lost = pytest.approx(darkened.mean())
    assert found["shots"]["darker"] == {
        "grade_changed": lost,
        "referral_lost": lost,
        "referral_gained": None,  # all were referred
        "risk_moved": lost,
    }
    assert not any(found["shots"]["brighter"].values())
