"""`drjax train --config=NAME --seed=N`, which `launch.py` calls too."""

import argparse
import os
import sys
from pathlib import Path

from drjax.cli.flags import add_run_flags, overrides_of, seed, sources_of, user_path
from drjax.config import find_config, load_config
from drjax.errors import UserError
from drjax.grades import NOTICE
from drjax.report.run_text import run_summary
from drjax.runtime.process import join_hosts, tune_process
from drjax.workflows.train import train


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=user_path, required=True, help="a config file, or a name such as demo"
    )
    parser.add_argument("--seed", type=seed, default=42, help="default: 42")
    parser.add_argument("--workdir", type=user_path, help="default: runs/CONFIG/seedSEED")
    add_run_flags(parser)
    hosts = parser.add_argument_group("several hosts", "Under Slurm's srun, none is needed.")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where host 0 listens")
    hosts.add_argument("--hosts", type=int, help="how many processes there are")
    hosts.add_argument("--host", type=int, help="this process's number, from 0")


def run(flags: argparse.Namespace) -> int:
    tune_process()
    path = find_config(flags.config)
    cluster = flags.coordinator, flags.hosts, flags.host
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1 or None not in cluster:
        join_hosts(*cluster)
    elif cluster != (None, None, None):
        raise UserError("Give --coordinator, --hosts and --host together.")
    config = load_config(path, overrides_of(flags))
    folder = flags.workdir or Path("runs", path.stem, f"seed{flags.seed}")
    try:
        metrics = train(config, flags.seed, folder, sources_of(flags), path.stem)
    except KeyboardInterrupt:
        print("Stopped, with all training saved. Run the same command to resume.", file=sys.stderr)
        return 130
    if metrics is not None:
        print(f"\n{run_summary(metrics)}\n{NOTICE}\n\nThe results and the model are in {folder}")
    return 0
