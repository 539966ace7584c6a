"""What `evaluate` says in words."""

from collections.abc import Collection

from drjax.report.audit_text import dirt_advisory
from drjax.report.review_text import model_notices
from drjax.report.run_text import run_summary
from drjax.report.sections import sections_summary
from drjax.report.text import wrapped
from drjax.scoring.run_metrics import Role, RunMetrics


def evaluation_summary(metrics: RunMetrics, tasks: Collection[str]) -> str:
    """`tasks` names the model's further tasks."""
    (result,) = metrics.sets.values()
    assert result.seen is not None
    images = next(stage.n for stage in result.flow if stage.stage == "images")
    lines = [
        f"Of these {images:,} images, the model trained on {result.seen.trained_on:,} and was "
        f"validated or calibrated on {result.seen.tuned_on:,}, copies included."
        if result.seen.trained_on or result.seen.tuned_on
        else f"The model has seen none of these {images:,} images, nor a copy of one."
    ]
    if unlisted := (result.left_out or {}).get("files without a row"):
        lines.append(
            f"Photographs that are not in your table, and so were not scored: {unlisted:,}. "
            "`drjax audit` lists them."
        )
    if result.role == Role.VALIDATION:
        lines.append(
            "Results on images that were used for validation or calibration are optimistic. "
            "Evaluate the model on other patients."
        )
    parts = [wrapped(lines), run_summary(metrics), sections_summary(result)]
    parts += [wrapped([advice])] if (advice := dirt_advisory(result.camera_dirt)) else []
    return "\n\n".join([*parts, wrapped(model_notices(metrics.origin, tasks))])
