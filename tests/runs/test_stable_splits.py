"""The sides that a label table's photographs get, from the files to the split. Nothing trains."""

import numpy as np
import tiny
from eyes import eye, save
from PIL import Image

from drjax.data.examples import SPLITS
from drjax.runs.data import Sources, assemble, open_sets


def write_table(path, grades):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["image,label", *(f"{name},{g}" for name, g in grades.items())]))
    return path


def sides(table, images=None, size=64):
    """Each photograph's split, by its file's stem."""
    config = tiny.get_config()
    config.data.update(dict.fromkeys(SPLITS, (str(table),)), split="patient")
    config.preprocessing.sizes = (size, size)
    found = assemble(config, open_sets(config, Sources(images=images)))
    return {e.path.stem: split for e, split in zip(found.examples, found.splits, strict=True)}


def test_fellow_eyes_that_only_their_names_tie_stay_on_one_side(tmp_path):
    grades = {f"{n}_{side}": n % 5 for n in range(15) for side in ("left", "right")}
    for number, (name, grade) in enumerate(grades.items()):
        save(tmp_path / f"{name}.png", eye(grade, number))
    found = sides(write_table(tmp_path / "clinic.csv", grades))
    assert [n for n in range(15) if found[f"{n}_left"] != found[f"{n}_right"]] == []
    assert set(found.values()) == set(SPLITS)


def test_naming_the_photographs_folder_moves_nobody(tmp_path):
    grades = {f"eye{n}": n % 5 for n in range(30)}
    for number, (name, grade) in enumerate(grades.items()):
        save(tmp_path / "img" / f"{name}.png", eye(grade, number))
    table = write_table(tmp_path / "clinic.csv", grades)
    assert sides(table, images=tmp_path / "img") == sides(table)


def test_the_crop_size_moves_nobody_even_among_borderline_copies(tmp_path):
    """Each eye has a turned copy. Some are just like it at one size, and just unlike at another."""
    grades = {}
    for n, degrees in enumerate(np.linspace(2.4, 3.2, 24)):
        image = eye(n % 5, n)
        turned = Image.fromarray(image).rotate(degrees, Image.Resampling.BICUBIC)
        for name, pixels in ((f"eye{n}", image), (f"turned{n}", np.asarray(turned))):
            save(tmp_path / f"{name}.png", pixels)
            grades[name] = n % 5
    table = write_table(tmp_path / "clinic.csv", grades)
    assert sides(table, size=64) == sides(table, size=96)
