"""`drjax calibrate DATA [--model=DIR] --output=DIR`"""

import argparse

from drjax.calibration.fitting import CONFIDENCE, Plan
from drjax.calibration.operating_point import SPARES_THE_HEALTHY
from drjax.cli.flags import (
    add_model_flags,
    add_set_flags,
    model_of,
    set_of,
    share,
    user_path,
    with_flags,
)
from drjax.errors import UserError
from drjax.report.calibration_text import calibration_summary
from drjax.runtime.memory import explain_out_of_memory
from drjax.runtime.process import tune_process
from drjax.scoring.units import IMAGE, UNITS
from drjax.stats.screening import TARGET_SENSITIVITY
from drjax.stats.thresholds import SENSITIVITY, SPECIFICITY, Target
from drjax.workflows.calibrate import calibrate


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_set_flags(parser)
    parser.add_argument("--output", type=user_path, required=True, help="a new or empty folder")
    add_model_flags(parser)
    group = parser.add_argument_group(
        "the referral threshold",
        f"By default it moves towards a sensitivity of {TARGET_SENSITIVITY}, and only where "
        "cross-validation shows a gain. A target is proved, or else the sample is refused.",
    )
    target = group.add_mutually_exclusive_group()
    target.add_argument("--sensitivity", type=share, help="the target, such as 0.9 or 90%%")
    target.add_argument("--specificity", type=share, help="a target for specificity instead")
    target.add_argument("--no_target", action="store_true", help="refer from one half up")
    group.add_argument(
        "--confidence", type=share, help=f"that the target is met; default: {CONFIDENCE}"
    )
    group.add_argument(
        "--unit", choices=UNITS, default=IMAGE, help="what the target counts; default: image"
    )


def run(flags: argparse.Namespace) -> None:
    tune_process()
    plan, model = _plan(flags), model_of(flags)
    tasks = [task for task, _ in model.saved.architecture.tasks]
    labelled = set_of(flags, tasks)
    with explain_out_of_memory(model.batch_size):
        result = calibrate(model, labelled, flags.output, plan, flags.unit)
    print(with_flags(calibration_summary(result, tasks), flags))
    which = "new" if result.changed else "unchanged"
    print(f"\nThe {which} model is in {flags.output}/. Evaluate it on other patients.")


def _plan(flags: argparse.Namespace) -> Plan:
    if flags.no_target:
        if flags.confidence is not None:
            raise UserError("--confidence is that of a target, and --no_target has none. Give one.")
        return Plan(None)
    confidence = flags.confidence or CONFIDENCE
    if confidence < 0.5:
        raise UserError(f"--confidence={confidence} would mostly miss the target. Try 0.95.")
    if flags.specificity and flags.specificity <= SPARES_THE_HEALTHY.value:
        raise UserError(
            f"--specificity={flags.specificity} would refer half of the healthy. Ask for more."
        )
    for metric in (SENSITIVITY, SPECIFICITY):
        if value := getattr(flags, metric):
            return Plan(Target(metric, value, confidence), required=True)
    return Plan(Target(SENSITIVITY, TARGET_SENSITIVITY, confidence))
