"""Makes the README's picture: the review page, for generated images. It needs Chromium.

make demo && python experiments/review_picture.py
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
DEMO, PICTURE = ROOT / "runs" / "demo" / "seed42", ROOT / "docs" / "review.jpg"


def main() -> None:
    tune_process()
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        for number, grade in enumerate((0, 0, 2, 3), start=1):
            Image.fromarray(draw_fundus(grade, rng, 512)[0]).save(folder / f"drawn_{number}.png")
        predict(load_model(DEMO), [folder], folder / "grades.csv", folder / "review.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 800, "height": 1200})
        page.goto((folder / "review.html").as_uri())
        first = page.locator("article").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 800, "height": first["y"] + first["height"] + 12}
        page.screenshot(path=PICTURE, clip=top, quality=85)


if __name__ == "__main__":
    main()
