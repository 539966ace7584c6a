"""A config key is a dataclass field that carries its own default, limits and documentation."""

import dataclasses
from collections.abc import Collection
from typing import Any, TypeVar

Value = TypeVar("Value")


def setting(
    default: Value,
    doc: str,
    *,
    within: tuple[float, float] | None = None,
    choices: Collection[Any] | None = None,
) -> Value:
    """A field for a config's section. For a tuple, `within` and `choices` apply to each entry."""
    metadata = {"doc": doc, "within": within, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)
