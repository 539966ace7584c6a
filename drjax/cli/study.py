"""Trains several configs with several seeds each, and compares each config with the first.

It can also cross-validate them. If it is stopped, run the same command again, which skips the
finished runs and resumes the others. --data_dir, --data and --config.KEY=VALUE work as in drjax
train, and apply to every run.
"""

import argparse
import sys
from pathlib import Path

from drjax.cli.flags import with_flags
from drjax.cli.flags.runs import add_run_flags, overrides_of, sources_of
from drjax.cli.flags.values import seed, user_path
from drjax.config import find_config
from drjax.errors import UserError
from drjax.report import study_tables
from drjax.report.markup import markdown
from drjax.runs.data import Sources
from drjax.runs.folder import RunFolder, RunState
from drjax.runs.study import Cell, check_same_data, plan_study
from drjax.runs.study_results import check_study_output, write_study
from drjax.workflows.study import train_cells

SEEDS = [42, 1, 2]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        action="extend",
        type=lambda text: [user_path(item) for item in text.split(",")],
        metavar="CONFIG,...",
        help="The configs to compare, as files or as names of packaged configs. Separate them "
        "with commas, or repeat the flag. The first is the reference.",
    )
    parser.add_argument(
        "--seeds",
        type=_seeds,
        metavar="SEED,...",
        help="The seeds to train each config with. Default: 42,1,2, or 42 alone in a "
        "cross-validation.",
    )
    design = parser.add_mutually_exclusive_group()
    design.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="Cross-validates each config at each seed, on this many folds of the training sets' "
        "patients.",
    )
    design.add_argument(
        "--leave_one_site_out",
        action="store_true",
        help="Cross-validates by site. Each training site in turn is the test of a run that "
        "trains on the other sites.",
    )
    parser.add_argument(
        "--workdir",
        type=user_path,
        default=Path("runs"),
        metavar="DIR",
        help="The folder for the runs. Each goes in DIR/CONFIG/seedSEED, to which a "
        "cross-validation adds _fold0of5 or _without_SITE. Default: %(default)s, which "
        "gives the folders that drjax train uses.",
    )
    parser.add_argument(
        "--output",
        type=user_path,
        metavar="DIR",
        help="The folder for the tables and the report. A study replaces only its own unchanged "
        "files there, and stops before any training if a file of yours is in the way. "
        "Default: study/ in the folder of --workdir.",
    )
    parser.add_argument(
        "--dry_run",
        action="store_true",
        help="Lists each run's number, folder and state, and changes nothing.",
    )
    part = parser.add_mutually_exclusive_group()
    part.add_argument(
        "--cell",
        type=int,
        metavar="N",
        help="Trains only the run with this number, counted from 0, as one task of an array job "
        "does. It writes no tables, so it takes no --output.",
    )
    part.add_argument(
        "--tables_only",
        action="store_true",
        help="Trains nothing, and writes the tables of the runs that have finished.",
    )
    add_run_flags(parser)


def _seeds(text: str) -> list[int]:
    return [seed(item) for item in text.split(",")]


def run(flags: argparse.Namespace) -> int:
    _refuse_idle_flags(flags)
    configs, sources = [find_config(name) for name in flags.config], sources_of(flags)
    folds, by_site = flags.folds or 0, flags.leave_one_site_out
    seeds = flags.seeds or (SEEDS[:1] if folds or by_site else SEEDS)
    cells = plan_study(configs, seeds, overrides_of(flags), flags.workdir, sources, folds, by_site)
    if flags.cell not in (None, *range(len(cells))):
        raise UserError(f"This study has the cells 0 to {len(cells) - 1}. --dry_run lists them.")
    output = flags.output or flags.workdir / "study"
    if flags.cell is None:
        check_study_output(cells, output)
    chosen = dict(enumerate(cells)) if flags.cell is None else {flags.cell: cells[flags.cell]}

    states = {number: _state(cell, flags) for number, cell in chosen.items()}
    # Listing the runs and making the tables need no photographs, unless a flag points to some.
    if not (flags.dry_run or flags.tables_only) or sources != Sources(columns={}):
        begun = (RunState.STARTED, RunState.FINISHED)
        check_same_data((chosen[number] for number in chosen if states[number] in begun), sources)
    width = max(len(str(cell.folder)) for cell in chosen.values())
    for number, cell in chosen.items():
        print(f"{number:>3}  {cell.folder!s:<{width}}  {states[number]}", flush=True)
    if flags.dry_run:
        return 0 if set(states.values()) <= set(RunState) else 1

    failures = {}
    try:
        for cell, reason in train_cells([] if flags.tables_only else [*chosen.values()], sources):
            failures[str(cell)] = with_flags(reason, flags)
            print(f"drjax: {cell} failed. {failures[str(cell)]}", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped, with all training saved. Run the same command to resume.", file=sys.stderr)
        return 130
    if flags.cell is not None:
        return 1 if failures else 0

    study = write_study(cells, output, failures)
    tables = study_tables.answer_tables(study) + study_tables.difference_tables(study, ["qwk"])
    print(f"\n{markdown(tables, study_tables.notes(study))}")
    print(f"The tables and {RunFolder(output).report_file.name} are in {output}")
    return 1 if failures or study.missing else 0


def _state(cell: Cell, flags: argparse.Namespace) -> str:
    """A `RunState`, or else why the cell cannot run."""
    try:
        return cell.state()
    except UserError as error:
        return with_flags(str(error), flags)


def _refuse_idle_flags(flags: argparse.Namespace) -> None:
    if flags.cell is not None and flags.output:
        raise UserError(
            "--cell writes no tables, so --output has no use. Give it to --tables_only."
        )
    if flags.dry_run and flags.tables_only:
        raise UserError(
            "--dry_run changes nothing, and --tables_only writes tables. Give one of the two flags."
        )
    if flags.folds is not None and flags.folds < 2:
        raise UserError(f"--folds={flags.folds} leaves nothing to train on. Give 2 or more.")
    if (flags.folds or flags.leave_one_site_out) and "data.test_share" in flags.overrides:
        raise UserError(
            "In a cross-validation each run's test is a fold or a site, so "
            "--config.data.test_share has no use. Leave it out."
        )
