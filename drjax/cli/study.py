"""`drjax study --config=A,B --seeds=42,1,2`"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from drjax.cli.flags import add_run_flags, overrides_of, seed, sources_of, user_path
from drjax.config import find_config
from drjax.errors import UserError
from drjax.report import study_tables
from drjax.report.markup import markdown
from drjax.runs.data import Sources
from drjax.runs.report import REPORT
from drjax.runs.study import FINISHED, NEW, STARTED, Cell, plan_study
from drjax.runs.study_results import check_output, write_study
from drjax.workflows.study import train_apart


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        action="extend",
        type=lambda text: [user_path(item) for item in text.split(",")],
        help="config files or names, with commas or repeated; the rest are compared with the first",
    )
    parser.add_argument("--seeds", type=seeds, default=[42, 1, 2], help="default: 42,1,2")
    parser.add_argument(
        "--workdir",
        type=user_path,
        default=Path("runs"),
        help="holds CONFIG/seedSEED; default: runs",
    )
    parser.add_argument(
        "--output", type=user_path, help="the tables' folder; default: WORKDIR/study"
    )
    parser.add_argument("--dry_run", action="store_true", help="list the runs, and change nothing")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--cell", type=int, help="train only this run, from 0, and write no tables")
    part.add_argument("--tables_only", action="store_true", help="train nothing")
    add_run_flags(parser)


def seeds(text: str) -> list[int]:
    return [seed(item) for item in text.split(",")]


def run(flags: argparse.Namespace) -> int:
    configs = [find_config(name) for name in flags.config]
    cells = plan_study(configs, flags.seeds, overrides_of(flags), flags.workdir)
    output = flags.output or flags.workdir / "study"
    check_output(output)
    if flags.cell not in (None, *range(len(cells))):
        raise UserError(f"This study has the cells 0 to {len(cells) - 1}. --dry_run lists them.")
    chosen = dict(enumerate(cells)) if flags.cell is None else {flags.cell: cells[flags.cell]}

    states = {number: cell.state() for number, cell in chosen.items()}
    width = max(len(str(cell.folder)) for cell in chosen.values())
    for number, cell in chosen.items():
        print(f"{number:>3}  {cell.folder!s:<{width}}  {states[number]}", flush=True)
    if flags.dry_run:
        return 0 if set(states.values()) <= {NEW, STARTED, FINISHED} else 1

    try:
        failures = {} if flags.tables_only else _train(list(chosen.values()), sources_of(flags))
    except KeyboardInterrupt:
        print("Stopped, with all training saved. Run the same command to resume.", file=sys.stderr)
        return 130
    if flags.cell is not None:
        return 1 if failures else 0

    study = write_study(cells, output, failures)
    tables = study_tables.summary_tables(study, brief=True)
    tables += study_tables.difference_tables(study, ["qwk"])
    print(f"\n{markdown(tables, study_tables.notes(study))}")
    print(f"The tables and {REPORT} are in {output}")
    return 1 if failures or study["missing"] else 0


def _train(cells: Sequence[Cell], sources: Sources) -> dict[Path, str]:
    """Why each run that failed did so, by its folder."""
    failures = {}
    for cell in cells:
        state = cell.state()
        if state == FINISHED and (cell.folder / REPORT).exists():
            continue
        print(f"\n{cell}", flush=True)
        if reason := train_apart(cell, sources) if state in (NEW, STARTED, FINISHED) else state:
            print(f"drjax: {cell} failed. {reason}", file=sys.stderr)
            failures[cell.folder] = reason
    return failures
