"""Draws a make-believe clinic for the tutorials: photographs of both eyes, and a table of labels.

python examples/make_clinic.py clinic

The photographs are generated, so any metric that is computed on them is synthetic.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

from drjax.data.sets.synthetic import draw_fundus


def make_clinic(folder: Path, patients: int) -> None:
    """Patients are named after the folder, so that two folders share no patient or photograph."""
    rng = np.random.default_rng(list(folder.name.encode()))
    (folder / "photos").mkdir(parents=True)
    rows = [("image", "label", "patient", "eye", "camera")]
    for number in range(patients):
        patient, grade, camera = f"{folder.name}{number:03d}", number % 5, number % 2
        for eye in ("left", "right"):
            name = f"{patient}_{eye}.jpg"
            photograph, _ = draw_fundus(grade, rng, size=512, site=camera)
            Image.fromarray(photograph).save(folder / "photos" / name, quality=92)
            rows.append((name, str(grade), patient, eye, "AB"[camera]))
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--patients", type=int, default=10, help="how many patients to draw")
    flags = parser.parse_args()
    if flags.folder.exists():
        parser.error(f"{flags.folder} already exists. Name a new folder.")
    make_clinic(flags.folder, flags.patients)
    print(f"Wrote {2 * flags.patients} generated photographs and labels.csv to {flags.folder}.")
