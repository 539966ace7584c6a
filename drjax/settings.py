"""A config key is a dataclass field that carries its own default, limits and documentation."""

import dataclasses
import math
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from drjax.errors import UserError

Value = TypeVar("Value")


def setting(
    default: Value,
    doc: str,
    *,
    within: tuple[float, float] | None = None,
    choices: Collection[Any] | None = None,
    needs: str = "",
) -> Value:
    """A field for a config's section. Its annotation gives the key's type.

    Args:
        default: The paper's value, or the one that leaves a later feature off.
        doc: The key's row in docs/configs.md.
        within: The lowest and the highest value, of each entry if it is a tuple.
        choices: The values allowed, of each entry if it is a tuple.
        needs: What the key has no effect without: another key that is on, such as
            "calibration.fit", or that has one value, such as "sampling=sites".
    """
    metadata = {"doc": doc, "within": within, "choices": choices, "needs": needs}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Key:
    """One `setting`, with its place in the config."""

    name: str  # dotted
    annotation: Any
    default: Any
    doc: str
    within: tuple[float, float] | None
    choices: Collection[Any] | None
    needs: str

    @property
    def is_list(self) -> bool:
        return typing.get_origin(self.annotation) is tuple

    @property
    def kind(self) -> type:
        """The type of the value, or of each of its entries."""
        return typing.get_args(self.annotation)[0] if self.is_list else self.annotation

    def parse(self, text: str) -> Any:
        """The value that a command line spells. A list is `a,b` or `("a", "b")`."""
        try:
            if not self.is_list:
                return self._parse_entry(text)
            entries = text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text
            return tuple(
                self._parse_entry(e.strip(" '\"")) for e in entries.split(",") if e.strip()
            )
        except (ValueError, KeyError):
            raise UserError(
                f"`config.{self.name}={text}` is of the wrong kind. Its default is "
                f"{self.default!r}."
            ) from None

    def _parse_entry(self, text: str) -> Any:
        if self.kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        return self.kind(text)

    def check(self, value: Any) -> None:
        """Raises UserError for a wrong type, length, choice or range."""
        key, shape = f"`config.{self.name}`", typing.get_args(self.annotation)
        if self.is_list and not isinstance(value, tuple):
            raise UserError(f"{key} holds {value!r}. Give it as a tuple.")
        if self.is_list and ... not in shape and len(value) != len(shape):
            raise UserError(f"{key} is {value}. Give {len(shape)} values.")
        kinds: Any = (int, float) if self.kind is float else self.kind
        for entry in value if self.is_list else (value,):
            if not isinstance(entry, kinds):
                raise UserError(f"{key} holds {entry!r}. Give it as a plain {self.kind.__name__}.")
            if self.choices is not None and entry not in self.choices:
                choices = ", ".join(map(str, self.choices))
                raise UserError(f"{key} is {entry!r}. Use one of {choices}.")
            if self.within and not self.within[0] <= entry <= self.within[1]:
                low, high = self.within
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise UserError(f"{key} is {entry}. It must be {allowed}.")

    def unmet_need(self, values: Mapping[str, Any]) -> str:
        """In words, why this key has no effect among these values. Empty if it has."""
        other, _, wanted = self.needs.partition("=")
        met = not other or (values[other] == wanted if wanted else values[other])
        return "" if met else f"it needs `config.{self.needs}`, and that is {values[other]!r}"


def keys_of(section: type, prefix: str = "") -> Iterator[Key]:
    """The keys of a dataclass, and of the dataclasses that are its fields, in order."""
    annotations = typing.get_type_hints(section)
    for field in dataclasses.fields(section):
        name, annotation = prefix + field.name, annotations[field.name]
        if dataclasses.is_dataclass(annotation):
            yield from keys_of(annotation, f"{name}.")  # type: ignore[arg-type]
        else:
            yield Key(name, annotation, field.default, **field.metadata)
