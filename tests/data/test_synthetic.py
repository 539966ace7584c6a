import collections
import csv

import numpy as np
import pytest

from drjax.data.sets.synthetic import draw_fundus, write_synthetic_set
from drjax.fundus.field import crop_field
from drjax.fundus.pipeline import load_crop
from drjax.fundus.quality import quality_status


def drawn(grade, seed, size=96, site=0):
    return draw_fundus(grade, np.random.default_rng(seed), size, site)


def test_lesions_grow_with_the_grade():
    areas = [np.mean([drawn(grade, seed)[1].sum() for seed in range(5)]) for grade in range(5)]
    assert areas[0] == 0
    assert all(np.diff(areas) > 0)


def test_the_mask_marks_what_the_grade_changed():
    # One seed draws the same eye at each grade, under slightly different light.
    healthy, _ = drawn(0, seed=1)
    diseased, lesions = drawn(4, seed=1)
    hue, healthy_hue = (image[..., 1] / (image[..., 0] + 1.0) for image in (diseased, healthy))
    changed = np.abs(hue - healthy_hue) > 0.15
    assert changed[lesions].mean() > 0.8
    assert changed[~lesions].mean() < 0.05


@pytest.mark.parametrize(("size", "crop_size"), [(64, 64), (64, 300), (96, 64), (256, 224)])
@pytest.mark.parametrize("site", [0, 1])
def test_generated_images_pass_the_quality_check(site, size, crop_size):
    crops = (crop_field(drawn(seed % 5, seed, size, site)[0], crop_size) for seed in range(15))
    assert {quality_status(crop) for crop in crops} == {"ok"}


def test_the_second_site_is_bluer_and_cuts_the_rim():
    first, second = (crop_field(drawn(0, 0, site=site)[0], 64) for site in (0, 1))
    assert first.mask[2].any() and not second.mask[2].any()
    assert second.image[second.mask, 2].mean() > 1.15 * first.image[first.mask, 2].mean()


def test_a_set_is_balanced_paired_and_fixed_by_its_seed(tmp_path):
    for name, seed in (("a", 0), ("again", 0), ("other", 1)):
        write_synthetic_set(tmp_path / name, 20, 64, seed, 0)
    rows = list(csv.DictReader((tmp_path / "a/labels.csv").read_text().splitlines()))
    assert list(rows[0]) == ["image", "label", "patient", "oedema"]
    assert collections.Counter(row["label"] for row in rows) == dict.fromkeys("01234", 4)
    assert set(collections.Counter(row["patient"] for row in rows).values()) == {2}
    assert quality_status(load_crop(tmp_path / "a/images" / rows[0]["image"], 64)) == "ok"

    def files(name):
        return [(tmp_path / name / "images" / row["image"]).read_bytes() for row in rows]

    assert files("a") == files("again")
    assert len({*files("a"), *files("other")}) == 40
