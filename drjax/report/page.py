"""What every HTML page shares: the templates, and pictures that travel inside the file."""

import base64
import hashlib
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from jaxtyping import UInt8
from PIL import Image

from drjax.files import atomic_write, writing
from drjax.grades import GRADE_NAMES, REFERABLE_GRADE
from drjax.report.markup import PrintedTable, html, html_entry
from drjax.report.text import METRIC_TITLES


def write_page(path: Path, template: str, **context: Any) -> None:
    """Fills a file of `templates/`, escaping every value. Rows may come from a generator."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "GRADE_NAMES": GRADE_NAMES,
        "REFERABLE_GRADE": REFERABLE_GRADE,
        "METRIC_TITLES": METRIC_TITLES,
        "PrintedTable": PrintedTable,
        "html": html,
        "slice": slice,
    }
    environment.filters |= {
        "photograph_uri": photograph_uri,
        "svg_uri": svg_uri,
        "script_digest": script_digest,
        "entry": html_entry,
        "thousands": "{:,}".format,
    }
    with (
        writing(path),
        atomic_write(path) as draft,
        # A file's name may hold bytes that are not text.
        draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(environment.get_template(template).generate(context))


def script_digest(script: str) -> str:
    """What a page's security policy names, so that this script alone may run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def is_page(path: Path) -> bool:
    """Whether a file ends as `base.html` does."""
    return path.is_file() and b"<footer>Made by drjax." in path.read_bytes()[-200:]


def photograph_uri(image: UInt8[np.ndarray, "h w 3"], max_side: int = 512) -> str:
    picture, encoded = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((max_side, max_side))
    picture.save(encoded, "JPEG", quality=88, subsampling=0)  # lesions are small spots of colour
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def svg_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
