"""Studies that really train, each run in its own process."""

import shutil
from pathlib import Path

import psutil
import pytest
import tiny
from processes import PATIENCE, freeze_when, output_of, running, saved_steps

from drjax.cli.main import main
from drjax.runs.data import Sources
from drjax.runs.study import plan_study
from drjax.workflows.study import train_apart
from drjax.workflows.train import train

TABLES = [f"{name}.{kind}" for name in ("summary", "differences") for kind in ("csv", "md", "tex")]


def test_a_study_killed_halfway_gives_the_tables_of_an_unbroken_one(tiny_run, tmp_path):
    configs = [Path(tiny.__file__), tmp_path / "unmatched.py"]
    change = '    config.preprocessing.histogram = "none"\n    return config\n'
    configs[1].write_text(configs[0].read_text().replace("    return config\n", change))
    study = ["study", f"--config={configs[0]}", f"--config={configs[1]}", "--seeds=1,2"]
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"

    # A process is slow to start, so the unbroken runs are made here, and give the first half too.
    first, *rest = plan_study(configs, [1, 2], {}, unbroken)
    shutil.copytree(tiny_run, first.folder.path)
    for cell in rest:
        train(cell.config(), cell.seed, cell.folder.path, Sources(), cell.name)
    assert main([*study, f"--workdir={unbroken}"]) == 0
    shutil.copytree(unbroken, broken, ignore=shutil.ignore_patterns("seed2", "study"))

    command = ["-m", "drjax", *study, f"--workdir={broken}"]
    third = broken / "tiny" / "seed2"
    with running(*command, "--config.runtime.checkpoint_seconds=0") as process:
        freeze_when(lambda: saved_steps(third), process)
        assert psutil.Process(process.pid).children()
        process.kill()
        process.communicate(timeout=PATIENCE)  # ends when no child holds the pipe any more
    assert not (third / "metrics.json").exists()

    with running(*command) as process:
        output = output_of(process)
    assert output.count("Resuming") == 1
    assert "tiny, seed 1" not in output
    for name in TABLES:
        assert (broken / "study" / name).read_bytes() == (unbroken / "study" / name).read_bytes()
    # So small a model gives few grades, so its probabilities are the sharper test.
    for path in unbroken.glob("*/seed2/predictions/*.csv"):
        assert (broken / path.relative_to(unbroken)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os; os.kill(os.getpid(), 9)", "Its process was killed"),
        ("raise ValueError('a typo')", "ValueError: a typo"),
    ],
)
def test_a_run_that_dies_says_why_and_spares_the_study(code, reason, tmp_path):
    (tmp_path / "doomed.py").write_text(code)
    (cell,) = plan_study([tmp_path / "doomed.py"], [1], {}, tmp_path)
    assert reason in train_apart(cell, Sources())
