"""A study is configs by seeds. Each cell of that grid is one run, in its usual folder."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from drjax.config import load_config
from drjax.data.examples import TEST
from drjax.errors import UserError
from drjax.files import read_json
from drjax.runs.config import check_config
from drjax.runs.folder import check_same_run

NEW, STARTED, FINISHED = "new", "started", "finished"


@dataclasses.dataclass(frozen=True)
class Cell:
    config_file: Path
    overrides: Mapping[str, Any]
    seed: int
    workdir: Path

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}"

    @property
    def name(self) -> str:
        return self.config_file.stem

    @property
    def folder(self) -> Path:
        return self.workdir / self.name / f"seed{self.seed}"

    def config(self) -> ConfigDict:
        return load_config(self.config_file, self.overrides)

    def state(self) -> str:
        """`new`, `started` or `finished`. Else, why the cell cannot run."""
        try:
            config = self.config()
            check_config(config)
            check_same_run(self.folder, config, self.seed)
        except UserError as error:
            return str(error)
        if (self.folder / "metrics.json").exists() and not self._owes_a_test(config):
            return FINISHED
        return STARTED if (self.folder / "config.json").exists() else NEW

    def _owes_a_test(self, config: ConfigDict) -> bool:
        if not (config.runtime.score_test and config.data.test):
            return False
        try:
            scored = read_json(self.folder / "metrics.json")["sets"]
        except (OSError, ValueError, KeyError):
            return False  # the study's tables name the damage
        return not any(name.endswith(f"_{TEST}") for name in scored)


def plan_study(
    config_files: Sequence[Path], seeds: Sequence[int], overrides: Mapping[str, Any], workdir: Path
) -> list[Cell]:
    """Every config at the first seed, then at the next: a study cut short can still be paired."""
    for what, names in (("seed", seeds), ("config name", [path.stem for path in config_files])):
        name, count = collections.Counter[Any](names).most_common(1)[0]
        if count > 1:
            raise UserError(
                f"The {what} {name} is given {count} times. Each names a run's folder, so give it "
                "once."
            )
    return [Cell(path, overrides, seed, workdir) for seed in seeds for path in config_files]
