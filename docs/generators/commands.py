"""docs/reference/commands.md: every command and flag, from the parsers behind `--help`."""

import argparse
import re
from collections.abc import Iterator

from drjax.cli.main import COMMANDS, command_module
from generators.markdown import code, table

# What a terminal shows plain and a page sets as code: flags, and names with a _ or a / or a suffix.
_CODE = re.compile(
    r"--[\w.]*\w(=\S*[^\s.,])?|\w*[_/][\w/]*(\.\w+)?|\w+\.(py|csv)|drjax\s(predict|train)"
)


def blocks() -> Iterator[str]:
    links = ([f"[`drjax {name}`](#drjax-{name})", summary] for name, summary in COMMANDS.items())
    yield table(["Command", "What it does"], links)
    for name in COMMANDS:
        yield from _command(name)


def _command(name: str) -> Iterator[str]:
    module, parser = command_module(name), argparse.ArgumentParser(add_help=False)
    module.add_flags(parser)
    positional, optional, *groups = parser._action_groups
    usage = ["drjax", name, *map(_spelled, positional._group_actions), "[FLAGS]"]
    yield f"## drjax {name}"
    yield f"Usage: `{' '.join(usage)}`"
    yield _marked_up(module.__doc__.strip())
    yield _table(positional._group_actions + optional._group_actions)
    for group in groups:
        yield f"**{group.title.capitalize()}.** {_marked_up(group.description)}"
        yield _table(group._group_actions)


def _table(actions: list[argparse.Action]) -> str:
    return table(["Flag", "Meaning"], map(_row, actions))


def _row(action: argparse.Action) -> list[str]:
    required = " Required." if action.required else ""
    return [code(_spelled(action)), _marked_up(action.help % vars(action)) + required]


def _spelled(action: argparse.Action) -> str:
    value = "|".join(action.choices or ()) or action.metavar or action.dest.upper()
    if not action.option_strings:
        return value + ("..." if action.nargs == "+" else "")
    return action.option_strings[0] + {0: "", "?": f"[={value}]"}.get(action.nargs, f"={value}")


def _marked_up(text: str) -> str:
    return _CODE.sub(r"`\g<0>`", text)
