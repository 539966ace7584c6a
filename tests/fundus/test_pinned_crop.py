"""Saved models depend on the crop's very pixels.

If this fails, a model's grades would change: undo the change, or raise CROP_VERSION. Running this
file as a script pins the crop anew.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from drjax.fundus.field import CROP_VERSION
from drjax.fundus.pipeline import load_crop

PINNED = Path(__file__).with_name("pinned_crop.json")
# The frame's width and height, the field's radii, the background, and the file's format.
FORMS = {
    "whole circle": (300, 260, 120, 120, 0, "PNG"),
    "cut circle": (700, 440, 270, 270, 0, "PNG"),
    "squashed": (200, 200, 70, 98, 0, "PNG"),
    "on white": (330, 300, 110, 110, 255, "PNG"),
    "no rim": (240, 180, 400, 400, 0, "PNG"),
    "enlarged": (140, 130, 40, 40, 0, "PNG"),
    "reduced jpeg": (1300, 900, 480, 480, 0, "JPEG"),
    "jpeg in a wide border": (1300, 900, 150, 150, 0, "JPEG"),
}


def sampled_crop(form, folder):
    """Some pixels of the crop of a field with waves so fine that a shift of one pixel shows."""
    width, height, x_radius, y_radius, background, file_format = FORMS[form]
    y, x = np.indices((height, width)) - np.array([height / 2 + 3, width / 2 - 7])[:, None, None]
    waves = np.sin(x * 45 / x_radius) + np.cos(y * 35 / y_radius)
    field = [170, 90, 50] + waves[..., None] * [30, 35, 15]
    inside = np.hypot(x / x_radius, y / y_radius)[..., None] <= 1
    image = np.where(inside, field, background).astype(np.uint8)
    Image.fromarray(image).save(folder / "eye", file_format, quality=95)
    crop = load_crop(folder / "eye", 96)
    return [int(crop.mask.sum()), *crop.image[5::17, 5::17].ravel().tolist()]


@pytest.mark.parametrize("form", FORMS)
def test_the_crop_is_the_one_that_models_were_trained_on(form, tmp_path):
    pinned = json.loads(PINNED.read_text())
    assert pinned["version"] == CROP_VERSION
    # Processors and library versions may round a level differently.
    np.testing.assert_allclose(sampled_crop(form, tmp_path), pinned[form], rtol=0, atol=1)


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        crops = {"version": CROP_VERSION} | {f: sampled_crop(f, Path(folder)) for f in FORMS}
    PINNED.write_text(json.dumps(crops, separators=(",", ":")).replace("],", "],\n") + "\n")
