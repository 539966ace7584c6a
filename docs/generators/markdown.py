"""Pieces of Markdown. Text in the code links to a page by its path below docs/."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = [_row(row) for row in rows]
    return "\n".join([_row(headers), "|---" * len(headers) + "|", *lines]) if lines else ""


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def glossary(header: str, meanings: Mapping[str, str]) -> str:
    """A table of names and their meanings. Names that share one are joined by commas."""
    rows = ((", ".join(map(code, names.split(", "))), text) for names, text in meanings.items())
    return table([header, "Meaning"], rows)


def code(text: object) -> str:
    return f"`{text}`"


def linked_from(page: str, text: str) -> str:
    """Makes a link of each `docs/PAGE.md`, and makes every link relative to this page."""

    def relative(link: re.Match[str]) -> str:
        path = posixpath.relpath(link[1], posixpath.dirname(page) or ".")
        return "](" + ("" if link[1] == page else path)

    text = re.sub(r"docs/([\w/]+\.md)", r"[\g<0>](\1)", text)
    return re.sub(r"\]\(([\w/]+\.md)", relative, text)
