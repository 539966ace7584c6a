"""`drjax COMMAND ...`. A command is a module with `add_flags(parser)` and `run(flags)`.

Its docstring is the description that `--help` and the manual show.
"""

import argparse
import importlib
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from drjax.cli.flags import with_flags
from drjax.errors import UserError
from drjax.runtime.command import start_command, stop_as_on_ctrl_c

COMMANDS = {
    "train": "Trains a model, or resumes its training.",
    "study": "Trains several configs with several seeds, and compares them.",
    "predict": "Grades photographs.",
    "embed": "Writes the features that a model computes for photographs.",
    "evaluate": "Scores a model on a labelled set, and writes a report.",
    "calibrate": "Fits a model to a new site, from a labelled sample.",
    "export": "Writes a model as ONNX, for use without drjax.",
    "audit": "Checks a set for bad files, copies, leaks, shortcuts and a dirty camera.",
    "score": "Computes metrics with intervals from a table of predictions.",
    "report": "Makes the report of a run, an evaluation or a study again.",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow to import, and only this flag needs it

        print(f"drjax {version('drjax-fundus')}")
        parser.exit()


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"drjax.cli.{name}")


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="drjax",
        description="Grades diabetic retinopathy in fundus photographs, and trains and evaluates "
        "the models that do so. It is for research, and its output is not a diagnosis.",
        epilog="To grade a folder with the model that ships with drjax, run: drjax predict FOLDER. "
        "To see a command's flags, run: drjax COMMAND --help.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, allow_abbrev=False)
        if name in chosen:  # only the chosen command pays for its imports
            subparser.description = command_module(name).__doc__
            command_module(name).add_flags(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    start_command()
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _parser(arguments[:1])
    flags, rest = parser.parse_known_args(arguments)
    for argument in rest:
        override = re.fullmatch(r"--config\.([^=]+)=(.*)", argument)
        if not (override and "overrides" in flags):
            hint = " Write --config.KEY=VALUE." if argument.startswith("--config.") else ""
            parser.error(f"{flags.command} does not take {argument}.{hint}")
        flags.overrides[override[1]] = override[2]

    stop_as_on_ctrl_c()
    try:
        return command_module(flags.command).run(flags) or 0
    except (UserError, OSError) as error:
        print(f"drjax: {with_flags(str(error), flags)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
