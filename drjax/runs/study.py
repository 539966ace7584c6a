"""A study is configs by seeds, and perhaps by folds or sites. Each cell of that grid is a run."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from drjax.config import config_name, load_config
from drjax.data.examples import TEST
from drjax.data.images import held_out_name
from drjax.errors import UserError
from drjax.runs.config import check_config
from drjax.runs.data import Sources, open_sets
from drjax.runs.folder import RunFolder, RunState
from drjax.runs.images import run_images
from drjax.scoring.study_result import run_title


class Part(NamedTuple):
    """One run's share of a cross-validation."""

    title: str  # such as "fold 2" or "without idrid"
    suffix: str  # of its folder's name
    settings: Mapping[str, Any]  # the config keys that hold its test out
    sites: tuple[str, ...]  # those whose test images it adds to the pool


@dataclasses.dataclass(frozen=True)
class Cell:
    config_file: Path
    overrides: Mapping[str, Any]
    seed: int
    workdir: Path
    part: Part | None = None

    def __str__(self) -> str:
        return run_title(self.name, self.seed, self.part and self.part.title)

    @property
    def name(self) -> str:
        return config_name(self.config_file)

    @property
    def folder(self) -> RunFolder:
        suffix = f"_{self.part.suffix}" if self.part else ""
        return RunFolder(self.workdir / self.name / f"seed{self.seed}{suffix}")

    def config(self) -> ConfigDict:
        settings = self.part.settings if self.part else {}
        return load_config(self.config_file, {**self.overrides, **settings})

    def state(self) -> RunState:
        """Raises a UserError if the cell cannot run. A run that owes its test is not finished."""
        config = self.config()
        check_config(config)
        self.folder.check_same_run(config, self.seed)
        if self.folder.state is RunState.FINISHED and self._owes_a_test(config):
            return RunState.STARTED
        return self.folder.state

    def _owes_a_test(self, config: ConfigDict) -> bool:
        if not (config.runtime.score_test and (config.data.test or self.part)):
            return False
        try:
            scored = self.folder.read_metrics()["sets"]
        except (OSError, ValueError, KeyError):
            return False  # the study's tables name the damage
        return not any(name.endswith(f"_{TEST}") for name in scored)


def plan_study(
    config_files: Sequence[Path],
    seeds: Sequence[int],
    overrides: Mapping[str, Any],
    workdir: Path,
    sources: Sources | None = None,
    folds: int = 0,
    leave_one_site_out: bool = False,
) -> list[Cell]:
    """Every config at the first seed, then at the next: a study cut short can still be paired."""
    for what, names in (("seed", seeds), ("config name", map(config_name, config_files))):
        name, count = collections.Counter[Any](names).most_common(1)[0]
        if count > 1:
            raise UserError(
                f"The {what} {name} is given {count} times. It is part of the name of a run's "
                "folder, so give it only once."
            )
    parts: dict[Path, Sequence[Part | None]] = {path: [None] for path in config_files}
    if folds or leave_one_site_out:
        for path in config_files:
            sites = _training_sites(load_config(path, overrides), sources or Sources())
            parts[path] = _folds(sites, folds) if folds else _each_site(sites, config_name(path))
    return [
        Cell(path, overrides, seed, workdir, part)
        for seed in seeds
        for path in config_files
        for part in parts[path]
    ]


def check_same_data(cells: Iterable[Cell], sources: Sources) -> None:
    """Refuses a study whose runs began on other data than it would read now, as `train` does."""
    checked = set()
    for cell in cells:
        config, record = cell.config(), cell.folder.read_record()
        # Seeds and most variants share their data, which take a while to read.
        data = str((config.data, config.tasks, config.model.head, record["data_fingerprint"]))
        if data not in checked:
            run_images(cell.folder, config, cell.seed, open_sets(config, sources))
            checked.add(data)


def _training_sites(config: ConfigDict, sources: Sources) -> list[str]:
    """The sites of the training sets, if the config can be cross-validated."""
    check_config(config)
    for key in ("folds", "held_out_site", "split_file"):
        if config.data[key]:
            raise UserError(
                "A cross-validation chooses each run's test set itself. Leave out "
                f"`config.data.{key}`."
            )
    if not config.runtime.score_test:
        raise UserError(
            "A cross-validation pools the tests of all its runs, so each run must score its test "
            "set. Leave `config.runtime.score_test` on."
        )
    sets = open_sets(config, sources)
    sites = {source: {e.site_name for e in sets[source].examples} for source in sets}
    trained = set().union(*(sites[source] for source in config.data.train))
    for source in config.data.test:
        if source not in config.data.train and (shared := trained & sites[source]):
            raise UserError(
                f"The test set {source} shares the site {min(shared)} with the training sets, so "
                "its images would be pooled once for each run. Leave it out of `config.data.test`."
            )
    return sorted(trained)


def _folds(sites: Sequence[str], folds: int) -> list[Part]:
    return [
        Part(f"fold {n}", f"fold{n}of{folds}", {"data.folds": folds, "data.fold": n}, tuple(sites))
        for n in range(folds)
    ]


def _each_site(sites: Sequence[str], name: str) -> list[Part]:
    if len(sites) < 2:
        raise UserError(
            f"To leave a site out, {name} needs two or more sites, and it trains on {sites[0]} "
            "alone. Name more sets in `config.data.train`, or give the table a site column."
        )
    return [
        Part(
            f"without {site}", held_out_name("without", site), {"data.held_out_site": site}, (site,)
        )
        for site in sites
    ]
