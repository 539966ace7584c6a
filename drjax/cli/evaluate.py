"""`drjax evaluate DATA --model=DIR --output=DIR`"""

import argparse
from pathlib import Path

from drjax.cli.columns import add_column_flags, named_columns
from drjax.cli.model_flags import add_model_flags, model_of
from drjax.data.sets import open_set
from drjax.process import tune_process
from drjax.report.review_text import evaluation_summary
from drjax.training.devices import explain_out_of_memory
from drjax.workflows.evaluate import evaluate


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", help="a known set's folder or name, a label table, or a folder per grade"
    )
    parser.add_argument("--images", type=Path, help="the photographs' folder; default: the table's")
    parser.add_argument("--data_dir", type=Path, default="data", help="holds the known sets")
    parser.add_argument("--output", type=Path, required=True, help="a new or empty folder")
    add_model_flags(parser)
    add_column_flags(parser, ["image", "label", "patient", "split", "gradable"])


def run(flags: argparse.Namespace) -> None:
    tune_process()
    model, folder = model_of(flags), flags.output.expanduser()
    here = Path(flags.data)  # a folder named like a known set is that folder
    source = str(here.absolute()) if here.exists() else flags.data
    labelled = open_set(source, flags.data_dir, flags.images, named_columns(flags))
    with explain_out_of_memory(flags.batch_size, "--batch_size"):
        metrics = evaluate(model, labelled, folder)
    print(f"{evaluation_summary(metrics)}\n\nThe report is {folder / 'report.html'}")
