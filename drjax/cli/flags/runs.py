"""The flags that give a training run its data."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drjax.cli.flags.tables import DATA_DIR, LABEL_ROLES, add_column_flags, named_columns
from drjax.cli.flags.values import user_path
from drjax.errors import UserError

if TYPE_CHECKING:
    from drjax.runs.data import Sources


_ONE_SET_SHARES = {"data.validation_share": 0.15, "data.test_share": 0.2}


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    from drjax.config import base_config, flatten

    parser.add_argument(
        "--data_dir",
        type=user_path,
        default=DATA_DIR,
        metavar="DIR",
        help="The folder that holds the known public sets, such as aptos2019/ and messidor2/. "
        f"Default: {DATA_DIR}.",
    )
    parser.add_argument(
        "--data",
        metavar="DATA",
        help="Trains, validates and tests on this one set, which is a label table or a folder "
        "with one subfolder for each grade. It is split by patient. Default: the sets that "
        "the config names.",
    )
    parser.add_argument(
        "--images",
        type=user_path,
        metavar="DIR",
        help="The folder that holds a label table's photographs. Default: the table's own folder.",
    )
    add_column_flags(parser, LABEL_ROLES)
    keys = ", ".join(flatten(base_config().to_dict()))
    parser.epilog = f"The keys that --config.KEY=VALUE can change are: {keys}."
    parser.set_defaults(overrides={})  # filled by `main`


def sources_of(flags: argparse.Namespace) -> Sources:
    from drjax.runs.data import Sources

    return Sources(flags.data_dir, flags.images, named_columns(flags))


def overrides_of(flags: argparse.Namespace) -> dict[str, Any]:
    """The config keys that the command line sets: each --config.KEY, and what --data stands for."""
    if flags.data is None:
        return flags.overrides
    from drjax.data.sets.opening import is_own
    from drjax.keys import KEYS

    if not flags.data:
        raise UserError("--data is empty. Name a set, or leave it out.")
    roles = dict.fromkeys(["data.train", "data.validation", "data.test"], (flags.data,))
    safe = {"data.split": "patient", "data.quality_check": True}
    if roles.keys() <= flags.overrides.keys():
        raise UserError(
            f"--data would not be used, because you have also set {', '.join(roles)}. Leave it out."
        )
    for key in safe.keys() & flags.overrides.keys():
        only_own = is_own(Path(flags.data).name) and not roles.keys() & flags.overrides.keys()
        if only_own and KEYS[key].parse(flags.overrides[key]) != safe[key]:
            raise UserError(
                f"--config.{key}={flags.overrides[key]} applies only to the public sets. Your own "
                "sets are always split by patient and checked for quality. Leave it out."
            )
    first, *others = (_fitted_to_one_set(path) | flags.overrides for path in _configs(flags))
    for key in (key for other in others for key in other if other[key] != first[key]):
        raise UserError(
            f"The configs differ in {key}, so they would split {flags.data} in different ways. "
            f"Give them one value with --config.{key}=VALUE."
        )
    return roles | safe | first | _without_unlabelled_oedema(flags)


def _configs(flags: argparse.Namespace) -> list[Path]:
    return flags.config if isinstance(flags.config, list) else [flags.config]


def _fitted_to_one_set(name: Path) -> dict[str, Any]:
    """The shares of a config under --data: its own where it sets them, and else smaller ones."""
    from drjax.config import find_config, load_config, other_defaults

    with other_defaults(_ONE_SET_SHARES):
        config = load_config(find_config(name))
    data, fitted = config.data, {key: config[key] for key in _ONE_SET_SHARES}
    # The draws and the split of the sets that --data replaces go with them.
    sites = tuple(entry for entry in data.site_shares if entry.split("=")[0] not in data.train)
    return fitted | {"data.site_shares": sites, "data.split_file": ""}


def _without_unlabelled_oedema(flags: argparse.Namespace) -> dict[str, Any]:
    """Most sets have no label for oedema, and must still train with a config that learns it."""
    from drjax.config import find_config, load_config
    from drjax.data.examples import OEDEMA
    from drjax.data.sets.opening import GENERATED_SITES
    from drjax.runs.data import open_source

    asked = [load_config(find_config(name)).tasks for name in _configs(flags)]
    only_oedema = {name for tasks in asked for name in tasks.names} == {OEDEMA}
    chosen = any(tasks.columns for tasks in asked) or any(
        key.startswith(("tasks.", "data.train")) for key in flags.overrides
    )
    if chosen or not only_oedema or flags.data in GENERATED_SITES:
        return {}
    own = open_source(flags.data, sources_of(flags), {OEDEMA: ""})
    labels = {row.task_labels.get(OEDEMA) for row in (*own.examples, *own.unreferenced)} - {None}
    if len(labels) > 1:
        return {}
    why = (
        f"all of {own.name}'s labels for it are alike."
        if labels
        else f"drjax found no labels for it in {own.name}. If a column holds them, name it with "
        "--config.tasks.columns=HEADER."
    )
    print(f"The model will not look for macular oedema, because {why}")
    return {"tasks.names": ()}
