"""Words and lines that every report shares."""

import textwrap
from collections.abc import Iterable, Mapping

WIDTH = 100
METRIC_TITLES = {
    "qwk": "Quadratic kappa",
    "linear_kappa": "Linear kappa",
    "accuracy": "Accuracy",
    "within_one": "Within one grade",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "Referable AUC",
}


def wrapped(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(printable(x), WIDTH, subsequent_indent="  ") for x in lines)


def counts_text(counts: Mapping[str, int]) -> str:
    """As in `blurred: 3, too_dark: 1,024`. Zeros are left out."""
    return ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count)


def counted_noun(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
