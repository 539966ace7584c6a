"""Makes the README's picture: the worklist, for generated images. It needs Chromium.

python experiments/review_picture.py
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from drjax import load_model, tune_process
from drjax.data.sets.synthetic import draw_fundus
from drjax.workflows.predict import predict

ROOT = Path(__file__).parents[1]
MODEL, PICTURE = ROOT / "tests" / "fixtures" / "model_format1", ROOT / "docs" / "review.jpg"
GRADES = ((0, 0), (2, 1), (0, 1), (3, 1), (0, 0), (2, 2), (1, 0), (0, 0))  # of each pair of eyes


def main() -> None:
    tune_process()
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        for patient, grades in enumerate(GRADES, start=101):
            for eye, grade in zip(("right", "left"), grades, strict=True):
                drawn = Image.fromarray(draw_fundus(grade, rng, 512)[0])
                drawn.save(folder / f"{patient}_{eye}.png")
        predict(load_model(MODEL), [folder], folder / "grades.csv", folder / "review.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto((folder / "review.html").as_uri())
        page.keyboard.press("Enter")
        page.locator(".viewer.shown").first.wait_for()
        for key in "3e":
            page.keyboard.press(key)
        page.locator("canvas[width]").nth(1).wait_for()
        page.screenshot(path=PICTURE, quality=85)


if __name__ == "__main__":
    main()
