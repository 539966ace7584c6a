"""Fits a model to a labelled sample from your site, and writes a new model.

By default it changes only what cross-validation on the sample shows to be a gain. The model that it
starts from stays as it is.
"""

import argparse

from drjax.calibration.fitting import CONFIDENCE, Plan
from drjax.calibration.operating_point import SPARES_THE_HEALTHY
from drjax.cli.flags import with_flags
from drjax.cli.flags.model import add_model_flags, model_of
from drjax.cli.flags.tables import add_set_flags, set_of
from drjax.cli.flags.values import share, user_path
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
    parser.add_argument(
        "--output",
        type=user_path,
        required=True,
        metavar="DIR",
        help="The folder for the new model and the results. It must be new or empty.",
    )
    add_model_flags(parser)
    group = parser.add_argument_group(
        "the referral threshold",
        "By default the new model refers the same photographs as before, and any whose new grade "
        "is 2 or more. Where cross-validation shows a gain, the threshold moves towards the one "
        f"that proves a sensitivity of {TARGET_SENSITIVITY}, and the command says whether that was "
        "proved. If you set a target yourself and the sample cannot prove it, the command stops "
        "and writes nothing.",
    )
    target = group.add_mutually_exclusive_group()
    target.add_argument(
        "--sensitivity",
        type=share,
        metavar="SHARE",
        help="Takes the highest threshold that proves this sensitivity, such as 0.9 or 90%%. "
        "That may leave a grade of 2 or more unreferred.",
    )
    target.add_argument(
        "--specificity",
        type=share,
        metavar="SHARE",
        help="Takes the lowest threshold that proves this specificity, such as 0.95 or 95%%. "
        "That may leave a grade of 2 or more unreferred.",
    )
    target.add_argument(
        "--no_target",
        action="store_true",
        help="Sets no target, and refers each photograph whose p_referable is at least one half.",
    )
    group.add_argument(
        "--confidence",
        type=share,
        metavar="SHARE",
        help="How sure it must be that the target holds for new patients who are like the "
        f"sample's. Default: {CONFIDENCE}.",
    )
    group.add_argument(
        "--unit",
        choices=UNITS,
        default=IMAGE,
        help=f"What the target and the metrics count. Default: {IMAGE}.",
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
            raise UserError(
                "--confidence applies to a target, and --no_target has none. Give only one "
                "of the two flags."
            )
        return Plan(None)
    confidence = flags.confidence or CONFIDENCE
    if confidence < 0.5:
        raise UserError(
            f"With --confidence={confidence}, the threshold would miss its target more often than "
            "not. Give at least 0.5, such as 0.95."
        )
    if flags.specificity and flags.specificity <= SPARES_THE_HEALTHY.value:
        raise UserError(
            f"--specificity={flags.specificity} would refer half of the healthy, or more. "
            "Ask for a higher specificity."
        )
    for metric in (SENSITIVITY, SPECIFICITY):
        if value := getattr(flags, metric):
            return Plan(Target(metric, value, confidence), required=True)
    return Plan(Target(SENSITIVITY, TARGET_SENSITIVITY, confidence))
