import argparse
import importlib
import io
import sys
from pathlib import Path

import pytest

from drjax.cli.main import main


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("audit", "~/x --images=~/x --data_dir=~/x"),
        ("evaluate", "~/x --images=~/x --data_dir=~/x --model=~/x --output=~/x"),
        ("predict", "~/x --model=~/x --output=~/x --report=~/x"),
        ("report", "~/x --output=~/x"),
        ("score", "~/x --gap_to=~/x"),
        ("study", "--config=~/x,~/x --workdir=~/x --output=~/x --gradable_column=fit"),
        ("train", "--config=~/x --workdir=~/x --images=~/x --data_dir=~/x --gradable_column=fit"),
    ],
)
def test_a_tilde_is_the_home_folder_in_every_path(monkeypatch, command, arguments):
    monkeypatch.setenv("HOME", "/home/ada")
    parser = argparse.ArgumentParser()
    importlib.import_module(f"drjax.cli.{command}").add_flags(parser)
    assert repr(parser.parse_args(arguments.split())).count("/home/ada/x") == arguments.count("~")


def test_a_name_prints_under_an_ascii_locale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("0").mkdir()
    Path("0/眼.jpg").touch()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["audit", "."]) == 0
    assert rb"0/\u773c.jpg" in sys.stdout.buffer.getvalue()
