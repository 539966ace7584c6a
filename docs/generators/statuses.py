"""docs/reference/statuses.md: every `Status`, from its docstring and its advice."""

from collections.abc import Iterator

from drjax.status import Status
from generators.docstrings import attribute_meanings
from generators.markdown import code, table


def blocks() -> Iterator[str]:
    yield "## The file could not be read"
    yield (
        "These statuses say nothing about the eye or about the photograph's quality. So such a "
        "row counts in no metric, even in those that count a refusal as a referral."
    )
    yield _table(unread=True)
    yield "## All other statuses"
    yield _table(unread=False)


def _table(unread: bool) -> str:
    meanings = attribute_meanings(Status)
    rows = ([code(s), meanings[s.name], s.advice] for s in Status if s.unread == unread)
    return table(["Status", "Meaning", "What drjax tells you"], rows)
