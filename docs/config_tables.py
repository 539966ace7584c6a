"""Rewrites the tables of docs/configs.md from the keys' definitions.

python docs/config_tables.py
"""

import itertools
from pathlib import Path
from typing import Any

from drjax.config import KEYS
from drjax.settings import Key

PAGE = Path(__file__).with_name("configs.md")
MARK = (
    "<!-- `python docs/config_tables.py` writes everything below from the keys' definitions. -->\n"
)


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _row(key: Key) -> str:
    default = f"`{text}`" if (text := _spelled(key.default)) else "empty"
    needs = f" It needs `{key.needs}`." if key.needs else ""
    return f"| `{key.name}` | {default} | {key.doc}{needs} |\n"


def current_page() -> str:
    page = PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK
    for section, keys in itertools.groupby(KEYS.values(), lambda key: key.name.rpartition(".")[0]):
        page += f"\n## {section.capitalize() or 'General'}\n\n"
        page += "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(map(_row, keys))
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
