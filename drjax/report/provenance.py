"""What a page records of how its metrics were made."""

from collections.abc import Mapping, Sequence
from typing import Any

from drjax.config import flatten
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.report.text import counted_noun

_MAY_BE_PATHS = ("data.train", "data.validation", "data.test", "model.weights")
_PUBLIC = {*KNOWN_SETS, *GENERATED_SITES, "imagenet", "random", "shipped"}


def site_names(sites: Sequence[str], shareable: bool) -> str:
    """A page for sharing only counts the user's own sites, since a small one points to people."""
    named = [site for site in sites if not shareable or site in _PUBLIC]
    unnamed = len(sites) - len(named)
    return ", ".join([*named, counted_noun(unnamed, "unnamed site")] if unnamed else named)


def settings(tree: Mapping[str, Any], shareable: bool) -> dict[str, str]:
    """Dotted keys and their values as text. A page for sharing gives no path."""

    def shown(key: str, item: Any) -> str:
        is_path = item not in _PUBLIC if key in _MAY_BE_PATHS else "/" in str(item)
        return "(left out)" if shareable and is_path else str(item)

    return {
        key: ", ".join(shown(key, item) for item in (value if type(value) is tuple else [value]))
        for key, value in flatten(tree).items()
    }
