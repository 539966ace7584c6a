"""ODIR-5K, whose table has a row for each patient, and each eye's diagnosis in keywords."""

import collections
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from drjax.data.examples import Example
from drjax.data.sets.joining import table_row
from drjax.data.sets.task_labels import read_task_labels
from drjax.data.tables import read_table
from drjax.data.tables.cells import folded, plain

KAGGLE_TABLE = "full_df.csv"  # repeats a patient's row for each photograph that Kaggle kept
KEYWORDS = "keywords"  # the header of the eye's keywords among an example's other cells

# Keywords are matched without case, spaces or punctuation.
_GRADES = {
    1: "mildnonproliferative(diabetic)?retinopathy",
    2: "moderatenonproliferative(diabetic)?retinopathy",
    3: "severenonproliferative(diabetic)?retinopathy",
    4: "(severe)?proliferative(diabetic)?retinopathy",
}
_UNGRADABLE = (
    "lowimagequality|nofundusimage|anteriorsegmentimage|imageoffset"
    "|opticdis[ck]photographicallyinvisible"
)
# Retinopathy of no stated grade, and whatever causes the same lesions or follows their treatment.
_NOT_HEALTHY = (
    "diabetic|proliferativeretinopathy|hypertensive|occlusion|laser|wetagerelated|ha?emorrhage"
    "|microvascular|neovascular|whitevessel|sheathing|siliconeoil|^maculopathy"
)
_KEYWORDS_ROLE = "Left-Diagnostic Keywords"
_PATIENT_CELLS = ("Patient Age", "Patient Sex")


def is_its_table(path: Path) -> bool:
    return _KEYWORDS_ROLE in read_table(path, (), [_KEYWORDS_ROLE])


def read_rows(path: Path, images: Path, tasks: Mapping[str, str]) -> Iterator[Example]:
    """An example for each eye. `images` is the photographs' folder."""
    columns = {"image": "Fundus", "patient": "ID", KEYWORDS: "Diagnostic Keywords"}
    table = read_table(path, [*columns, "eye"], columns=columns)
    entries = list(zip(*map(table.text, [*columns, "eye"]), strict=True))
    others, task_labels = table.others(), read_task_labels(table, tasks)
    counts = collections.Counter(entries)
    # A row that Kaggle does not repeat has lost one of its photographs.
    single = [entry for entry in entries if path.name == KAGGLE_TABLE and counts[entry] == 1]
    kept = {image: patient for image, patient, *_ in single if (images / image).is_file()}
    with_one = set(kept.values())
    seen = {entry for entry in single if entry[1] in with_one and entry[0] not in kept}
    for index, entry in enumerate(entries):
        if entry in seen:
            continue
        seen.add(entry)
        image, patient, keywords, eye = entry
        grade, ungradable = grade_of(keywords)
        about = [(header, others[header][index]) for header in _PATIENT_CELLS if header in others]
        yield table_row(
            table.place(index),
            image,
            grade,
            patient=patient,
            eye=eye,
            ungradable=ungradable,
            other=((KEYWORDS, keywords), *about),
            task_labels=task_labels[index],
        )


def grade_of(keywords: str) -> tuple[int | None, bool]:
    """An eye's grade or None, and whether its photograph is ungradable.

    An eye with another disease has grade 0, unless that disease looks like retinopathy.
    """
    words = list(filter(None, map(plain, re.split("[,;]", folded(keywords)))))
    stated = [g for g, name in _GRADES.items() if any(re.fullmatch(name, word) for word in words)]
    if stated:
        return max(stated), False
    if any(re.fullmatch(_UNGRADABLE, word) for word in words):
        return None, True
    healthy = words and not any(re.search(_NOT_HEALTHY, word) for word in words)
    return 0 if healthy else None, False
