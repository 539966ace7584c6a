"""Worklists of made-up predictions, and what the tests do on them."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image

from drjax.data.predictions import Predictions, TaskColumns
from drjax.data.tables import TEXT
from drjax.report.worklist.maps import summed_maps
from drjax.report.worklist.page import write_worklist

ORIGIN = {"name": "demo", "seed": 1, "epoch": 1, "sites": ["clinic"], "synthetic": False}
SIZE, COLOUR = (1200, 800), (200, 100, 40)
HEALTHY, MODERATE = (0.9, 0.08, 0.02, 0, 0), (0, 0, 0.97, 0.03, 0)
SEVERE, PROLIFERATIVE = (0, 0, 0.3, 0.7, 0), (0.05, 0.05, 0, 0.1, 0.8)


class Made(NamedTuple):
    image: str
    patient: str = ""
    eye: str = ""
    answer: tuple | str = HEALTHY  # each grade's probability, or a status
    oedema: float = 0.0
    visit: str = ""
    site: str = ""


def made_up(made, oedema=False):
    refused = np.array([isinstance(row.answer, str) for row in made])
    p_grade = np.array([[np.nan] * 5 if isinstance(r.answer, str) else r.answer for r in made])
    p_referable, p_oedema = p_grade[:, 2:].sum(1), np.array([row.oedema for row in made])
    return Predictions(
        status=np.array([r.answer if isinstance(r.answer, str) else "ok" for r in made], TEXT),
        grade=np.where(refused, -1, (p_grade.cumsum(1) < 0.5).sum(1)),
        referable=refused | (p_referable >= 0.5),
        p_referable=p_referable,
        p_grade=p_grade,
        tasks={"oedema": TaskColumns((p_oedema > 0.5).astype(int), p_oedema)} if oedema else {},
        **{
            role: np.array([getattr(row, role) for row in made], TEXT)
            for role in ("image", "patient", "eye", "visit", "site")
        },
    )


def write(page, rows, folder=None):
    """Draws each photograph that `folder` lacks. Every map peaks in the cell at (10, 3)."""
    folder = folder or page.parent / "photos"
    files = [folder / name for name in rows.text("image")]
    for file, status in zip(files, rows.status, strict=True):
        if status != "missing" and not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", SIZE, COLOUR).save(file)
    cells = np.zeros((len(rows), 14, 14), np.float32)
    cells[:, 3, 10] = 1
    maps = summed_maps([cells], np.tile([1 / 6, 0, 2 / 3, 1], (len(rows), 1)))
    write_worklist(page, rows, files, maps, ORIGIN, {}, str(folder))
    return page


def data_of(page):
    """What a page holds, without a browser."""
    text = page.read_text(encoding="utf-8")
    return json.loads(text.partition('id="data">')[2].partition("</script>")[0])
