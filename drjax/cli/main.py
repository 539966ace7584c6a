"""`drjax COMMAND ...`. A command is a module with `add_flags(parser)` and `run(flags)`."""

import argparse
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any

from drjax.cli.flags import with_flags
from drjax.errors import UserError
from drjax.runtime.command import start_command, stop_as_on_ctrl_c

COMMANDS = {
    "train": "train a model, or resume its run",
    "study": "train configs by seeds, and compare them",
    "predict": "grade photographs",
    "embed": "write the features that a model sees in photographs",
    "evaluate": "score a model on a labelled set, with the full report",
    "calibrate": "fit a model to a new site, from a labelled sample",
    "export": "write a model as ONNX, for use without drjax",
    "audit": "check a set or a folder for bad files, copies, leaks, shortcuts and a dirty camera",
    "score": "kappa, sensitivity and more, with intervals, for a predictions table",
    "report": "make the page of a run, an evaluation or a study again",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slow to import, and only this flag needs it

        print(f"drjax {version('drjax-fundus')}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    start_command()
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="drjax", description="Diabetic retinopathy grading. For research, no diagnosis."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if arguments[:1] == [name]:  # only the chosen command pays for its imports
            command = importlib.import_module(f"drjax.cli.{name}")
            command.add_flags(subparser)
    flags, rest = parser.parse_known_args(arguments)
    for argument in rest:
        override = re.fullmatch(r"--config\.([^=]+)=(.*)", argument)
        if not (override and "overrides" in flags):
            hint = " Write --config.KEY=VALUE." if argument.startswith("--config.") else ""
            parser.error(f"{flags.command} does not take {argument}.{hint}")
        flags.overrides[override[1]] = override[2]

    stop_as_on_ctrl_c()
    try:
        return command.run(flags) or 0
    except (UserError, OSError) as error:
        print(f"drjax: {with_flags(str(error), flags)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
