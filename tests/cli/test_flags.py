import argparse
import importlib
import io
import sys
from pathlib import Path

import pytest

from drjax import base_config
from drjax.cli.flags.runs import overrides_of
from drjax.cli.main import main
from drjax.errors import UserError


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("audit", "~/x --images=~/x --data_dir=~/x"),
        ("evaluate", "~/x --images=~/x --data_dir=~/x --model=~/x --output=~/x"),
        ("predict", "photos --model=~/x --output=~/x --report=~/x"),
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


def run_overrides(tmp_path, *shares, **overrides):
    """What `--data=clinic.csv` sets, beside a config for each of `shares`."""
    paths = [tmp_path / f"config{number}.py" for number in range(len(shares))]
    for path, line in zip(paths, shares, strict=True):
        body = f"def get_config():\n    config = base_config()\n    {line}\n    return config\n"
        path.write_text(f"from drjax import base_config\n{body}")
    overrides = {f"data.{key}": value for key, value in overrides.items()}
    return overrides_of(argparse.Namespace(data="clinic.csv", config=paths, overrides=overrides))


@pytest.mark.parametrize(
    ("line", "shares"),
    [
        ("pass", (0.15, 0.2)),
        ("config.data.test_share = 0.5", (0.15, 0.5)),
        ("config.data.test_share = 0.3", (0.15, 0.3)),  # the default's number, but chosen
        ("config.data.validation_share = 0.1", (0.1, 0.2)),
        ("'This config leaves test_share as it is.'", (0.15, 0.2)),
        ("config.data['test' + '_share'] = 0.3", (0.15, 0.3)),
    ],
)
def test_one_set_for_every_role_keeps_the_shares_that_a_config_chose(tmp_path, line, shares):
    found = run_overrides(tmp_path, line)
    assert (found["data.validation_share"], found["data.test_share"]) == shares
    assert found["data.train"] == found["data.test"] == ("clinic.csv",)
    assert base_config().data.test_share == 0.3


def test_a_flag_outranks_the_config_and_settles_a_study_s_shares(tmp_path):
    configs = ("pass", "config.data.test_share = 0.5")
    with pytest.raises(UserError, match=r"differ in data\.test_share"):
        run_overrides(tmp_path, *configs)
    assert run_overrides(tmp_path, *configs, test_share="0.4")["data.test_share"] == "0.4"


def test_the_draws_of_replaced_sets_go_with_them(tmp_path):
    line = "config.data.site_shares = ({!r},)"
    assert run_overrides(tmp_path, line.format("aptos2019=1"))["data.site_shares"] == ()
    assert run_overrides(tmp_path, line.format("north=1"))["data.site_shares"] == ("north=1",)


@pytest.mark.parametrize(
    "overrides",
    [{"split": "paper"}, {"quality_check": "false"}, {"train": "a", "validation": "a", "test": ""}],
)
def test_keys_that_one_set_would_make_idle_are_refused(tmp_path, overrides):
    with pytest.raises(UserError, match="Leave it out"):
        run_overrides(tmp_path, "pass", **overrides)


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("audit idrid --label_column=x", "--label_column names a column of a label table"),
        ("audit ward --patient_column=", "--patient_column names a column of a label table"),
        ("audit ward --images=ward", "--images goes with a label table"),
        ("audit t.csv --oedema_column=x", "a model that predicts oedema"),
        ("score t.csv --against_grade_column=x", "--against=TABLE"),
        ("score t.csv --p_referable_column=risk", "leave out --p_referable_column"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(tmp_path, monkeypatch, capsys, arguments, flag):
    monkeypatch.chdir(tmp_path)
    Path("ward/0").mkdir(parents=True)
    Path("ward/0/a.jpg").touch()
    Path("t.csv").write_text("label,grade,risk\n0,0,\n2,2,\n")
    assert main(arguments.split()) == 1
    assert flag in capsys.readouterr().err


def test_an_empty_path_is_not_the_working_folder(capsys):
    with pytest.raises(SystemExit):
        main(["audit", "t.csv", "--images="])
    assert "--images: the path is empty" in capsys.readouterr().err


def test_a_config_s_split_file_goes_with_the_sets_that_it_split(tmp_path):
    line = "config.data.split_file = 'splits.csv'"
    assert run_overrides(tmp_path, line)["data.split_file"] == ""
    assert run_overrides(tmp_path, line, split_file="own.csv")["data.split_file"] == "own.csv"
