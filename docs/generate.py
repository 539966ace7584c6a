"""Writes the manual's reference pages from the code: python docs/generate.py"""

from pathlib import Path

from generators import commands, configs, formats, python, statuses
from generators.markdown import linked_from

DOCS = Path(__file__).parent
MARK = "<!-- `python docs/generate.py` writes everything below from the code. Edit the code. -->\n"
GENERATORS = {
    "configs.md": configs,
    "reference/commands.md": commands,
    "reference/formats.md": formats,
    "reference/python.md": python,
    "reference/statuses.md": statuses,
}


def current_page(name: str) -> str:
    """The page's hand-written introduction, and below it what the code says now."""
    introduction = (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
    body = "\n\n".join(filter(None, GENERATORS[name].blocks()))
    return f"{introduction}{MARK}\n{linked_from(name, body)}\n"


if __name__ == "__main__":
    for name in GENERATORS:
        (DOCS / name).write_text(current_page(name), encoding="utf-8")
