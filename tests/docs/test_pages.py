"""Runs the commands and the code of each page, from top to bottom, as a reader would.

A `python` block that begins with `# NAME.py` is saved under that name. A `console` block holds
lines that the block before it must print, apart from their digits. An `sh` block is not run if it
has a comment such as `# Needs a GPU.`, but its flags and configs must still be valid.
"""

import argparse
import importlib
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard import program
from tensorboard.backend.event_processing.io_wrapper import GetLogdirSubdirectories

from drjax.cli.main import main
from drjax.config import PACKAGED
from drjax.keys import KEYS

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
NEEDS = re.compile(r"(?m)^# Needs .*(data|GPU)")
NOT_CODE = ("text", "csv", "pycon")  # test_reference.py runs the last kind
# The tests run inside what these commands make.
ALREADY_RUN = ("make install", "source .venv/bin/activate", "make test")
make_clinic = runpy.run_path(str(ROOT / "examples" / "make_clinic.py"))["make_clinic"]


def blocks_of(page):
    return re.findall(r"(?ms)^ *```(\S*)\n(.*?)^ *```", page.read_text(encoding="utf-8"))


def commands_of(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def drjax_arguments(command):
    pattern = r"(?:PYTHONPATH=\S+ |srun )?(?:drjax|(\S*python launch\.py)) (.*)"
    found = re.fullmatch(pattern, command)
    return found and ["train"] * bool(found[1]) + shlex.split(found[2], comments=True)


def run(command, monkeypatch):
    """drjax's own commands run in this process, which saves importing JAX for each."""
    if command in ALREADY_RUN:
        return
    if command == "make demo":
        dry_run = ["make", "--dry-run", "--no-print-directory", "--old-file=install", "demo"]
        command = subprocess.check_output(dry_run, cwd=ROOT, text=True).strip()
    if command.startswith("PYTHONPATH=. "):
        monkeypatch.syspath_prepend(Path.cwd())
    if arguments := drjax_arguments(command):
        assert main(arguments) == 0, command
    elif command.startswith("tensorboard "):  # a server, which would never return
        board = program.TensorBoard()
        board.configure(shlex.split(command))
        assert list(GetLogdirSubdirectories(str(Path(board.flags.logdir).resolve())))
    else:
        subprocess.run(re.sub(r"^python\b", sys.executable, command), shell=True, check=True)


def without_digits(text):
    return [" ".join(re.sub(r"-?\d+", "0", line).split()) for line in text.splitlines()]


@pytest.fixture(scope="module")
def demo_runs(tmp_path_factory):
    """Two pages train the demo, and the second finds it finished."""
    return tmp_path_factory.mktemp("demo")


@pytest.fixture
def clone(page, demo_runs, tmp_path, monkeypatch):
    for name in ("configs", "examples", "results"):
        (tmp_path / name).symlink_to(ROOT / name)
    if page.name in ("README.md", "reproduce_the_paper.md"):
        (tmp_path / "runs").symlink_to(demo_runs)
    if page.name == "README.md":
        make_clinic(tmp_path / "mine", patients=1)
        (tmp_path / "mine" / "photos").rename(tmp_path / "photos")
    elif page.parent.name != "tutorials":
        make_clinic(tmp_path / "clinic", patients=5)  # as the first tutorial leaves it, but smaller
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
def test_a_page_runs(page, clone, monkeypatch, capfd):
    names, printed = {}, ""
    for language, block in blocks_of(page):
        if language == "console":
            assert set(without_digits(block)) <= set(without_digits(printed)), printed
        elif language == "python" and (file := re.match(r"# (\w+\.py)\n", block)):
            Path(file[1]).write_text(block, encoding="utf-8")
            runpy.run_path(file[1])
        elif language == "python":
            exec(block, names)
        elif language == "sh":
            for command in [] if NEEDS.search(block) else commands_of(block):
                run(command, monkeypatch)
        else:
            assert language in NOT_CODE
        printed = capfd.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_are_not_run_name_real_flags_keys_and_files(page):
    shown = re.findall(r"(?<!`)`([^`\n]+)`", page.read_text(encoding="utf-8"))
    shown += [c for kind, block in blocks_of(page) if kind == "sh" for c in commands_of(block)]
    for command in shown:
        for script in re.findall(r"\bpython (\S+\.py)", command):
            assert (ROOT / script).is_file(), command
        for key in re.findall(r"--config\.([a-z][\w.]*)", command):
            assert key in KEYS, command
        name, *flags = drjax_arguments(command) or [""]
        if not name.islower() or name == "--version":
            continue
        parser = argparse.ArgumentParser()
        importlib.import_module(f"drjax.cli.{name}").add_flags(parser)
        known = parser._option_string_actions
        for flag, value in re.findall(r"(--\w+)(?:=(\S*))?", " ".join(flags)):
            assert flag in known, command
            for config in value.split(",") if flag == "--config" and value else ():
                ours = config.startswith("configs/") or not config.endswith(".py")
                assert not ours or (PACKAGED / f"{Path(config).stem}.py").is_file(), command
