"""Reads docstrings from the source, since Python itself drops those of attributes."""

import functools
from pathlib import Path
from typing import Any

import griffe


@functools.cache
def _package() -> Any:
    root = Path(__file__).parents[2]
    quiet: Any = {"warnings": False}  # it does not see that a NamedTuple's fields are arguments
    return griffe.load(
        "drjax", search_paths=[root], docstring_parser="google", docstring_options=quiet
    )


def source_of(thing: Any) -> Any:
    """Griffe's record of a class or a function of drjax."""
    return _package()[f"{thing.__module__.removeprefix('drjax.')}.{thing.__qualname__}"]


def summary(source: Any) -> str:
    """The docstring's text before its first section."""
    return source.docstring.parsed[0].value


def attribute_meanings(cls: type) -> dict[str, str]:
    """From the docstrings under a class's attributes, or from its section "Attributes"."""
    meanings = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("drjax."):
            source = source_of(base)
            for section in source.docstring.parsed if source.docstring else ():
                if section.kind == "attributes":
                    meanings |= {entry.name: entry.description for entry in section.value}
            for name, member in source.attributes.items():
                if member.docstring and "property" not in member.labels:
                    meanings[name] = member.docstring.value
    return meanings
