"""Goes when its callers use `sections.sections_summary`."""

from typing import Any

from drjax.report.sections import sections_summary
from drjax.scoring.results import Score
from drjax.scoring.run_metrics import SetResult


def programme_tables(result: Any) -> str:
    return sections_summary((SetResult if "role" in result else Score).from_json(result))
