"""Frozen dataclasses that go to JSON and back, by their type annotations."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Self

_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Record:
    """A field whose default is None is left out of the JSON while it is None."""

    def to_json(self) -> dict[str, Any]:
        return {
            field.name: _written(value)
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not None or field.default is not None
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Passes over keys that are no field, so a record can be read out of a larger one."""
        hints = _hints(cls)
        return cls(**{key: _read(hints[key], data[key]) for key in hints if key in data})


def _written(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, Mapping):
        return {key: _written(item) for key, item in value.items()}
    return [_written(item) for item in value] if isinstance(value, tuple | list) else value


def _read(hint: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):  # always `X | None`
        return _read(arguments[0], value)
    if origin is tuple:  # always `tuple[X, ...]`
        return tuple(_read(arguments[0], item) for item in value)
    if origin in (dict, Mapping):
        return {key: _read(arguments[1], item) for key, item in value.items()}
    return hint.from_json(value) if hasattr(hint, "from_json") else value
