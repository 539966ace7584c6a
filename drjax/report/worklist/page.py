"""Writes the worklist: one HTML file with its data, its script and its style inside."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from tqdm import tqdm

from drjax.data.examples import OEDEMA
from drjax.data.predictions import Predictions
from drjax.files import write_output, writing
from drjax.grades import GRADE_NAMES
from drjax.inference.engines.threads import map_ahead
from drjax.report.audit_text import dirt_advisory
from drjax.report.decision_text import disagreement
from drjax.report.page import write_page
from drjax.report.review_text import (
    counted,
    findings_text,
    model_notices,
    referral_threshold,
    refusals,
    task_name,
)
from drjax.report.worklist import pictures_folder
from drjax.report.worklist.maps import Maps, map_uri
from drjax.report.worklist.pictures import (
    Picture,
    no_picture,
    place_picture,
    remove_other_pictures,
)
from drjax.report.worklist.urgency import Patient, patients_by_urgency, risks, urgencies
from drjax.scoring.camera_dirt import CameraDirt
from drjax.scoring.notices import findings
from drjax.status import Status

PREVIEWS, REFUSED_PREVIEWS = 100, 24  # these bound the page's size
# In the order of their imports.
_MODULES = ("page", "entries", "table", "words", "evidence", "viewer", "list", "patient", "main")
_STYLES = ("frame", "list", "patient", "print")
_HERE = Path(__file__).parent
_POOR = (
    "The photograph is of poor quality, but the model is confident of disease. The true grade may "
    "be higher."
)


def write_worklist(
    page: Path,
    rows: Predictions,
    files: Sequence[Path],
    maps: Maps,
    origin: Mapping[str, Any],
    passed_over: Mapping[str, int],
    source: str,
    min_quality: float | None = None,
    dirt: CameraDirt | None = None,
) -> None:
    """Writes the page, and beside it a copy of each photograph that it could not show otherwise.

    Args:
        page: The HTML file.
        rows: The model's answers, with the patient, the eye and the visit where they are known.
        files: Each row's photograph. Any further rows are of photographs that are missing.
        maps: A row for each file.
        origin: The model's.
        passed_over: What the folders held besides, by reason.
        source: Where the photographs came from. A browser shares entries only between pages of
            one source. The page holds just its digest.
        min_quality: The model's. A graded photograph under it is marked as poor.
        dirt: What was found on the camera, if anything.
    """
    patients = patients_by_urgency(rows)
    with writing(pictures_folder(page)):
        pictures = _place_pictures(page, rows, files, patients)
    photographs = _photographs(rows, pictures, maps, referral_threshold(origin), min_quality)
    whose = {"id": rows.text("patient"), "visit": rows.text("visit"), "site": rows.text("site")}
    data = {
        "source": hashlib.sha256(ascii(source).encode()).hexdigest()[:16],
        "name": page.stem,
        "gradeNames": GRADE_NAMES,
        "advice": {status.value: status.advice for status in Status},
        "tasks": {task: task_name(task) for task in rows.tasks},
        "riskOf": _risk_of(rows),
        "patients": [
            {key: cells[own[0]] for key, cells in whose.items()}
            | {"incomplete": incomplete, "photographs": [photographs[row] for row in own]}
            for own, incomplete in patients
        ],
    }
    script = _script()
    with write_output(page) as draft:
        write_page(
            draft,
            "worklist.html",
            data=data,
            script=script,
            style="".join(_read(f"style/{name}.css") for name in _STYLES),
            origin=origin,
            photographs=len(rows),
            graded=int(rows.graded.sum()),
            referable=int(rows.referred[rows.graded].sum()),
            findings=findings_text(findings(rows), rows.referred, "Photographs"),
            refusals=counted(refusals(rows.status.tolist())),
            passed_over=counted(passed_over),
            dirt=dirt_advisory(dirt),
            notices=model_notices(origin, rows.tasks),
        )
    with writing(pictures_folder(page)):
        remove_other_pictures(page, pictures)


def _place_pictures(
    page: Path, rows: Predictions, files: Sequence[Path], patients: Sequence[Patient]
) -> list[Picture]:
    names, statuses = rows.text("image"), list(map(Status, rows.status.tolist()))
    shown = [row for patient in patients for row in patient.rows if not statuses[row].unread]
    previewed = {
        *[row for row in shown if statuses[row] == Status.OK][:PREVIEWS],
        *[row for row in shown if statuses[row] != Status.OK][:REFUSED_PREVIEWS],
    }

    def place(row: int) -> Picture:
        if statuses[row].unread:
            return no_picture(names[row])
        return place_picture(names[row], files[row], page, row in previewed)

    placed = map_ahead(place, range(len(rows)), cpu_count(), 2 * cpu_count())
    return list(tqdm(placed, "Making the page", len(rows), unit="image", delay=1, mininterval=1))


def _photographs(
    rows: Predictions,
    pictures: Sequence[Picture],
    maps: Maps,
    threshold: float,
    min_quality: float | None,
) -> list[dict[str, Any]]:
    urgency, risk, graded, eyes = urgencies(rows), risks(rows), rows.graded, rows.text("eye")

    def described(index: int) -> dict[str, Any]:
        row = rows.row(index)
        known = {"image": row["image"], "eye": eyes[index], "status": row["status"]}
        known |= {**pictures[index]._asdict(), "urgency": int(urgency[index])}
        if not graded[index]:
            return known
        why = disagreement(row["grade"], row["referable"], row["p_referable"], threshold)
        if min_quality and row["quality"] < min_quality:
            why = f"{why} {_POOR}".strip()
        return known | {
            "grade": int(row["grade"]),
            "referable": bool(row["referable"]),
            "pReferable": _short(row["p_referable"]),
            "pGrade": _short(row.get("p_grade", [])),
            "risk": _short(risk[index]),
            "tasks": {task: [int(row[task]), _short(row[f"p_{task}"])] for task in rows.tasks},
            "quality": _short(row["quality"]) if "quality" in row else None,
            "why": why,
            "map": map_uri(maps.strength[index]),
            "box": _short(maps.box[index]),
        }

    return list(map(described, range(len(rows))))


def _risk_of(rows: Predictions) -> str:
    disease = "referable disease" if rows.p_grade is None else "grade 3 or 4"
    return disease + (f", or of {task_name(OEDEMA)}" if OEDEMA in rows.tasks else "")


def _short(numbers: Any) -> Any:
    return np.round(np.asarray(numbers, float), 4).tolist()


def _script() -> str:
    """The modules as one, since a browser lets a page on disk import none."""
    source = "".join(_read(f"script/{name}.js") for name in _MODULES)
    return re.sub(r"^(import [^;]*;\n|export )", "", source, flags=re.MULTILINE)


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
