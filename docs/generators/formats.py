"""docs/reference/formats.md: every file, column and key, from the meanings in the code."""

from collections.abc import Iterator
from pathlib import Path

from drjax.data.predictions import columns
from drjax.data.predictions.writing import CLASH_PREFIX
from drjax.inference import saved_model
from drjax.runs import folder
from drjax.scoring import calibration_result, patient_table, run_metrics, study_result
from drjax.scoring.findings import Findings
from drjax.scoring.results import Metrics, Score
from drjax.stats.calibration import Calibration
from drjax.stats.intervals import Interval
from generators.docstrings import attribute_meanings
from generators.markdown import glossary
from generators.records import describe


def blocks() -> Iterator[str]:
    yield from _tables()
    yield from _run_folder()
    yield from _model_folder()
    yield from _results()


def _tables() -> Iterator[str]:
    yield "## Predictions table"
    yield (
        "A predictions table has one row for each photograph. `drjax predict` writes one as CSV, "
        "and so does every run and evaluation. These columns hold the model's answers:"
    )
    yield glossary("Column", columns.ANSWER_COLUMNS)
    yield (
        "A run or an evaluation adds the columns below from your label table. It also copies your "
        "other columns. One that could be mistaken for a column of this table gets a prefix, so "
        f"that your `status` becomes `{CLASH_PREFIX}status`."
    )
    yield glossary("Column", columns.REFERENCE_COLUMNS)
    yield (
        "`drjax score` reads the same columns from anyone's table, and needs only `label` and "
        "`grade`. For a reference or a grader that says only yes or no, `referable_label` and "
        "`referable` stand in for them. [Tables](tables.md) lists the other headers that it knows."
    )
    yield "## Table of patients"
    yield "`drjax predict --patient_output=FILE.csv` writes a row for each visit of each patient."
    yield glossary("Column", patient_table.COLUMNS)


def _run_folder() -> Iterator[str]:
    yield "## Run folder"
    yield (
        "`drjax train` writes this folder. `drjax evaluate` writes the same, but without "
        "`history.csv`, `model/`, `checkpoints/` and `tensorboard/`."
    )
    run, meanings = folder.RunFolder(Path()), attribute_meanings(folder.RunFolder)
    paths = {getattr(run, entry): meaning for entry, meaning in meanings.items()}
    yield glossary("Path", {f"{p}{'' if p.suffix else '/'}": text for p, text in paths.items()})
    yield "### config.json"
    yield glossary("Key", folder.RECORD_KEYS)
    yield "### splits.csv"
    yield glossary("Column", folder.SPLITS_COLUMNS)
    yield "### history.csv"
    yield glossary("Column", folder.HISTORY_COLUMNS)


def _model_folder() -> Iterator[str]:
    yield "## Model folder"
    yield "A model's folder has two files, and neither of them can run code."
    yield "### model.json"
    yield glossary("Key", saved_model.DESCRIPTION_KEYS)
    yield "### Origin"
    yield glossary("Key", saved_model.ORIGIN_KEYS)
    yield "### arrays.safetensors"
    yield glossary("Name", saved_model.ARRAY_NAMES)
    yield "### Calibration numbers"
    yield glossary("Name", attribute_meanings(Calibration))


def _results() -> Iterator[str]:
    described: set[type] = set()
    yield "## Scores"
    yield (
        "`drjax score --json` prints a [Score](#score). A unit is an image, unless `--unit` asks "
        "for eyes or patients. Each metric is an [Interval](#interval), whose `value`, `low` and "
        "`high` are `null` where it is undefined, as sensitivity is in a set with no disease."
    )
    for record in (Interval, Metrics, Score):
        yield from describe(record, described)

    yield "## metrics.json"
    yield "Every run and evaluation writes this file."
    yield from describe(run_metrics.RunMetrics, described)
    yield "### Roles"
    roles = attribute_meanings(run_metrics.Role)
    yield "Each set and each site gets the first of these roles that fits."
    yield glossary("Role", {role.value: roles[role.name] for role in run_metrics.Role})
    yield "### Robustness check"
    yield "The check grades images again under eight changes that should not move a grader."
    yield glossary("Key", run_metrics.ROBUSTNESS_KEYS)

    yield "## calibration.json"
    yield "`drjax calibrate` writes this file, beside the others in its output folder:"
    yield glossary("Path", calibration_result.FILES)
    yield from describe(calibration_result.CalibrationResult, described)

    yield "## study.json"
    yield "`drjax study` writes this file, beside [its tables and its report](study.md#outputs)."
    yield from describe(study_result.Study, described)

    yield "## Audit findings"
    yield "`drjax audit --json` prints these findings."
    yield from describe(Findings, described)
