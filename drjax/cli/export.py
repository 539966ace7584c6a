"""Writes a model as one ONNX file, which other programs can run without drjax.

The command first checks the file against JAX, and writes nothing if they differ. The file holds
neither the crop nor the quality check, so your program must do both itself.
"""

import argparse

from drjax.cli.flags.model import add_model_flags
from drjax.cli.flags.values import user_path
from drjax.grades import NOTICE
from drjax.inference.model import load_model
from drjax.runtime.process import tune_process
from drjax.workflows.export import export


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=user_path,
        required=True,
        metavar="FILE.onnx",
        help="The ONNX file to write.",
    )
    add_model_flags(parser, runs=False)


def run(flags: argparse.Namespace) -> None:
    tune_process()
    model = load_model(flags.model, flags.allow_import)
    gap = export(model, flags.output)
    print(f"The model is {flags.output}. It takes RGB crops of the field, as uint8:")
    for branch, (view, side) in enumerate(model.saved.preprocessing.views):
        print(f"  view{branch}: the {view} view, shaped (batch, {side}, {side}, 3)")
    print(f"On generated views, its probabilities are within {gap:.1g} of JAX's.")
    print(f"It does not check a photograph's quality. {NOTICE}")
