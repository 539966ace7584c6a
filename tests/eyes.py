"""Generated eyes, and a tiny saved model that has learnt their lesions."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from drjax.data.sets.synthetic import draw_fundus

MODEL = Path(__file__).parent / "fixtures" / "model_format1"


def eye(grade, number=0, size=128):
    """An image that no generated set holds."""
    return draw_fundus(grade, np.random.default_rng([99, grade, number]), size)[0]


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, "PNG")
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
