"""`drjax calibrate DATA [--model=DIR] --output=DIR`"""

import argparse

from drjax.calibration.fitting import CONFIDENCE, Plan, default_plan
from drjax.cli.flags import add_model_flags, add_set_flags, model_of, set_of, share, user_path
from drjax.errors import UserError
from drjax.report.calibration_text import calibration_summary
from drjax.runtime.devices import explain_out_of_memory
from drjax.runtime.process import tune_process
from drjax.scoring.units import IMAGE, UNITS
from drjax.stats.calibration import Calibration
from drjax.stats.screening import TARGET_SENSITIVITY
from drjax.stats.thresholds import Target
from drjax.workflows.calibrate import calibrate


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_set_flags(parser)
    parser.add_argument("--output", type=user_path, required=True, help="a new or empty folder")
    add_model_flags(parser)
    group = parser.add_argument_group(
        "the referral threshold",
        "By default it is one half, or lower if the model's own is, or if a sensitivity of "
        f"{TARGET_SENSITIVITY} needs that.",
    )
    target = group.add_mutually_exclusive_group()
    target.add_argument("--sensitivity", type=share, help="the target, such as 0.9 or 90%%")
    target.add_argument("--specificity", type=share, help="a target for specificity instead")
    target.add_argument("--no_target", action="store_true", help="refer from one half up")
    group.add_argument(
        "--confidence",
        type=share,
        default=CONFIDENCE,
        help="that the target is met; default: %(default)s",
    )
    group.add_argument(
        "--unit", choices=UNITS, default=IMAGE, help="what the target counts; default: image"
    )


def run(flags: argparse.Namespace) -> None:
    tune_process()
    model, folder = model_of(flags), flags.output
    plan = _plan(flags, model.saved.calibration)
    with explain_out_of_memory(model.batch_size, "--batch_size"):
        record = calibrate(model, set_of(flags), folder, plan, flags.unit)
    print(calibration_summary(record))
    print(f"\nThe new model is in {folder}/. Evaluate it on other patients.")


def _plan(flags: argparse.Namespace, calibration: Calibration | None) -> Plan:
    if flags.confidence < 0.5:
        raise UserError(f"--confidence={flags.confidence} would mostly miss the target. Try 0.95.")
    for figure in ("sensitivity", "specificity"):
        if value := getattr(flags, figure):
            return Plan(Target(figure, value, flags.confidence))
    return Plan(None) if flags.no_target else default_plan(calibration, flags.confidence)
