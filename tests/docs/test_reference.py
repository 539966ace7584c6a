"""The generated pages are current, complete and true, and their examples run."""

import dataclasses
import doctest
import json
import re
from pathlib import Path

import numpy as np
import pytest
from eyes import read_rows
from pretrained import fetched

import drjax
import generate
from drjax.cli.main import COMMANDS, main
from drjax.data.dicom_tags import CAMERA
from drjax.data.predictions import Predictions, TaskColumns, columns, write_predictions
from drjax.data.roster import Roster
from drjax.inference import saved_model
from drjax.runs import folder
from drjax.scoring import patient_table
from generators import python

API = (generate.DOCS / "reference" / "python.md").read_text(encoding="utf-8")
EXAMPLES = {
    entry.split("\n")[0]: example
    for entry in API.split("\n### ")
    for example in re.findall(r"```pycon\n(.*?)```", entry, re.S)
}


@pytest.mark.parametrize("name", generate.GENERATORS)
def test_a_generated_page_is_current(name):
    page = (generate.DOCS / name).read_text(encoding="utf-8")
    assert page == generate.current_page(name), "Run python docs/generate.py"
    assert set(re.findall(r"(?m)^```(\w+)", page.partition(generate.MARK)[2])) <= {"pycon", "text"}


def test_every_public_name_has_an_entry():
    assert {name for name, home in python.HOMES.items() if home == "drjax"} == set(drjax.__all__)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_as_the_page_shows_it(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{n}.jpg,{n % 5},{n % 4}\n" for n in range(10))
    for table in ("predictions", "grades", "gate", "concat"):
        Path(f"{table}.csv").write_text(f"image,label,grade\n{rows}")
    Path("train.csv").write_text(f"image,label,patient\n{rows}")
    if name == "load_backbone":
        fetched("b0")
    session = EXAMPLES[name].replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(session, {}, name, None, None)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_opens_with_its_description(command, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([command, "--help"])
    usage, description, *_ = capsys.readouterr().out.split("\n\n")
    assert stopped.value.code == 0 and f"drjax {command}" in usage
    assert description[0].isupper() and description.endswith(".")


def names_in(*glossaries):
    names = (name for glossary in glossaries for names in glossary for name in names.split(", "))
    return {name.replace("TASK", "oedema") for name in names}


def every_column():
    ones, text = np.ones(1, int), np.array(["left"])
    return Predictions(
        *(text, np.array(["ok"]), ones, ones > 0, ones / 2, np.full((1, 5), 0.2)),
        **dict.fromkeys(["patient", "eye", "visit", "site", "notice"], text),
        label=ones,
        referable_label=ones - 1,
        ungradable=ones < 0,
        quality=ones / 2,
        tasks={"oedema": TaskColumns(ones, ones / 2, ones)},
    )


def test_the_explained_columns_are_those_that_predict_writes(tmp_path):
    rows = every_column()
    write_predictions(tmp_path / "rows.csv", rows)
    written = set(read_rows(tmp_path / "rows.csv")[0])
    assert written == names_in(columns.ANSWER_COLUMNS, columns.REFERENCE_COLUMNS)
    tagged = dataclasses.replace(rows, other={CAMERA: np.array(["Topcon"])})
    patients = patient_table.patient_table(Roster(tagged, 1), rows)
    assert set(patients.columns) == names_in(patient_table.COLUMNS)


def test_the_explained_keys_are_those_that_a_run_writes(tiny_run):
    run = folder.RunFolder(tiny_run)
    assert {*run.read_record(), "model"} == names_in(folder.RECORD_KEYS)
    assert {*read_rows(run.splits_file)[0], "site"} == names_in(folder.SPLITS_COLUMNS)
    assert set(run.read_history()) == names_in(folder.HISTORY_COLUMNS)
    model = json.loads((run.model / "model.json").read_text(encoding="utf-8"))
    assert set(model) == names_in(saved_model.DESCRIPTION_KEYS)
    assert set(model["origin"]) <= names_in(saved_model.ORIGIN_KEYS)
