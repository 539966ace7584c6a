"""Gathers a table's faults into one error, so that it can be mended in one go."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from drjax.errors import UserError

MOST_LISTED = 100  # messages in one error, and runs of rows in one message


class Faults(UserError):
    """Faults of single rows. The other rows can still be checked."""

    def __init__(self, messages: Sequence[str], rows: Iterable[int] = ()) -> None:
        self.messages, self.rows = list(dict.fromkeys(messages)), frozenset(rows)
        super().__init__(self.messages)

    def __str__(self) -> str:
        more = len(self.messages) - MOST_LISTED
        rest = (
            [f"There are {more:,} more problems. Correct these first, and run the command again."]
            if more > 0
            else []
        )
        return "\n".join([*self.messages[:MOST_LISTED], *rest])


def refuse_all(faults: Sequence[str | UserError]) -> None:
    """Raises one error for all of them, if there are any."""
    each = [fault if isinstance(fault, Faults) else Faults([str(fault)]) for fault in faults]
    if each:
        messages = [message for fault in each for message in fault.messages]
        raise Faults(messages, (row for fault in each for row in fault.rows))


def read_together(*readers: Callable[[], Any]) -> list[Any]:
    """What each reader returns. If some refuse the table, one error gives all of their reasons."""
    results, faults = [], []
    for read in readers:
        try:
            results.append(read())
        except UserError as error:
            faults.append(error)
    refuse_all(faults)
    return results


def row_runs(rows: Iterable[int]) -> str:
    """Row numbers, as in `3, 7 to 12`."""
    groups = itertools.groupby(enumerate(sorted(set(rows))), lambda pair: pair[1] - pair[0])
    runs = [[row for _, row in group] for _, group in groups]
    shown = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs[:MOST_LISTED]]
    return ", ".join(shown) + " and later ones" * (len(runs) > MOST_LISTED)
