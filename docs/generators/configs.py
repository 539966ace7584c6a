"""docs/configs.md: every config key, from its `setting`."""

import itertools
from collections.abc import Iterator
from typing import Any

from drjax.keys import KEYS
from drjax.settings import Key
from generators.markdown import code, table


def blocks() -> Iterator[str]:
    for section, keys in itertools.groupby(KEYS.values(), lambda key: key.name.rpartition(".")[0]):
        yield f"## {section.capitalize() or 'General'}"
        yield table(["Key", "Default", "Meaning"], map(_row, keys))


def _row(key: Key) -> list[str]:
    default = _spelled(key.default)
    needs = f" This key has an effect only with `{key.needs}`." if key.needs else ""
    return [code(key.name), code(default) if default else "empty", key.doc + needs]


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
