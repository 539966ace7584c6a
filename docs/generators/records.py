"""The keys of a JSON record, and of every record inside it, from their types and docstrings."""

import dataclasses
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any

from generators.docstrings import attribute_meanings, source_of, summary
from generators.markdown import code, table

_PLAIN = {int: "integer", float: "number", str: "text", bool: "boolean", Any: "any"}


def describe(record: Any, described: set[type]) -> Iterator[str]:
    """A section for this record and each that it names. It adds to `described`, and skips those."""
    if record in described:
        return
    described.add(record)
    hints, meanings, named = typing.get_type_hints(record), attribute_meanings(record), []
    yield f"### {record.__name__}"
    yield summary(source_of(record))
    if base := _shown_base(record):
        inherited = attribute_meanings(base).items()
        hints = {key: hints[key] for key in hints if (key, meanings[key]) not in inherited}
        if inherited and len(hints) < len(meanings):
            yield f"It has every key of {_type(base, named)}, and also these:"
    absent = _absent_when_none(record)
    rows = [[code(key), _type(hints[key], named, key in absent), meanings[key]] for key in hints]
    yield table(["Key", "Type", "Meaning"], rows)
    for inner in named:
        yield from describe(inner, described)


def _shown_base(record: type) -> type | None:
    bases = (base for base in record.__mro__[1:] if not base.__name__.startswith("_"))
    return next((base for base in bases if typing.get_type_hints(base)), None)


def _absent_when_none(record: Any) -> set[str]:
    fields = dataclasses.fields(record) if dataclasses.is_dataclass(record) else ()
    return {field.name for field in fields if field.default is None}


def _type(hint: Any, named: list[type], may_be_absent: bool = False) -> str:
    """A type in JSON's words. Each record that it links to is added to `named`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        kinds = [_type(kind, named) for kind in arguments if kind is not types.NoneType]
        if types.NoneType in arguments:
            kinds.append("absent" if may_be_absent else "null")
        return " or ".join(kinds)
    if origin is tuple:
        return f"list of {_type(arguments[0], named)}"
    if origin is Mapping:
        return "object" if arguments[1] is Any else f"object of {_type(arguments[1], named)}"
    if hint in _PLAIN:
        return _PLAIN[hint]
    named.append(hint)
    return f"[{hint.__name__}](#{hint.__name__.lower()})"
