"""The quick check for a dirty camera that goes with every grading. `audit` makes the full one."""

import dataclasses
from collections.abc import Sequence

from drjax.fundus.dirt import SpotMap, find_dirt
from drjax.scoring.records import Record

CHECKED_FOR_DIRT = 512  # photographs; enough for a word of advice


@dataclasses.dataclass(frozen=True, kw_only=True)
class CameraDirt(Record):
    """A sign that the camera is dirty."""

    dirty: int
    """The number of photographs that have dark spots in the same places."""
    checked: int
    """The number of photographs that were checked."""


def camera_dirt(spots: Sequence[SpotMap]) -> CameraDirt | None:
    """None if the camera seems clean. Give the photographs in the order of their names."""
    dirty = sum(len(group.photographs) for group in find_dirt(spots))
    return CameraDirt(dirty=dirty, checked=len(spots)) if dirty else None
