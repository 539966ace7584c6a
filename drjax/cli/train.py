"""Trains a model from a config, keeps its best epoch, and scores it on the held-out sets.

If it is stopped, run the same command to resume. To change one key of the config, add
--config.KEY=VALUE, as in --config.epochs=3. The script launch.py takes the same flags.
"""

import argparse
import os
import sys
from pathlib import Path

from drjax.cli.flags.runs import add_run_flags, overrides_of, sources_of
from drjax.cli.flags.values import seed, user_path
from drjax.config import config_name, find_config, load_config
from drjax.errors import UserError
from drjax.grades import NOTICE
from drjax.report.run_text import run_summary
from drjax.runtime.process import join_hosts, tune_process
from drjax.workflows.train import train


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=user_path,
        required=True,
        help="The config: a Python file, the name of a packaged one such as demo or full, or the "
        "config.json of an earlier run.",
    )
    parser.add_argument(
        "--seed",
        type=seed,
        default=42,
        help="The seed of the first weights, the sampling, the augmentation and dropout. It does "
        "not change the split. Default: %(default)s.",
    )
    parser.add_argument(
        "--workdir",
        type=user_path,
        metavar="DIR",
        help="The folder for the run's model, results and checkpoints. Default: "
        "runs/CONFIG/seedSEED.",
    )
    add_run_flags(parser)
    hosts = parser.add_argument_group(
        "several hosts",
        "To train on several machines, give all three flags to every process. Under Slurm's srun "
        "you need none of them. By default one process uses all the devices of this machine.",
    )
    hosts.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="The address at which process 0 listens for the others.",
    )
    hosts.add_argument(
        "--hosts", type=int, metavar="N", help="The number of processes that train together."
    )
    hosts.add_argument(
        "--host", type=int, metavar="I", help="This process's number, counted from 0."
    )


def run(flags: argparse.Namespace) -> int:
    tune_process()
    path = find_config(flags.config)
    cluster = flags.coordinator, flags.hosts, flags.host
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1 or None not in cluster:
        join_hosts(*cluster)
    elif cluster != (None, None, None):
        raise UserError("Give --coordinator, --hosts and --host together.")
    config, name = load_config(path, overrides_of(flags)), config_name(path)
    folder = flags.workdir or Path("runs", name, f"seed{flags.seed}")
    try:
        metrics = train(config, flags.seed, folder, sources_of(flags), name)
    except KeyboardInterrupt:
        print("Stopped, with all training saved. Run the same command to resume.", file=sys.stderr)
        return 130
    if metrics is not None:
        print(f"\n{run_summary(metrics)}\n{NOTICE}\n\nThe results and the model are in {folder}")
    return 0
