"""What a page records of how its metrics were made."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from drjax.config import flatten
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.report.text import counted_noun

_MAY_BE_PRIVATE = (  # paths, and the names of the user's sites
    *("data.train", "data.validation", "data.test", "data.split_file", "data.held_out_site"),
    *("data.site_shares", "model.weights", "model.sites"),
    # An evaluation records the model's origin.
    *("model.origin.sites", "model.origin.calibrated.sites", "model.origin.calibrated.shortfall"),
)
_PUBLIC = {*KNOWN_SETS, *GENERATED_SITES, "imagenet", "random", "shipped", ""}


def site_names(sites: Sequence[str], shareable: bool) -> str:
    """A page for sharing only counts the user's own sites, since a small one points to people."""
    named = [site for site in sites if not shareable or site in _PUBLIC]
    unnamed = len(sites) - len(named)
    return ", ".join([*named, counted_noun(unnamed, "unnamed site")] if unnamed else named)


def settings(tree: Mapping[str, Any], shareable: bool) -> dict[str, str]:
    """Dotted keys and their values as text. A page for sharing gives no path."""

    def shown(key: str, item: Any) -> str:
        text = str(item)
        unknown = key in _MAY_BE_PRIVATE and text.partition("=")[0] not in _PUBLIC
        is_path = re.search(r"[/\\]|\.py\b", text)
        return "(left out)" if shareable and (unknown or is_path) else text

    return {
        key: ", ".join(shown(key, item) for item in (value if type(value) is tuple else [value]))
        for key, value in flatten(tree).items()
    }
